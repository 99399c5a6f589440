//go:build linux

package testbed

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"
)

// Paths under /run differ from host to host. Slurm believes the count of CPUs, and binds nothing to them.
const slurmConf = `ClusterName=bed
SlurmctldHost=host0
SlurmUser=root
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
TmpFS=` + TempDir + `
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=host[0-%d] CPUs=%d
PartitionName=all Nodes=ALL Default=YES OverSubscribe=NO State=UP
`

// StartSlurm makes every host a Slurm node with that many CPUs, and host0 the controller too. It returns when
// all nodes are idle. It needs IPv4, and the packages slurmctld, slurmd, slurm-client and munge.
func (b *Bed) StartSlurm(ctx context.Context, cpus int) error {
	err := b.write(map[string]string{
		"etc/munge.key":         rand.Text() + rand.Text(),
		"etc/slurm/slurm.conf":  fmt.Sprintf(slurmConf, len(b.Hosts)-1, cpus),
		"etc/slurm/cgroup.conf": "CgroupPlugin=cgroup/v1\n",
	})
	if err != nil {
		return err
	}
	if err := b.each((*Host).startMunge); err != nil {
		return err
	}
	controller := b.Hosts[0]
	slurmctld := controller.Command(context.Background(), "/usr/sbin/slurmctld", "-D")
	if err := controller.startDaemon("slurmctld", slurmctld, "Running as primary controller"); err != nil {
		return err
	}
	err = b.each(func(h *Host) error {
		return h.startDaemon("slurmd", h.Command(context.Background(), "/usr/sbin/slurmd", "-D"), "slurmd started")
	})
	// Slurm announces nothing when a node has registered.
	for err == nil {
		var idle string
		idle, err = output(controller.Command(ctx, "sinfo", "--noheader", "--Node", "--responding", "--states=idle"))
		if strings.Count(idle, "\n") == len(b.Hosts) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}

func (h *Host) startMunge() error {
	_, err := h.Run("sh", "-ec", `mkdir /run/munge /run/slurmctld /run/slurmd; mount --bind "$0" /etc/slurm`, h.bed.path("etc/slurm"))
	if err != nil {
		return err
	}
	munged := h.Command(context.Background(), "/usr/sbin/munged", "--foreground", "--force",
		"--key-file", h.bed.path("etc/munge.key"), "--seed-file", "/run/munge/seed")
	return h.startDaemon("munged", munged, "work threads")
}
