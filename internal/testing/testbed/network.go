//go:build linux

package testbed

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
)

// DockerAddress is the address of every docker0.
const DockerAddress = "172.17.0.1"

// A Link limits a wire. The zero Link is no limit.
type Link struct {
	Rate  int // bits a second
	Queue int // bytes that may wait at the switch; it drops the rest
}

const (
	burst     = 16 << 10 // bytes that pass at once after a pause
	hostQueue = 8 << 20  // deep, since a host holds its senders back and drops nothing
)

// shape returns the command of tc that limits what leaves through device.
func (l Link) shape(device string) string {
	if l.Rate == 0 {
		return ""
	}
	return fmt.Sprintf("qdisc replace dev %s root tbf rate %dbit burst %d limit %d\n", device, l.Rate, burst, l.Queue)
}

func (h *Host) port() string { return fmt.Sprint("port", h.index) }

func (h *Host) bridge() string {
	if h.bed.config.Trunk.Rate != 0 && h.index >= len(h.bed.Hosts)/2 {
		return "switch1"
	}
	return "switch0"
}

// network runs a tool on the host's network alone, where pids are still the caller's.
func (h *Host) network(input string, command ...string) (string, error) {
	c := exec.Command("nsenter", append([]string{"--target", h.pid(), "--net"}, command...)...)
	c.Stdin = strings.NewReader(input)
	return output(c)
}

// configure gives lines of commands to ip, and then to tc.
func (h *Host) configure(ip, tc string) error {
	_, err := h.network(ip, "ip", "-batch", "-")
	if err == nil && tc != "" {
		_, err = h.network(tc, "tc", "-batch", "-")
	}
	return err
}

func (b *Bed) wire() error {
	// Without snooping, the switch need not learn who listens for IPv6's neighbour discovery.
	const addSwitch = "link add name %s up type bridge mcast_snooping 0\n"
	ip, tc := fmt.Sprintf(addSwitch, "switch0"), ""
	if trunk := b.config.Trunk; trunk.Rate != 0 {
		ip += fmt.Sprintf(addSwitch, "switch1") + "link add name trunk0 type veth peer name trunk1\n" +
			"link set trunk0 master switch0 up\nlink set trunk1 master switch1 up\n"
		tc += trunk.shape("trunk0") + trunk.shape("trunk1")
	}
	for _, h := range b.Hosts {
		if b.config.Docker {
			ip += fmt.Sprintf("link add name docker0 netns %s type bridge\n", h.pid())
		}
		ip += fmt.Sprintf("link add name %[1]s type veth peer name eth0 netns %[2]s\nlink set %[1]s master %[3]s up\n",
			h.port(), h.pid(), h.bridge())
		tc += b.config.Port.shape(h.port())
	}
	if err := b.fabric.configure(ip, tc); err != nil {
		return err
	}
	return b.each((*Host).plugIn)
}

func (h *Host) plugIn() error {
	config := h.bed.config
	ip := "link set lo up\nlink set eth0 up\n"
	if config.Docker {
		// A bridge has a carrier only while something is plugged into it.
		ip += "address add " + DockerAddress + "/16 dev docker0\nlink set docker0 up\n" +
			"link add name veth0 type veth peer name veth1\nlink set veth0 master docker0 up\nlink set veth1 up\n"
	}
	for _, address := range h.addresses() {
		subnet, _ := address.Prefix(address.BitLen() - 8)
		ip += fmt.Sprintf("address add %s/%d dev eth0 noprefixroute", address, subnet.Bits())
		if address.Is6() {
			ip += " nodad"
		}
		ip += fmt.Sprintf("\nroute add %s dev eth0", subnet)
		if config.Congestion != "" {
			ip += " congctl " + config.Congestion
		}
		ip += "\n"
	}
	return h.configure(ip, Link{config.Port.Rate, hostQueue}.shape("eth0"))
}

// Cut stops all traffic to and from the host. No host sees a carrier drop.
func (h *Host) Cut() error { return h.bed.fabric.configure("link set "+h.port()+" nomaster\n", "") }

// Mend undoes Cut.
func (h *Host) Mend() error {
	return h.bed.fabric.configure("link set "+h.port()+" master "+h.bridge()+"\n", "")
}

// Lose has the switch drop that percentage of TCP packets from now on, at random. It needs nftables.
func (b *Bed) Lose(percent int) error {
	_, err := b.fabric.network(fmt.Sprintf(`add table bridge loss
add counter bridge loss lost
add chain bridge loss forward { type filter hook forward priority 0; }
flush chain bridge loss forward
add rule bridge loss forward meta l4proto tcp numgen random mod 100 < %d counter name lost drop
`, percent), "nft", "--file", "-")
	return err
}

func (h *Host) query(result any, command ...string) error {
	text, err := h.network("", command...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), result)
}

// Lost returns how many packets Lose has cost.
func (b *Bed) Lost() (lost int, err error) {
	var listing struct {
		Nftables []struct{ Counter struct{ Packets int } }
	}
	err = b.fabric.query(&listing, "nft", "--json", "list", "counters")
	for _, entry := range listing.Nftables {
		lost += entry.Counter.Packets
	}
	return lost, err
}

// Drops returns how many packets have found a queue of the switch full.
func (b *Bed) Drops() (drops int, err error) {
	var queues []struct{ Drops int }
	err = b.fabric.query(&queues, "tc", "-statistics", "-json", "qdisc")
	for _, queue := range queues {
		drops += queue.Drops
	}
	return drops, err
}

// Timeouts returns how many retransmission time-outs TCP has had, on all hosts.
func (b *Bed) Timeouts() (timeouts int, err error) {
	for _, h := range b.Hosts {
		n, err := h.Counter("TcpExtTCPTimeouts")
		if err != nil {
			return 0, err
		}
		timeouts += n
	}
	return timeouts, nil
}

// Counter returns one of the host's network counters, by the name that nstat gives it.
func (h *Host) Counter(name string) (int, error) {
	var counters struct{ Kernel map[string]int }
	err := h.query(&counters, "nstat", "--ignore", "--noupdate", "--zeros", "--json", name)
	n, found := counters.Kernel[name]
	if err == nil && !found {
		err = fmt.Errorf("nstat has no counter %s", name)
	}
	return n, err
}

// Sent returns how many bytes have left through one of the host's interfaces.
func (h *Host) Sent(device string) (int, error) {
	var links [1]struct {
		Stats64 struct{ Tx struct{ Bytes int } }
	}
	err := h.query(&links, "ip", "-statistics", "-json", "link", "show", "dev", device)
	return links[0].Stats64.Tx.Bytes, err
}
