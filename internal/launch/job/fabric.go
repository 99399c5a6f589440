package job

import (
	"errors"
	"fmt"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
	"github.com/sluice-mpi/sluice/internal/transport/tcp"
)

// A fabric is libfabric's streams, with TCP beside them to tell a peer that is stopped from one that is cut off.
type fabric struct {
	*ofi.Streams
	pings   *tcp.Streams // which carry no messages
	started sync.Once
}

func (f *fabric) Start() { f.started.Do(f.pings.Start) }

func (f *fabric) Close() {
	f.pings.Close() // first, since the streams wait for their pings
	f.Streams.Close()
}

func fabricKey(rank int) string { return fmt.Sprint("ofi", rank) }
func pingKey(rank int) string   { return fmt.Sprint("ping", rank) }

// openStreams returns a rank's end of the libfabric transport.
func openStreams(config ofi.Config, interfaces []string, hardware bool) (*ofi.Streams, error) {
	if ofi.OpenEndpoint == nil {
		return nil, ofi.ErrNotLinked
	}
	addresses, err := tcp.Addresses(interfaces)
	if err != nil {
		return nil, err
	}
	endpoint, err := ofi.OpenEndpoint(ofi.Wishes{Ranks: config.Directory.Size(), Addresses: addresses, Hardware: hardware})
	if err != nil {
		return nil, err
	}
	return ofi.New(endpoint, config)
}

// cannotStart is the error of a job that asked for libfabric.
func cannotStart(rank int, settings *params.Settings, err error) error {
	class := fault.Launch
	if errors.Is(err, ofi.ErrNotLinked) {
		class = fault.Unsupported
	}
	return fault.New(class, "rank %d cannot start SLUICE_TRANSPORTS=%s: %w", rank, settings.Transports, err)
}

// useFabric is for ranks in one process, which cannot be stopped singly and so need no pings.
func (m *Member) useFabric(config ofi.Config, interfaces []string, settings *params.Settings) error {
	streams, err := openStreams(config, interfaces, false)
	if err != nil {
		return cannotStart(int(config.Name.Rank), settings, err)
	}
	m.streams = streams
	return nil
}

// openFabric has the failures of libfabric's streams go to lost.
func (j *joining) openFabric(hardware bool, lost func(error, <-chan struct{})) (*fabric, error) {
	config := j.tcpConfig(pingKey)
	config.Lost = func(err error, done <-chan struct{}) {
		if !errors.Is(err, tcp.ErrUnreachable) { // the fabric may be the only way between the hosts
			j.member.lost(err, done)
		}
	}
	pings, err := tcp.Listen(config)
	if err != nil {
		return nil, err
	}
	identity := j.identity(fabricKey)
	identity.Lost = lost
	streams, err := openStreams(ofi.Config{Identity: identity, Ping: pings.Ping}, config.Interfaces, hardware)
	if err != nil {
		pings.Close()
		return nil, err
	}
	return &fabric{Streams: streams, pings: pings}, nil
}

func (j *joining) publish(f *fabric) error {
	return errors.Join(j.Put(fabricKey(j.Rank), f.Card()), j.Put(pingKey(j.Rank), f.pings.Card()))
}

// meetOnFabric publishes this rank's cards, if libfabric is to carry the job. It reports whether it is.
func (j *joining) meetOnFabric() (bool, error) {
	if !j.settings.Uses("ofi") {
		return j.chooseFabric()
	}
	f, err := j.openFabric(false, j.member.lost)
	if err != nil {
		return false, cannotStart(j.Rank, j.settings, err)
	}
	j.member.streams = f
	return true, j.publish(f)
}

// checkFabric has a job that asked for libfabric fail where it cannot start, even if this one needs no network.
func (j *joining) checkFabric() error {
	if !j.settings.Uses("ofi") || j.member.streams != nil {
		return nil
	}
	streams, err := openStreams(ofi.Config{Identity: j.identity(fabricKey)}, params.Words(j.settings.Interfaces), false)
	if err != nil {
		return cannotStart(j.Rank, j.settings, err)
	}
	streams.Close()
	return nil
}
