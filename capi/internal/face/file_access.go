package face

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/file"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A memory is a buffer as the program gave it, which its conversion functions get back.
type memory struct {
	address Address
	count   int
	of      *Datatype
}

// An access is a file call's direction, place and collectiveness.
type access file.Access

var (
	reading = access{Place: file.AtPointer}
	writing = access{Place: file.AtPointer, Write: true}
)

func (a access) at(offset int) access {
	a.Place, a.Offset = file.AtOffset, offset
	return a
}

func (a access) shared() access {
	a.Place = file.AtSharedPointer
	return a
}

func (a access) all() access {
	a.Collective = true
	return a
}

func (a access) of(m memory) file.Access {
	a.Buffer, a.Err = buffer(m.address, m.count, m.of)
	a.Type, a.Face = m.of.Type, m
	return file.Access(a)
}

func (f *File) do(a access, m memory, status Status) error {
	bytes, err := f.Do(a.of(m))
	status.set(engine.Status{Source: engine.AnySource, Tag: engine.AnyTag, Bytes: bytes})
	return err
}

func (f *File) start(a access, m memory) (Request, error) {
	_, converts := f.View().Representation.(*ownRepresentation)
	if converts {
		m.of.holds.Add(1) // its handle goes to the conversion function, even if the program frees it meanwhile
	}
	id, err := f.Start(a.of(m))
	r := Request{id, &f.requests}
	if converts {
		r = r.whenReleased(m.of.release)
	}
	return r, err
}

// The errors of split collectives have the class that ROMIO gives.

func (f *File) begin(a access, m memory) error {
	if f.split.Load() != nil {
		return fault.New(fault.IO, "another split collective on this file has begun, and must end first")
	}
	r, err := f.start(a, m)
	if err == nil {
		f.split.Store(&r)
	}
	return err
}

// FileReadAllEnd ends every kind of split collective.
func FileReadAllEnd(f *File, _ Address, status Status) error {
	r := f.split.Swap(nil)
	if r == nil {
		return fault.New(fault.IO, "no split collective on this file has begun")
	}
	result, err := process.engine.Wait(r.id)
	status.set(result)
	return cmp.Or(err, r.release())
}

func FileRead(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(reading, memory{buf, count, t}, status)
}

func FileIread(f *File, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(reading, memory{buf, count, t})
}

func FileReadAll(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(reading.all(), memory{buf, count, t}, status)
}

func FileIreadAll(f *File, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(reading.all(), memory{buf, count, t})
}

func FileReadAllBegin(f *File, buf Address, count int, t *Datatype) error {
	return f.begin(reading.all(), memory{buf, count, t})
}

func FileReadShared(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(reading.shared(), memory{buf, count, t}, status)
}

func FileIreadShared(f *File, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(reading.shared(), memory{buf, count, t})
}

func FileReadOrdered(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(reading.shared().all(), memory{buf, count, t}, status)
}

func FileReadOrderedBegin(f *File, buf Address, count int, t *Datatype) error {
	return f.begin(reading.shared().all(), memory{buf, count, t})
}

func FileReadAt(f *File, offset int, buf Address, count int, t *Datatype, status Status) error {
	return f.do(reading.at(offset), memory{buf, count, t}, status)
}

func FileIreadAt(f *File, offset int, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(reading.at(offset), memory{buf, count, t})
}

func FileReadAtAll(f *File, offset int, buf Address, count int, t *Datatype, status Status) error {
	return f.do(reading.at(offset).all(), memory{buf, count, t}, status)
}

func FileIreadAtAll(f *File, offset int, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(reading.at(offset).all(), memory{buf, count, t})
}

func FileReadAtAllBegin(f *File, offset int, buf Address, count int, t *Datatype) error {
	return f.begin(reading.at(offset).all(), memory{buf, count, t})
}

func FileWrite(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(writing, memory{buf, count, t}, status)
}

func FileIwrite(f *File, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(writing, memory{buf, count, t})
}

func FileWriteAll(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(writing.all(), memory{buf, count, t}, status)
}

func FileIwriteAll(f *File, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(writing.all(), memory{buf, count, t})
}

func FileWriteAllBegin(f *File, buf Address, count int, t *Datatype) error {
	return f.begin(writing.all(), memory{buf, count, t})
}

func FileWriteShared(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(writing.shared(), memory{buf, count, t}, status)
}

func FileIwriteShared(f *File, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(writing.shared(), memory{buf, count, t})
}

func FileWriteOrdered(f *File, buf Address, count int, t *Datatype, status Status) error {
	return f.do(writing.shared().all(), memory{buf, count, t}, status)
}

func FileWriteOrderedBegin(f *File, buf Address, count int, t *Datatype) error {
	return f.begin(writing.shared().all(), memory{buf, count, t})
}

func FileWriteAt(f *File, offset int, buf Address, count int, t *Datatype, status Status) error {
	return f.do(writing.at(offset), memory{buf, count, t}, status)
}

func FileIwriteAt(f *File, offset int, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(writing.at(offset), memory{buf, count, t})
}

func FileWriteAtAll(f *File, offset int, buf Address, count int, t *Datatype, status Status) error {
	return f.do(writing.at(offset).all(), memory{buf, count, t}, status)
}

func FileIwriteAtAll(f *File, offset int, buf Address, count int, t *Datatype) (Request, error) {
	return f.start(writing.at(offset).all(), memory{buf, count, t})
}

func FileWriteAtAllBegin(f *File, offset int, buf Address, count int, t *Datatype) error {
	return f.begin(writing.at(offset).all(), memory{buf, count, t})
}
