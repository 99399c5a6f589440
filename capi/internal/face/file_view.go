package face

import (
	"cmp"
	"math"
	"runtime"
	"strings"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/file"
)

// A givenView is what MPI_File_set_view was given. The types' handles may have ended.
type givenView struct {
	etype, filetype *Datatype
	representation  string
	since           uint64 // by the clock of the spare datatypes
}

func FileSetView(f *File, displacement int, etype, filetype *Datatype, name string, hints *Info) error {
	v := file.View{Displacement: displacement, Face: givenView{etype, filetype, name, datatypes.spares.reuses.Load()}}
	if displacement == constant("MPI_DISPLACEMENT_CURRENT") {
		v.Displacement, v.AtSharedPointer = 0, true
	}
	var err error
	if v.Representation, err = findRepresentation(name); err == nil {
		v.Etype, err = file.Represented(etype.Type, v.Representation)
	}
	if err == nil {
		v.Filetype, err = file.Represented(filetype.Type, v.Representation)
	}
	return f.SetView(v, hints.given(), err)
}

func FileGetView(f *File, name Chars) (displacement int, etype, filetype *Datatype, err error) {
	v := f.View()
	given, ok := v.Face.(givenView)
	if !ok {
		given = givenView{namedTypes["BYTE"], namedTypes["BYTE"], "native", 0}
	}
	name.put(given.representation, constant("MPI_MAX_DATAREP_STRING"))
	if etype, err = given.etype.reissue(given.since); err == nil {
		filetype, err = given.filetype.reissue(given.since)
	}
	if err != nil {
		return 0, nil, nil, err
	}
	return v.Displacement, etype, filetype, cmp.Or(TypeCommit(etype), TypeCommit(filetype))
}

func FileGetTypeExtent(f *File, t *Datatype) (int, error) {
	inFile, err := file.Represented(t.Type, f.View().Representation)
	if err != nil {
		return 0, err
	}
	return inFile.Extent(), nil
}

var representations = struct {
	sync.Mutex
	named map[string]file.Representation
}{named: map[string]file.Representation{"native": nil, "internal": nil, "external32": file.External32{}}}

func findRepresentation(name string) (file.Representation, error) {
	representations.Lock()
	defer representations.Unlock()
	for _, spelling := range []string{name, strings.ToLower(name)} { // ROMIO takes "NATIVE" too
		if r, ok := representations.named[spelling]; ok {
			return r, nil
		}
	}
	return nil, blame("datarep", fail("MPI_ERR_UNSUPPORTED_DATAREP", "%q is not native, internal, external32 or one that was registered", name))
}

func RegisterDatarep(name string, read, write, extent, state Address) error {
	if limit := constant("MPI_MAX_DATAREP_STRING"); name == "" || len(name) >= limit {
		return blame("datarep", fault.New(fault.Argument, "it has %d bytes, and must have from 1 to %d", len(name), limit-1))
	}
	if extent == 0 {
		return blame("extent_fn", ErrNullArgument)
	}
	representations.Lock()
	defer representations.Unlock()
	if _, ok := representations.named[name]; ok {
		return blame("datarep", fail("MPI_ERR_DUP_DATAREP", "%q is taken", name))
	}
	representations.named[name] = &ownRepresentation{read: read, write: write, extent: extent, state: state}
	return nil
}

// An ownRepresentation is one that the program has registered. A piece has too few elements to need a large count.
type ownRepresentation struct {
	read, write, extent, state Address
	sizes                      sync.Map // by basic type
}

// Confined implements file.ConfinedRepresentation. The functions may use static or thread-local data.
func (r *ownRepresentation) Confined() bool {
	return int(process.threadLevel.Load()) != constant("MPI_THREAD_MULTIPLE")
}

// MayRunHere implements file.ConfinedRepresentation.
func (r *ownRepresentation) MayRunHere() bool { return !onOwnThread() }

func (r *ownRepresentation) Size(basic *datatype.Type) (int, error) {
	if size, ok := r.sizes.Load(basic); ok {
		return size.(int), nil
	}
	words, code := invoke(r.extent, 1<<1, Words{basicDatatype(basic).handle.word(), 0, int(r.state)})
	switch size := words[1]; {
	case code != 0:
		return 0, fault.New(fault.Conversion, "the extent function returned %d", code)
	case size == undefined || size > math.MaxInt32:
		return 0, fail("MPI_ERR_VALUE_TOO_LARGE", "the extent function gave a basic type an extent that is too large")
	case size < 1:
		return 0, fault.New(fault.Conversion, "the extent function gave a basic type an extent of %d", size)
	}
	r.sizes.Store(basic, words[1])
	return words[1], nil
}

func (r *ownRepresentation) Convert(a *file.Access, p *file.Piece) error {
	function, to, from := r.read, p.Memory, datatype.Bytes(p.File)
	if a.Write {
		function, to, from = r.write, from, to
	}
	if function == 0 {
		if to.Len != from.Len {
			return fault.New(fault.Conversion, "there is no conversion function, yet %d bytes take %d in the file", p.Memory.Len, len(p.File))
		}
		datatype.Copy(to, from)
		return nil
	}
	defer runtime.KeepAlive(p)
	m := a.Face.(memory)
	if code := callC(function, int(m.address), m.of.handle.word(), p.Count, int(addressOf(&p.File[0])), p.First, int(r.state)); code != 0 {
		return fault.New(fault.Conversion, "it returned %d", code)
	}
	return nil
}

// basicDatatype finds the predefined datatype that wraps a basic type.
func basicDatatype(basic *datatype.Type) *Datatype {
	for _, t := range namedTypes {
		if t.Type == basic {
			return t
		}
	}
	fortranTypes.Lock()
	defer fortranTypes.Unlock()
	for _, t := range fortranTypes.made {
		if t.Type == basic {
			return t
		}
	}
	panic("a basic type has no handle")
}
