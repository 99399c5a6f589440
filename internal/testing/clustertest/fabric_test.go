//go:build cluster && linux

package clustertest

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// fabricPorts are those of libfabric's tcp provider, which stands in for an adapter's. No other socket gets one.
const fabricPorts = "20000-20099"

// withAdapter gives the hosts what looks like an RDMA adapter, and returns the command with the provider to use on it.
func (c *cluster) withAdapter(command []string) []string {
	c.shell(`cp -a /sys/class/net /run; mount -t tmpfs tmpfs /sys/class; cp -a /run/net /sys/class
		mkdir -p /sys/class/infiniband/mlx5_0/ports/1
		echo '4: ACTIVE' >/sys/class/infiniband/mlx5_0/ports/1/state`)
	low, high, _ := strings.Cut(fabricPorts, "-")
	return slices.Concat([]string{"env", "FI_PROVIDER=tcp", "FI_TCP_PORT_LOW_RANGE=" + low, "FI_TCP_PORT_HIGH_RANGE=" + high}, command)
}

// partFabric drops the provider's connections between two hosts.
func (c *cluster) partFabric(a, b int) {
	for host, other := range map[int]int{a: b, b: a} {
		c.on(host, `nft 'add table ip wall; add chain ip wall in { type filter hook input priority 0; };
			add rule ip wall in ip saddr `+c.Hosts[other].IPv4.String()+` tcp dport `+fabricPorts+` drop'`)
	}
}

func onThreeHosts() []string {
	return []string{sluice, "run", "--host", "host0:2,host1:2,host2:3", "-n", "7"}
}

func TestAnAdapterThatReachesTheOthersIsTaken(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	c.shell(`nft 'add table ip count; add chain ip count in { type filter hook input priority 0; };
		add rule ip count in tcp sport ` + fabricPorts + ` quota over 1 mbytes counter; add rule ip count in tcp dport ` + fabricPorts + ` quota over 1 mbytes counter'`)
	c.start(c.withAdapter(onThreeHosts()), cRank, "finish").succeeds(placed(0, 0, 1, 1, 2, 2, 2))
	c.shell(`nft list table ip count | grep -q 'packets [1-9]'`)
}

func TestAdaptersThatCannotReachEachOtherGiveWayToTCP(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	c.partFabric(1, 2) // rank 0 reaches every rank
	j := c.start(c.withAdapter(onThreeHosts()), cRank, "finish")
	j.succeeds(placed(0, 0, 1, 1, 2, 2, 2), `sluice: warning: .*uses TCP.*host[12]`)
	if n := strings.Count(j.stderr.String(), "sluice:"); n != 1 {
		t.Errorf("the job has %d messages", n)
	}
}

func TestAHostThatCannotStartTheProviderPutsTheJobOnTCP(t *testing.T) {
	c := newSSHCluster(t, threeHosts)
	c.on(2, "mount --bind /dev/null /usr/lib/*/libfabric.so.1")
	c.start(c.withAdapter(onThreeHosts()), cRank, "finish").succeeds(placed(0, 0, 1, 1, 2, 2, 2), "uses TCP.*Rank 4 cannot start ofi")
}

func TestAFabricThatWasAskedForAndReachesNobodyIsAnError(t *testing.T) {
	c := newSSHCluster(t, twoHosts)
	c.partFabric(0, 1)
	c.start(c.withAdapter(overFabric(with("SLUICE_HOST_TIMEOUT=2s", overSSH()))), cRank, "finish").
		fails(`cannot reach rank \d on host\d over libfabric.*though the rank is running`)
	c.expectNoSurvivors()
}

// withIntelsLibfabric returns the command with a libfabric that has only psm3, which here runs on sockets.
func (c *cluster) withIntelsLibfabric(command []string) []string {
	intel, dir := os.Getenv("INTEL_MPI_PREFIX"), c.t.TempDir()
	if intel == "" {
		c.t.Fatal("INTEL_MPI_PREFIX must name an installation of conda-forge's impi_rt")
	}
	for _, name := range []string{"/libfabric.so.1", "/libpsm3-fi.so"} { // without its MPI library
		c.must(os.Symlink(intel+"/lib"+name, dir+name))
	}
	return slices.Concat([]string{"env", "-u", "FI_PROVIDER", "LD_LIBRARY_PATH=" + dir, "FI_PROVIDER_PATH=" + dir, "SLUICE_HOST_TIMEOUT=2s"}, command)
}

// With no spin, every wait for a packet is a sleep. The stop is longer than psm3 would wait for a connection.
func TestPSM3WakesRanksAndWaitsForAStoppedOne(t *testing.T) {
	c := newSSHCluster(t, twoHosts)
	launcher := c.withIntelsLibfabric(overSSH("SLUICE_TRANSPORTS=shm,ofi", "SLUICE_SPIN=0"))
	j := c.start(launcher, cRank, "late", "dial").running(4)
	c.signal(1, "dial", syscall.SIGSTOP)
	c.on(0, "touch dial")
	time.Sleep(11 * time.Second)
	c.signal(1, "dial", syscall.SIGCONT)
	j.succeeds(joined())
}

func TestPSM3IsNotTakenUnasked(t *testing.T) {
	c := newSSHCluster(t, twoHosts)
	c.start(c.withAdapter(c.withIntelsLibfabric(overSSH())), cRank, "finish").succeeds(placed(0, 0, 1, 1), "uses TCP.*FI_PROVIDER=psm3")
}
