package libfabric

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/dynlib"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
)

func (i *info) provider() string { return unix.BytePtrToString(i.fabric.provider) }

func (i *info) usesIP() bool {
	return formatSockaddr <= i.addressFormat && i.addressFormat <= formatIPv6
}

// ip returns the zero address for a provider that has names of its own.
func (i *info) ip() netip.Addr {
	if i.source == nil || !i.usesIP() {
		return netip.Addr{}
	}
	switch source := unsafe.Pointer(i.source); (*unix.RawSockaddr)(source).Family {
	case unix.AF_INET:
		return netip.AddrFrom4((*unix.RawSockaddrInet4)(source).Addr)
	case unix.AF_INET6:
		return netip.AddrFrom16((*unix.RawSockaddrInet6)(source).Addr)
	}
	return netip.Addr{}
}

// onSockets lists the providers that need no RDMA adapter, the best first.
var onSockets = []string{"tcp", "net", "tcp;ofi_rxm", "net;ofi_rxm", "udp;ofi_rxd", "sockets"}

// blocking lists the providers that connect inside the first send to a peer, and can give up only by aborting the
// process. So Sluice cannot try them and then fall back to TCP. Their adapters are served by verbs or opx too.
var blocking = []string{"psm2", "psm3"}

// signalling lists the providers whose descriptor becomes readable when a packet arrives. That fi_trywait succeeds
// does not show it: the descriptor of psm3 or of an older efa tells only of completions that someone's polling has
// queued, and rxd needs polling to retransmit.
var signalling = []string{"tcp", "net", "tcp;ofi_rxm", "net;ofi_rxm", "verbs;ofi_rxm"}

// lastResorts are taken only if there is no other provider, the best first.
var lastResorts = slices.Concat(onSockets, blocking)

// offers calls visit with what the providers offer that Sluice can use, the best first.
func (l *library) offers(wishes ofi.Wishes, visit func([]*info)) error {
	configure(wishes.Ranks)
	hints := l.copyInfo(nil)
	if hints == nil {
		return errors.New("fi_allocinfo: out of memory")
	}
	defer l.freeInfo(hints)
	hints.caps = capMessages | capSend | capReceive | capRMA | capRead | capRemoteRead
	hints.mode, hints.endpoint.kind = modeContext|modeContext2, reliableDatagrams
	hints.transmit.order, hints.receive.order = sendAfterSend, sendAfterSend
	hints.domain.threading, hints.domain.progress, hints.domain.resources = threadDomain, progressManual, resourcesManaged
	hints.domain.memoryMode = memoryLocal | memoryVirtual | memoryAllocated | memoryProviderKey | memoryEndpoint

	var first *info
	asked := os.Getenv("FI_PROVIDER")
	if result := l.getInfo(apiVersion, nil, nil, 0, hints, &first); result != -int32(unix.ENODATA) && result < 0 {
		return l.check("fi_getinfo", result)
	}
	defer l.freeInfo(first)

	var (
		all      []*info
		ruledOut []string
		unasked  string // a provider that blocks
	)
	for i := first; i != nil; i = i.next {
		switch ip := i.ip(); {
		case !ip.IsValid() && (i.usesIP() || i.caps&capRemoteComm == 0): // it has no address, or reaches only this host
		case wishes.Hardware && asked == "" && slices.Contains(lastResorts, i.provider()):
			if slices.Contains(blocking, i.provider()) {
				unasked = i.provider()
			}
		case ip.IsValid() && !slices.Contains(wishes.Addresses, ip):
			ruledOut = append(ruledOut, i.provider()+" at "+ip.String())
		default:
			all = append(all, i)
		}
	}
	switch slices.Sort(ruledOut); {
	case len(all) > 0:
	case len(ruledOut) > 0:
		return fmt.Errorf("libfabric offers only %s, which SLUICE_INTERFACES leaves out", strings.Join(slices.Compact(ruledOut), ", "))
	case unasked != "":
		return fmt.Errorf("libfabric %s offers only %s for this host's adapters, which is used only if FI_PROVIDER=%[2]s asks for it", l.release(), unasked)
	case asked != "":
		return fmt.Errorf("libfabric %s has no provider for FI_PROVIDER=%s with reliable datagrams and RDMA between hosts; "+
			"unset it, and \"sluice info\" lists those that work", l.release(), asked)
	default:
		return fmt.Errorf("libfabric %s has no provider for this host's adapters; install their driver (Debian's ibverbs-providers), "+
			"and give InfiniBand and RoCE ports an IP address%s", l.release(), lockedMemoryAdvice())
	}
	// Among providers for adapters, libfabric's own order holds.
	var order []string
	for _, i := range all {
		order = append(order, i.provider())
	}
	slices.SortStableFunc(all, func(a, b *info) int {
		return cmp.Or(
			slices.Index(lastResorts, a.provider())-slices.Index(lastResorts, b.provider()),
			slices.Index(order, a.provider())-slices.Index(order, b.provider()),
			slices.Index(wishes.Addresses, a.ip())-slices.Index(wishes.Addresses, b.ip()))
	})
	visit(all)
	return nil
}

// open tries only the best offer, so that a fault of an adapter does not put a job on sockets unnoticed.
func open(wishes ofi.Wishes) (opened ofi.Endpoint, err error) {
	l, err := load()
	if err != nil {
		return nil, err
	}
	var listing error
	dynlib.Shielded(func() {
		listing = l.offers(wishes, func(offers []*info) { opened, err = l.open(offers[0], wishes.Ranks) })
	})
	return opened, cmp.Or(listing, err)
}

// A Provider is one that libfabric offers.
type Provider struct {
	Name, Device string
	Err          error // why it does not start
}

// Survey returns the version of libfabric, and starts each provider once. The first is the one that a job takes.
func Survey(wishes ofi.Wishes) (version string, providers []Provider, err error) {
	l, err := load()
	if err != nil {
		return "", nil, err
	}
	dynlib.Shielded(func() {
		err = l.offers(wishes, func(offers []*info) {
			for _, i := range slices.CompactFunc(offers, func(a, b *info) bool { return a.provider() == b.provider() }) {
				providers = append(providers, Provider{i.provider(), unix.BytePtrToString(i.domain.name), l.try(i, wishes.Ranks)})
			}
		})
	})
	return l.release(), providers, err
}

func (l *library) try(offer *info, ranks int) error {
	opened, err := l.open(offer, ranks)
	if err != nil {
		return err
	}
	streams, err := ofi.New(opened, ofi.Config{})
	if err == nil {
		streams.Close()
	}
	return err
}
