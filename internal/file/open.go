package file

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/comm/info"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Open is collective. The hints may be nil.
func Open(c *comm.Comm, name string, mode Mode, given *info.Hints) (*File, error) {
	r, err := newRanks(c)
	if err != nil {
		return nil, err
	}
	f := &File{ranks: r, mode: mode, workers: make(chan struct{}, mostWorkers)}
	f.view = wholeFile()
	if f.rank == 0 {
		f.shared = f.engine.NewCounter()
	}
	if err := f.open(name, given); err != nil {
		_ = f.release() // err is the one to report
		return nil, err
	}
	return f, nil
}

func (f *File) open(name string, given *info.Hints) (err error) {
	if err := f.agreeOn("mode", int(f.mode), f.mode.check()); err != nil {
		return err
	}
	if f.hints, err = f.adopt(defaultHints(), given); err != nil {
		return err
	}
	// Rank 0 goes first, and alone creates the file. A host that does not see it must not make one of its own.
	firstFingerprint := 0
	if f.rank == 0 {
		firstFingerprint, err = f.openFirst(name)
	}
	start := []int{int(f.shared), f.position, firstFingerprint}
	if err := f.broadcast(start, err); err != nil {
		return err
	}
	if f.rank != 0 {
		f.shared, f.position = engine.Counter(start[0]), start[1]
		err = f.openAfter(name, start[2])
	}
	return f.agree(err)
}

// openFirst is rank 0's part. It returns localFingerprint.
func (f *File) openFirst(name string) (_ int, err error) {
	s := briefSearch
	if f.mode&Create != 0 {
		s = noSearch
	}
	if err := f.openDisk(name, f.mode, s); err != nil {
		return 0, err
	}
	if f.mode&Append != 0 {
		if f.position, err = f.disk.size(); err == nil {
			_, err = f.advanceShared(f.position)
		}
	}
	return f.localFingerprint(), err
}

// openAfter is the other ranks' part.
func (f *File) openAfter(name string, firstFingerprint int) error {
	if err := f.openDisk(name, f.mode&^(Create|Exclusive), fullSearch); err != nil {
		return err
	}
	if firstFingerprint == 0 || f.engine.Host(int(f.context.Peers[0])) == f.engine.Host(f.engine.Rank()) {
		return nil
	}
	if own := f.localFingerprint(); own != 0 && own != firstFingerprint {
		return fault.New(fault.Mismatch, "%s is on this host's own disk, and is not the file that rank 0 opened; use a folder that all hosts share", name)
	}
	return nil
}

// localFingerprint identifies a file that several hosts would write on a local disk, where each may have one of
// the same name. It is 0 for any other. Copies of an input on each host are harmless.
func (f *File) localFingerprint() int {
	if d := f.disk; d.system == local && !d.device && f.mode&ReadOnly == 0 && f.comm.SpansHosts() {
		return fingerprint(d.fd())
	}
	return 0
}

func (f *File) openDisk(name string, mode Mode, s search) (err error) {
	revalidate(name, s)
	if f.disk, err = openDisk(name, mode, os.FileMode(f.hints.Permissions)); err != nil {
		return err
	}
	caches := f.disk.system.caches()
	if f.path = name; (caches || mode&DeleteOnClose != 0) && !filepath.IsAbs(name) {
		folder, err := os.Getwd()
		if err != nil && mode&DeleteOnClose != 0 {
			return classify(err)
		}
		f.path = cmp.Or(folder, ".") + "/" + name // filepath.Abs would take out a link before ".."
	}
	switch {
	case !caches:
	case mode&UniqueOpen != 0 && (mode&ReadOnly != 0 || !f.comm.SpansHosts()): // no other host writes from now on
		_, err := refresh(f.disk.fd())
		return f.disk.failed("open", err)
	default:
		f.disk.avoidCache()
	}
	return nil
}

// release frees what this rank holds, without the other ranks.
func (f *File) release() (err error) {
	if f.disk != nil {
		err = f.disk.close()
	}
	if f.rank == 0 {
		for _, c := range []engine.Counter{f.shared, f.exclusion.issued, f.exclusion.served} {
			if c != 0 {
				f.engine.FreeCounter(c)
			}
		}
	}
	return cmp.Or(err, f.comm.Free())
}

// Close is collective. It waits for accesses that are under way, and ends the handle even if it fails.
func (f *File) Close() error {
	return f.inTurn(true, func(options) error {
		f.active.Wait()
		// A network file system may report a full disk only now.
		err := f.agree(f.disk.close())
		if f.mode&DeleteOnClose != 0 {
			var removal error
			if f.rank == 0 {
				if removal = Delete(f.path); errors.Is(removal, fs.ErrNotExist) { // another opener was first
					removal = nil
				}
			}
			err = cmp.Or(err, f.agree(removal))
		}
		if f.disk.system.caches() && (f.comm.SpansHosts() || f.mode&DeleteOnClose != 0) {
			// The program's own stat is to find what the other hosts have left.
			folder, base := filepath.Split(f.path)
			revalidateEntry(folder, base, noSearch)
		}
		return cmp.Or(err, f.release())
	})
}

// Delete removes a file. It is local.
func Delete(name string) error {
	revalidate(name, briefSearch)
	return remove(name)
}
