package tcp

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// hostAddresses returns the addresses of the interfaces that are up.
func hostAddresses() (all []address, err error) {
	links := map[uint32]address{}
	err = dump(syscall.RTM_GETLINK, syscall.RTM_NEWLINK, func(head []byte, attributes map[uint16][]byte) {
		if flags := binary.NativeEndian.Uint32(head[8:]); flags&syscall.IFF_UP != 0 {
			name := strings.TrimRight(string(attributes[syscall.IFLA_IFNAME]), "\x00")
			links[binary.NativeEndian.Uint32(head[4:])] = address{name: name, noCarrier: flags&syscall.IFF_RUNNING == 0}
		}
	})
	if err != nil {
		return nil, err
	}
	err = dump(syscall.RTM_GETADDR, syscall.RTM_NEWADDR, func(head []byte, attributes map[uint16][]byte) {
		raw, ok := attributes[syscall.IFA_LOCAL] // on a point-to-point link the other is the far end's
		if !ok {
			raw = attributes[syscall.IFA_ADDRESS]
		}
		ip, valid := netip.AddrFromSlice(raw)
		if a, up := links[binary.NativeEndian.Uint32(head[4:])]; valid && up {
			text, _ := os.ReadFile("/sys/class/net/" + a.name + "/speed")
			speed, _ := strconv.Atoi(strings.TrimSpace(string(text)))
			a.prefix, a.speed = netip.PrefixFrom(ip, int(head[1])), max(0, speed)
			all = append(all, a)
		}
	})
	return all, err
}

// dump visits the kernel's answers to a request. A head is an ifinfomsg or an ifaddrmsg; see rtnetlink(7).
func dump(request int, answer uint16, visit func(head []byte, attributes map[uint16][]byte)) error {
	table, err := syscall.NetlinkRIB(request, syscall.AF_UNSPEC)
	if err != nil {
		return err
	}
	messages, err := syscall.ParseNetlinkMessage(table)
	for _, message := range messages {
		if message.Header.Type != answer {
			continue
		}
		list, err := syscall.ParseNetlinkRouteAttr(&message)
		if err != nil {
			return err
		}
		attributes := map[uint16][]byte{}
		for _, a := range list {
			attributes[a.Attr.Type] = a.Value
		}
		visit(message.Data, attributes)
	}
	return err
}
