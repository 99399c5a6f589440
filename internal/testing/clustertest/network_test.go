//go:build cluster && linux

package clustertest

import (
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

const shortTimeout = "SLUICE_HOST_TIMEOUT=4s"

// endsWhenCut expects the ranks on both sides of the cut to give up.
func (j *job) endsWhenCut() {
	j.t.Helper()
	j.must(j.Hosts[1].Cut())
	since := time.Now()
	j.expectNoSurvivors()
	j.t.Log("the last process ended after", time.Since(since))
	j.must(j.Hosts[1].Mend()) // srun waits for the node that it cannot hear
	j.fails("sluice: .*host1")
}

func TestACutLinkEndsABusyJob(t *testing.T) {
	forEach(t, "ssh allocation srun-pmi2 srun-pmix", twoHosts, func(c *cluster, command []string) {
		c.start(with(shortTimeout, command), "repeat").running(4).endsWhenCut()
	})
}

func TestACutLinkEndsAJobThatHasSentNothing(t *testing.T) {
	t.Parallel()
	for name, launcher := range map[string][]string{
		"ssh": overSSH(), "srun": srun("--mpi=pmi2"), "libfabric-srun": overFabric(srun("--mpi=pmi2")),
	} {
		t.Run(name, func(t *testing.T) {
			newCluster(t, twoHosts).start(with(shortTimeout, launcher), cRank, "late", "never").running(4).endsWhenCut()
		})
	}
}

// finish lets a job that repeats its exchange end, and expects that to go well.
func (j *job) finish() {
	j.t.Helper()
	j.shell("touch enough")
	j.succeeds(placed(0, 0, 1, 1))
}

func TestLostPacketsCostOnlyTime(t *testing.T) {
	// A limited link carries packets of an ordinary size, and so enough of them to lose some.
	config := testbed.Config{Hosts: 2, Port: testbed.Link{Rate: 1e9, Queue: 1 << 20}}
	forEach(t, "ssh srun-pmix", config, func(c *cluster, command []string) {
		c.must(c.Lose(3))
		c.start(command, "finish").succeeds(placed(0, 0, 1, 1))
		if lost, err := c.Lost(); lost == 0 || err != nil {
			c.t.Errorf("%d packets were lost, %v", lost, err)
		}
	})
}

func TestEitherFamilyOfAddressesIsEnough(t *testing.T) {
	for name, config := range map[string]testbed.Config{"IPv4": {Hosts: 2, NoIPv6: true}, "IPv6": {Hosts: 2, NoIPv4: true}} {
		t.Run(name, func(t *testing.T) {
			forEach(t, "ssh", config, func(c *cluster, command []string) {
				c.start(command, "finish").succeeds(placed(0, 0, 1, 1))
				c.expectTCPOnlyBetweenHosts()
			})
		})
	}
}

func TestHostsMayBeGivenByAddress(t *testing.T) {
	c := newCluster(t, testbed.Config{Hosts: 3})
	hosts := "root@" + c.Hosts[1].IPv4.String() + ":2,[" + c.Hosts[2].IPv6.String() + "]:2"
	c.start([]string{sluice, "run", "--host", hosts, "-n", "4"}, staticRank, "finish").succeeds(placed(1, 1, 2, 2))
}

// watch counts the TCP packets that any host sends to addresses that match, as nftables spells it.
func (c *cluster) watch(match string) (expectNone func()) {
	c.shell(`nft 'add table inet watch; add chain inet watch out { type filter hook output priority 0; };
		add rule inet watch out ` + match + ` meta l4proto tcp counter'`)
	return func() {
		c.t.Helper()
		c.shell(`nft list table inet watch | tee /dev/stderr | grep -q 'packets 0 '; nft delete table inet watch`)
	}
}

func TestAnAddressThatEveryHostHasIsNeverDialled(t *testing.T) {
	forEach(t, "ssh", testbed.Config{Hosts: 2, Docker: true}, func(c *cluster, command []string) {
		expectNone := c.watch("ip daddr " + testbed.DockerAddress)
		c.start(command, "finish").succeeds(placed(0, 0, 1, 1))
		expectNone()
		c.expectTCPOnlyBetweenHosts()
	})
}

func TestInterfacesRestrictTheAddresses(t *testing.T) {
	c := newCluster(t, testbed.Config{Hosts: 2, Docker: true})
	command := overSSH(staticRank, "finish")
	for setting, unused := range map[string]string{
		"10.77.0.0/16": "meta nfproto ipv6", "fd77::/64": "meta nfproto ipv4", "eth0": "oifname != eth0",
	} {
		expectNone := c.watch(unused + " tcp dport 1024-65535 tcp flags syn / syn,ack")
		c.start(with("SLUICE_INTERFACES="+setting, command)).succeeds(placed(0, 0, 1, 1))
		expectNone()
	}
	c.start(with("SLUICE_INTERFACES=ib0", command)).fails("SLUICE_INTERFACES.*ib0")
	c.start(with("SLUICE_INTERFACES=docker0", command)).fails(testbed.DockerAddress)
	c.expectNoSurvivors()
}

// firewall has every host apply verdict to new connections of that family, except to ssh.
func (c *cluster) firewall(family, verdict string) {
	c.shell(`nft 'add table ` + family + ` wall; add chain ` + family + ` wall in { type filter hook input priority 0; };
		add rule ` + family + ` wall in iifname eth0 tcp dport != 22 tcp flags syn / syn,ack ` + verdict + `'`)
}

func TestAnAddressThatDoesNotAnswerIsPassedOver(t *testing.T) {
	for _, family := range []string{"ip", "ip6"} {
		t.Run(family, func(t *testing.T) {
			c := newCluster(t, twoHosts)
			c.firewall(family, "drop")
			c.start(overSSH(), staticRank, "finish").succeeds(placed(0, 0, 1, 1))
		})
	}
}

func TestAnUnreachablePeerIsAnErrorThatListsTheAddresses(t *testing.T) {
	t.Parallel()
	for _, verdict := range []string{"reject with tcp reset", "reject", "drop"} {
		t.Run(verdict, func(t *testing.T) {
			c := newSSHCluster(t, twoHosts)
			c.firewall("inet", verdict)
			c.start(with("SLUICE_HOST_TIMEOUT=2s", overSSH()), cRank, "finish").fails(`10\.77\.0\.[12]`, `fd77::[12]`)
			c.expectNoSurvivors()
		})
	}
}

func TestRanksInSeparateContainersShareMemoryOrSaySo(t *testing.T) {
	c := newCluster(t, testbed.Config{Hosts: 1})
	for _, program := range []string{staticRank, cRank} {
		before := c.sent(0, "lo")
		j := c.start([]string{sluice, "run", "-n", "2", "unshare", "--pid", "--fork", "--mount-proc"}, program, "finish").running(2)
		if c.sent(0, "lo")-before < block {
			j.succeeds(placed(0, 0))
		} else {
			j.succeeds([]string{"rank 0 on host0 with 1", "rank 1 on host0 with 1"}, "sluice: .*cannot share its memory")
		}
	}
}
