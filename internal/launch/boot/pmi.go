package boot

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// A pmiLauncher serves PMI-1 on an inherited descriptor, as Sluice's, Hydra and Slurm's pmi2 plug-in do.
type pmiLauncher struct {
	client  *pmi.Client
	socket  *socket
	sentry  *sentry // nil if there is none
	guarded bool    // the sentry is to end the job if this rank dies in it
}

func joinPMI(job *Job, env map[string]string) (Launcher, error) {
	var errRank, errSize error
	job.Rank, errRank = strconv.Atoi(env["PMI_RANK"])
	job.Size, errSize = strconv.Atoi(env["PMI_SIZE"])
	if errRank != nil || errSize != nil || job.Rank < 0 || job.Rank >= job.Size || job.Size > 1<<24 {
		return nil, fmt.Errorf("PMI_RANK is %q and PMI_SIZE is %q; with PMI_FD set, they must be a rank and the size of its job",
			env["PMI_RANK"], env["PMI_SIZE"])
	}
	conn, err := claimSocket(env["PMI_FD"])
	if err != nil {
		return nil, err
	}
	l := &pmiLauncher{socket: conn}
	if err := l.greet(job); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if l.guarded = !job.Native && job.Size > 1 && needsSentry(env); l.guarded {
		l.sentry = postSentry(conn, abortRequest)
	}
	return l, nil
}

func (l *pmiLauncher) greet(job *Job) (err error) {
	if l.client, err = pmi.Connect(l.socket); err != nil {
		return err
	}
	job.Native = l.client.Native()
	l.socket.oneAtATime = !job.Native
	if job.App, err = l.client.App(); err != nil {
		return err
	}
	if job.Hosts, err = l.hosts(job.Size); err != nil || !job.Native {
		return err
	}
	if job.Cores, err = l.cpus(pmi.CoresKey); err != nil {
		return err
	}
	job.SpareCores, err = l.cpus(pmi.SpareCoresKey)
	return err
}

func (l *pmiLauncher) hosts(size int) ([]int, error) {
	mapping, err := l.client.Mapping()
	if err != nil && !errors.Is(err, pmi.ErrRefused) {
		return nil, err
	}
	if mapping != "" {
		return pmi.ParseMapping(mapping, size)
	}
	// The launcher does not know, and it is always safe to take ranks for strangers.
	hosts := make([]int, size)
	for rank := range hosts {
		hosts[rank] = rank
	}
	return hosts, nil
}

func (l *pmiLauncher) cpus(key string) ([]int, error) {
	list, err := l.client.Get(key)
	if err != nil {
		return nil, err
	}
	return cpuset.Parse(list)
}

func (l *pmiLauncher) Fence() error { return l.client.Barrier() }

func (l *pmiLauncher) LastFence() error { return l.client.Barrier() }

func (l *pmiLauncher) Abort(code int, reason string) error {
	if !l.client.Native() {
		awaitOutput(time.Second, 1, 2) // Hydra drops what it has not read when it learns of an abort
	}
	l.sentry.dismiss()
	return l.client.Abort(code, reason)
}

func (l *pmiLauncher) Finalize() error {
	l.sentry.dismiss()
	return errors.Join(l.client.Finalize(), l.socket.Close())
}

// Suspend keeps the socket. Sluice's launcher lets a rank join on it again, and any other is told only when the process has gone.
func (l *pmiLauncher) Suspend() error {
	if l.client.Native() {
		return l.client.Finalize()
	}
	if l.sentry != nil {
		l.sentry.entrust(finalizeRequest)
	} else if l.sentry = postSentry(l.socket, finalizeRequest); l.sentry == nil {
		return l.Finalize()
	}
	return nil
}

func (l *pmiLauncher) Resume() error {
	switch {
	case l.client.Native():
		if err := l.client.Greet(); err != nil {
			return err
		}
		_, err := l.client.Get(pmi.CoresKey) // by which the launcher knows this library
		return err
	case l.sentry == nil:
		return errors.New("under this launcher that needs /bin/sh; start the session before MPI_Finalize")
	case l.guarded:
		l.sentry.entrust(abortRequest)
	default:
		l.sentry.entrust("")
	}
	return nil
}

// To fit any bytes into PMI's short words, a value is encoded and cut into chunks.
// The first letter of each says whether another follows.
const moreFollows, lastChunk = "m", "z"

func chunkKey(key string, index int) string {
	digest := fnv.New128a()
	digest.Write([]byte(key))
	return fmt.Sprintf("%x-%d", digest.Sum(nil), index)
}

func (l *pmiLauncher) Put(key, value string) error {
	rest := base64.RawURLEncoding.EncodeToString([]byte(value))
	room := l.client.MaxValue() - len(moreFollows)
	for index := 0; ; index++ {
		if len(rest) <= room {
			return l.client.Put(chunkKey(key, index), lastChunk+rest)
		}
		if err := l.client.Put(chunkKey(key, index), moreFollows+rest[:room]); err != nil {
			return err
		}
		rest = rest[room:]
	}
}

func (l *pmiLauncher) Get(_ int, key string) (string, error) {
	var encoded strings.Builder
	for index, more := 0, true; more; index++ {
		chunk, err := l.client.Get(chunkKey(key, index))
		if errors.Is(err, pmi.ErrRefused) {
			return "", errNoKey
		} else if err != nil {
			return "", err
		}
		if chunk, more = strings.CutPrefix(chunk, moreFollows); !more {
			chunk = strings.TrimPrefix(chunk, lastChunk)
		}
		encoded.WriteString(chunk)
	}
	value, err := base64.RawURLEncoding.DecodeString(encoded.String())
	return string(value), err
}
