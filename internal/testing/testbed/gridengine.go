//go:build linux

package testbed

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// gridEngineCell makes a cell in $SGE_ROOT, from Debian's packages as they are unpacked in $0.
const gridEngineCell = `exec >&2
share=$0/usr/share/gridengine programs=$0/usr/lib/gridengine arch=$("$0/usr/share/gridengine/util/arch")
mkdir -p "$SGE_ROOT" && cd "$SGE_ROOT"
mkdir -p bin lib utilbin default/common spooldb qmaster execd
for folder in bin lib utilbin; do ln -s "$programs" "$folder/$arch"; done
ln -s "$programs" programs
ln -s "$share/util" util
echo host0 >default/common/act_qmaster
sed "s|/var/spool/gridengine|$PWD|; s|^admin_user.*|admin_user none|; s|^binary_path.*|binary_path $PWD/bin|" \
	"$share/default-bootstrap" >default/common/bootstrap
sed "s|/var/spool/gridengine|$PWD|; s|^\(min_.id\).*|\1 0|; s|^load_report_time.*|load_report_time 0:0:1|; s|^mailer.*|mailer /bin/true|" \
	"$share/default-configuration" >configuration
programs/spoolinit berkeleydb libspoolb "$PWD/spooldb" init
programs/spooldefaults configuration configuration
programs/spooldefaults complexes "$share/util/resources/centry"
programs/spooldefaults usersets "$share/util/resources/usersets"
programs/spooldefaults managers root`

// gridEngineQueue adds a queue with $0 slots on each of the hosts that follow, and the parallel environment mpi.
const gridEngineQueue = `exec >&2
cd "$SGE_ROOT"; PATH=$PWD/programs:$PATH
qconf -as host0
for host; do qconf -ah "$host"; done
qconf -ssconf | sed 's|^schedule_interval.*|schedule_interval 0:0:1|; s|^\(flush_[a-z]*_sec\).*|\1 1|' >object && qconf -Msconf object
qconf -Ap util/resources/pe/mpi
qconf -sq | sed "s|^qname.*|qname all.q|; s|^hostlist.*|hostlist $*|; s|^slots.*|slots $0|; s|^pe_list.*|pe_list mpi|
	s|^load_thresholds.*|load_thresholds NONE|; s|^shell .*|shell /bin/sh|; s|^tmpdir.*|tmpdir ` + TempDir + `|" >object && qconf -Aq object`

// StartGridEngine makes every host an execution host with that many slots, and host0 the master too. Files is a folder
// in which Debian's gridengine-common, -client, -master and -exec are unpacked. It returns the words that run a command
// of Grid Engine, such as qsub, on host0. It needs IPv4.
func (b *Bed) StartGridEngine(ctx context.Context, files string, slots int) (command func(name string) []string, err error) {
	root, master := b.path("sge"), b.Hosts[0]
	env := func(words ...string) []string { return append([]string{"env", "SGE_ROOT=" + root}, words...) }
	command = func(name string) []string { return env(root + "/programs/" + name) }
	start := func(h *Host, daemon string) error {
		inForeground := env("SGE_ND=1", "sh", "-c", `echo starting >&2; exec "$0" >&2`, root+"/programs/"+daemon)
		return h.startDaemon(daemon, h.Command(context.Background(), inForeground...), "starting")
	}
	// The daemons announce nothing when they are ready.
	await := func(done func(printed string) bool, words ...string) error {
		for {
			printed, err := output(master.Command(ctx, words...))
			if err == nil && done(printed) {
				return nil
			} else if ctx.Err() != nil {
				return fmt.Errorf("waiting for Grid Engine: %w; %q printed %q", ctx.Err(), words, printed)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	err = b.each(func(h *Host) error { // the programs look for their libraries in /usr/lib/gridengine
		_, err := h.Run("mount", "-t", "overlay", "-o", "lowerdir="+files+"/usr/lib:/usr/lib", "overlay", "/usr/lib")
		return err
	})
	if err != nil {
		return nil, err
	}
	if _, err := master.Run(env("sh", "-ec", gridEngineCell, files)...); err != nil {
		return nil, err
	}
	if err := start(master, "sge_qmaster"); err != nil {
		return nil, err
	}
	if err := await(func(string) bool { return true }, append(command("qconf"), "-sh")...); err != nil {
		return nil, err
	}
	queue := env("sh", "-ec", gridEngineQueue, fmt.Sprint(slots))
	for _, h := range b.Hosts {
		queue = append(queue, h.Name)
	}
	if _, err := master.Run(queue...); err != nil {
		return nil, err
	}
	if err := b.each(func(h *Host) error { return start(h, "sge_execd") }); err != nil {
		return nil, err
	}
	noneUnknown := func(printed string) bool { return !strings.Contains(printed, "all.q") }
	return command, await(noneUnknown, append(command("qstat"), "-f", "-qs", "u")...)
}
