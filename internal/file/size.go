package file

import (
	"errors"
	"sort"

	"golang.org/x/sys/unix"
)

func (d *disk) size() (int, error) {
	if !d.uncached {
		status, err := d.file.Stat()
		if err != nil {
			return 0, classify(err)
		}
		return int(status.Size()), nil
	}
	size, err := serverSize(d.fd())
	if err == nil && d.direct {
		if reader := d.readable(); reader != nil {
			size, err = confirmSize(int(reader.Fd()), size)
		}
	}
	return size, d.failed("stat", err)
}

// confirmSize finds by reading where a file ends, which is probably at size. An NFSv4 client discards the
// server's answer if a write of any process on its host finishes meanwhile, and reports the end of that write.
func confirmSize(fd, size int) (_ int, err error) {
	present := func(offset, length int) (n int) {
		if err == nil {
			err = uninterrupted(func() (err error) {
				n, err = unix.Pread(fd, make([]byte, length), int64(offset))
				return err
			})
		}
		return max(n, 0)
	}
	if last := max(size-1, 0); present(last, 2) == size-last {
		return size, err
	}
	past := size + 1
	for present(past, 1) > 0 {
		past *= 2
	}
	size = sort.Search(past, func(offset int) bool { return present(offset, 1) == 0 })
	return size, err
}

func (d *disk) truncate(size int) error {
	d.dirty.Store(true)
	// An NFS client does nothing if the size that it last heard of is the one that is wanted. Asking corrects that.
	const attempts = 3
	for range attempts {
		if err := d.file.Truncate(int64(size)); err != nil || !d.direct {
			return classify(err)
		}
		if now, err := d.size(); err != nil || now == size {
			return err
		}
	}
	return nil // another opener keeps changing it
}

func (d *disk) allocate(size int) error {
	if size == 0 {
		return nil
	}
	d.dirty.Store(true)
	if err := reserve(d.fd(), size); !errors.Is(err, errors.ErrUnsupported) {
		return d.failed("preallocate", err)
	}
	return d.extend(size)
}

// extend lengthens the file if there is room. It writes no zeros, which could land on another opener's bytes.
func (d *disk) extend(size int) error {
	// Where locks work, two openers that extend the file cannot shorten it.
	d.locked.Lock()
	defer d.locked.Unlock()
	if d.lock(true, pastAllData-1, pastAllData) == nil {
		defer d.unlock(pastAllData-1, pastAllData)
	}
	var room unix.Statfs_t
	known := d.statfs(&room) == nil && room.Blocks > 0 && room.Bsize > 0
	end, err := d.size()
	switch {
	case err != nil || end >= size:
		return err
	case known && uint64(size-end)/uint64(room.Bsize) > room.Bavail:
		return d.failed("preallocate", unix.ENOSPC)
	}
	return classify(d.file.Truncate(int64(size)))
}
