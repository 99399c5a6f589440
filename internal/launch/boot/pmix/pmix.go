// Package pmix joins a job through libpmix. Importing it offers that to package boot.
package pmix

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/dynlib"
	"github.com/sluice-mpi/sluice/internal/launch/boot"
)

func init() { boot.JoinPMIx = join }

// A client is a boot.Launcher.
type client struct {
	lib  *library
	self proc
	prte bool         // the launcher is Open MPI's
	busy sync.RWMutex // Finalize waits for lookups, which a transport may still be making
}

func join(job *boot.Job) (boot.Launcher, error) {
	lib, err := load()
	if err != nil {
		return nil, fmt.Errorf("the launcher speaks PMIx, and its library cannot be loaded: %w; "+
			"install it, or add its folder to LD_LIBRARY_PATH", err)
	}
	c := &client{lib: lib}
	dynlib.Shielded(func() { err = lib.check("PMIx_Init", lib.init(&c.self, nil, 0)) })
	if err != nil {
		return nil, fmt.Errorf("%w; LD_LIBRARY_PATH should lead to the %s that the launcher uses", err, libraryName)
	}
	job.Rank = int(c.self.rank)
	job.FenceExpires = bytes.HasPrefix(c.self.namespace[:], []byte("slurm.")) // after SLURM_PMIX_TIMEOUT
	c.prte = !job.FenceExpires && os.Getenv("PRTE_LAUNCHED") != ""
	if job.Size, err = lib.getNumber(c.proc(wholeJob), keyJobSize); err != nil {
		return nil, err
	}
	job.App, _ = lib.getNumber(c.self, keyApp) // a launcher that does not say runs one program
	job.Hosts, err = c.hosts(job.Size)
	return c, err
}

func (c *client) proc(rank uint32) proc { return proc{c.self.namespace, rank} }

// hosts numbers the launcher's nodes in order of their first ranks, which every rank does alike.
func (c *client) hosts(size int) ([]int, error) {
	hosts, numbers := make([]int, size), map[string]int{}
	for rank := range hosts {
		name, err := c.lib.getText(c.proc(uint32(rank)), keyHostName)
		if err != nil {
			return nil, err
		}
		if _, known := numbers[name]; !known {
			numbers[name] = len(numbers)
		}
		hosts[rank] = numbers[name]
	}
	return hosts, nil
}

// Keys and values travel as C strings.
var encoding = base64.RawURLEncoding

func spell(key string) string { return "sluice." + encoding.EncodeToString([]byte(key)) }

func (c *client) Put(key, value string) error {
	return c.lib.putText(spell(key), encoding.EncodeToString([]byte(value)))
}

func (c *client) Get(owner int, key string) (string, error) {
	c.busy.RLock()
	defer c.busy.RUnlock()
	text, err := c.lib.getText(c.proc(uint32(owner)), spell(key))
	value, malformed := encoding.DecodeString(text)
	return string(value), errors.Join(err, malformed)
}

// Fence asks for all values to be brought to every host, which spares a later Get the network.
func (c *client) Fence() error {
	if err := c.lib.check("PMIx_Commit", c.lib.commit()); err != nil {
		return err
	}
	return c.LastFence()
}

// LastFence asks for the values too, although it needs none: otherwise Slurm 22.05 with libpmix 4.2 waits only for the
// ranks of this host. The fence that the C library makes in a signal handler must be the same.
func (c *client) LastFence() error {
	all := c.proc(wholeJob)
	return c.lib.check("PMIx_Fence", c.lib.fence(&all, 1, option(keyCollectData), 1))
}

// Abort waits only briefly, since on a host that is cut off Slurm never answers.
//
// Open MPI's launcher is left to learn it from the exit, unless that would lose a code of 0. Its daemon waits for ever
// for a rank that has called PMIx_Abort, if the rank's output has closed when the order to kill it comes.
func (c *client) Abort(code int, _ string) error {
	if c.prte && code != 0 {
		return nil
	}
	answer := make(chan error, 1)
	go func() { answer <- c.lib.check("PMIx_Abort", c.lib.abort(int32(code), "", nil, 0)) }()
	select {
	case err := <-answer:
		return err
	case <-time.After(time.Second):
		return errors.New("the launcher did not answer PMIx_Abort")
	}
}

func (c *client) Finalize() error {
	c.busy.Lock()
	defer c.busy.Unlock()
	return c.lib.check("PMIx_Finalize", c.lib.finalize(nil, 0))
}

// Suspend keeps the connection, for the C library to finalize at exit. No fence is safe after a PMIx_Finalize:
// a server may count the closed connection as a lost rank, and then lets fences through without that rank, or never.
func (c *client) Suspend() error { return nil }

func (c *client) Resume() error { return nil }
