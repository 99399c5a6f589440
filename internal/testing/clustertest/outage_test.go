//go:build cluster && linux

package clustertest

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

// These tests sleep, since how long an outage or a stop lasts is their input.

// TCP retransmits 3 s and 6.2 s after a loss, so this outage causes a silence that is longer than shortTimeout.
const briefOutage = 3400 * time.Millisecond

// overFabric runs a command with libfabric between the hosts, on its tcp provider.
func overFabric(command []string) []string {
	return slices.Concat([]string{"env", "SLUICE_TRANSPORTS=shm,ofi", "FI_PROVIDER=tcp"}, command)
}

// on runs a script on one host.
func (c *cluster) on(host int, script string) {
	c.t.Helper()
	_, err := c.Hosts[host].Run("sh", "-ec", script)
	c.must(err)
}

// signal sends one to a rank on the host that has the argument.
func (c *cluster) signal(host int, argument string, signal syscall.Signal) {
	c.t.Helper()
	for _, p := range c.ranks(host) {
		if slices.Contains(p.Args, argument) {
			c.must(syscall.Kill(p.Pid, signal))
			return
		}
	}
	c.t.Fatalf("no rank with the argument %s is left on host%d", argument, host)
}

// An outage parts host0 from host1.
type outage struct{ begin, end func(*cluster) }

func outages() map[string]outage {
	rejecting := func(code string) outage {
		return outage{func(c *cluster) {
			c.shell(`nft 'add table inet wall; add chain inet wall in { type filter hook input priority 0; };
				add rule inet wall in iifname eth0 meta l4proto tcp reject with icmpx type ` + code + `'`)
		}, func(c *cluster) { c.shell("nft delete table inet wall") }}
	}
	mend := func(c *cluster) { c.must(c.Hosts[1].Mend()) }
	return map[string]outage{
		"dropped": {func(c *cluster) { c.must(c.Hosts[1].Cut()) }, mend},
		"failed-ARP": {func(c *cluster) {
			c.must(c.Hosts[1].Cut())
			c.shell("ip neighbour flush all; ip ntable change name arp_cache dev eth0 mcast_probes 1")
		}, mend},
		"no-carrier": {func(c *cluster) { c.must(c.Hosts[1].SetCarrier(false)) }, func(c *cluster) { c.must(c.Hosts[1].SetCarrier(true)) }},
		"link-down": {
			func(c *cluster) { c.on(1, "sysctl -q net.ipv6.conf.all.keep_addr_on_down=1; ip link set eth0 down") },
			func(c *cluster) {
				c.on(1, "ip link set eth0 up; ip route add 10.77.0.0/24 dev eth0; ip route add fd77::/120 dev eth0")
			},
		},
		"host-unreachable": rejecting("host-unreachable"),
		"port-unreachable": rejecting("port-unreachable"),
	}
}

// joined is what a job prints whose four ranks exchange nothing until they are told to.
func joined() []string { return append(placed(0, 0, 1, 1), slices.Repeat([]string{"joined"}, 4)...) }

func TestJobsInEveryStateOutlastAnOutage(t *testing.T) {
	t.Parallel()
	for name, outage := range outages() {
		t.Run(name, func(t *testing.T) {
			c, launcher := newSSHCluster(t, twoHosts), with(shortTimeout, overSSH())
			idle := c.start(launcher, cRank, "pause", "enough").running(4)
			greeting := c.start(launcher, staticRank, "late", "greet").running(4)
			dialing := c.start(launcher, cRank, "late", "dial").running(4)
			dialingFabric := c.start(overFabric(launcher), cRank, "late", "dial").running(4)
			c.signal(1, "greet", syscall.SIGSTOP)
			c.on(0, "touch greet")
			busy := c.start(launcher, "nice", staticRank, "repeat").running(4)

			over := time.After(briefOutage)
			outage.begin(c)
			c.on(0, "touch dial")
			c.signal(1, "greet", syscall.SIGCONT)
			var starting *job
			if name != "port-unreachable" { // which ssh cannot tell from a host without sshd
				starting = c.start(launcher, cRank, "finish")
			}
			<-over
			outage.end(c)

			busy.finish()
			idle.succeeds(placed(0, 0, 1, 1))
			for _, j := range []*job{greeting, dialing, dialingFabric} {
				j.succeeds(joined())
			}
			if starting != nil {
				starting.succeeds(placed(0, 0, 1, 1))
			}
		})
	}
}

// With no launcher of Sluice's, only the ranks can end the job.
func TestACutEndsRanksThatWaitForAStoppedOne(t *testing.T) {
	c := newCluster(t, twoHosts)
	j := c.start(with(shortTimeout, srun("--mpi=pmi2")), staticRank, "late", "greet").running(4)
	for _, p := range c.ranks(1) {
		c.must(syscall.Kill(p.Pid, syscall.SIGSTOP))
	}
	c.on(0, "touch greet")
	c.must(c.Hosts[1].Cut())
	for len(c.ranks(0)) > 0 && c.ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
	}
	c.must(c.Hosts[1].Mend())
	for _, p := range c.ranks(1) {
		_ = syscall.Kill(p.Pid, syscall.SIGCONT) // Slurm may have ended it
	}
	j.fails("sluice: .*host1.*(cut off|no answer)")
}

// A stopped process reads nothing and sends nothing, which is also the worst that computing can come to.
func TestAStoppedRankIsNotDead(t *testing.T) {
	const timeout = 2 * time.Second
	t.Parallel()
	for name, c := range map[string]struct {
		launcher []string
		sysctl   string
	}{
		"full-sockets": {overSSH(), "net.ipv4.tcp_rmem='4096 4096 4096'"},
		"full-backlog": {overSSH(), "net.core.somaxconn=0"},
		"srun":         {srun("--mpi=pmi2"), ""},
		"libfabric":    {overFabric(overSSH()), ""},
	} {
		t.Run(name, func(t *testing.T) {
			bed, launcher := newSSHCluster(t, twoHosts), with(fmt.Sprint("SLUICE_HOST_TIMEOUT=", timeout), c.launcher)
			if slices.Contains(launcher, "srun") {
				bed.must(bed.StartSlurm(bed.ctx, 4)) // for two jobs
				launcher = append(launcher, "--ntasks-per-node=2")
			}
			if c.sysctl != "" {
				bed.on(1, "sysctl -q "+c.sysctl)
			}
			called := bed.start(launcher, cRank, "late", "dial").running(4)
			busy := bed.start(launcher, "nice", cRank, "repeat").running(4)
			bed.signal(1, "dial", syscall.SIGSTOP)
			bed.signal(1, "repeat", syscall.SIGSTOP)
			bed.on(0, "touch dial")
			time.Sleep(9 * timeout / 2)
			bed.signal(1, "dial", syscall.SIGCONT)
			bed.signal(1, "repeat", syscall.SIGCONT)
			busy.finish()
			called.succeeds(joined())
		})
	}
}

// A rank's time runs out while it is stopped, but the outage that it met is long over.
func TestARankThatResumesBlamesNobody(t *testing.T) {
	c := newSSHCluster(t, testbed.Config{Hosts: 2, NoIPv6: true})
	launcher := with("SLUICE_HOST_TIMEOUT=2s", overSSH())
	jobs := []*job{c.start(launcher, cRank, "late", "dial", "tcp").running(4), c.start(overFabric(launcher), cRank, "late", "dial", "ofi").running(4)}
	c.firewall("inet", "drop")
	c.on(0, "touch dial")
	time.Sleep(500 * time.Millisecond)
	c.signal(0, "tcp", syscall.SIGSTOP)
	c.signal(0, "ofi", syscall.SIGSTOP)
	c.shell("nft delete table inet wall")
	time.Sleep(8 * time.Second)
	c.signal(0, "tcp", syscall.SIGCONT)
	c.signal(0, "ofi", syscall.SIGCONT)
	for _, j := range jobs {
		j.succeeds(joined())
	}
}
