package face

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// basicTypes gives each name, less its MPI_, a kind and a size. Fortran's are gfortran's.
var basicTypes = map[datatype.Kind]map[int]string{
	datatype.Byte:      {1: "BYTE"},
	datatype.Character: {1: "PACKED CHARACTER", 4: "WCHAR"},
	datatype.Signed: {
		1: "CHAR SIGNED_CHAR INT8_T INTEGER1", 2: "SHORT INT16_T INTEGER2", 4: "INT INT32_T INTEGER INTEGER4",
		8: "LONG LONG_LONG_INT INT64_T AINT COUNT OFFSET INTEGER8", 16: "INTEGER16",
	},
	datatype.Unsigned: {
		1: "UNSIGNED_CHAR UINT8_T", 2: "UNSIGNED_SHORT UINT16_T", 4: "UNSIGNED UINT32_T",
		8: "UNSIGNED_LONG UNSIGNED_LONG_LONG UINT64_T",
	},
	datatype.Logical: {1: "C_BOOL CXX_BOOL LOGICAL1", 2: "LOGICAL2", 4: "LOGICAL LOGICAL4", 8: "LOGICAL8", 16: "LOGICAL16"},
	datatype.Float:   {2: "REAL2 MPIX_C_FLOAT16", 4: "FLOAT REAL REAL4", 8: "DOUBLE DOUBLE_PRECISION REAL8", 16: "REAL16"},
	datatype.Complex: {
		4: "COMPLEX4", 8: "C_FLOAT_COMPLEX CXX_FLOAT_COMPLEX COMPLEX COMPLEX8",
		16: "C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_COMPLEX COMPLEX16", 32: "COMPLEX32",
	},
	datatype.Extended:        {16: "LONG_DOUBLE"},
	datatype.ExtendedComplex: {32: "C_LONG_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX"},
	datatype.BrainFloat:      {2: "MPIX_BFLOAT16"},
}

// narrowerOutside has the sizes in external32 that are not the native ones.
var narrowerOutside = map[string]int{"LONG": 4, "UNSIGNED_LONG": 4, "WCHAR": 2}

var pairTypes = map[string][2]string{
	"FLOAT_INT": {"FLOAT", "INT"}, "DOUBLE_INT": {"DOUBLE", "INT"}, "LONG_DOUBLE_INT": {"LONG_DOUBLE", "INT"},
	"SHORT_INT": {"SHORT", "INT"}, "2INT": {"INT", "INT"}, "LONG_INT": {"LONG", "INT"},
	"2REAL": {"REAL", "REAL"}, "2DOUBLE_PRECISION": {"DOUBLE_PRECISION", "DOUBLE_PRECISION"}, "2INTEGER": {"INTEGER", "INTEGER"},
}

// namedTypes finds the predefined datatypes as the tables above name them.
var namedTypes = map[string]*Datatype{}

func predefined(inner *datatype.Type) *Datatype {
	t := &Datatype{Type: inner, loops: loopsOn(inner)}
	t.committed.Store(true)
	return t
}

func defineDatatypes() {
	datatypes.open(datatypeKind, "datatype", "MPI_DATATYPE_NULL", "MPI_ERR_TYPE")
	for kind, sizes := range basicTypes {
		for size, names := range sizes {
			for name := range strings.FieldsSeq(names) {
				defineDatatype(name, basicType(name, kind, size))
			}
		}
	}
	for name, parts := range pairTypes {
		defineDatatype(name, datatype.Pair(namedTypes[parts[0]].Type, namedTypes[parts[1]].Type))
	}
	namedTypes["C_FLOAT_COMPLEX"].name.Store(new("MPI_C_COMPLEX")) // of the two synonyms, the standard's first
	defineDatatype("LB", datatype.Marker(false))
	defineDatatype("UB", datatype.Marker(true))
	defineTypeClasses()
}

func basicType(name string, kind datatype.Kind, size int) *datatype.Type {
	if name == "CHAR" && runtime.GOARCH == "arm64" {
		kind = datatype.Unsigned
	}
	if external, ok := narrowerOutside[name]; ok {
		return datatype.Basic(kind, size, external)
	}
	return datatype.Basic(kind, size, size)
}

func defineDatatype(name string, inner *datatype.Type) {
	t := predefined(inner)
	namedTypes[name] = t
	if !strings.HasPrefix(name, "MPIX_") {
		name = "MPI_" + name
	}
	if t.name.Store(&name); datatypes.define(name, t) {
		t.publish()
		if plain := &plainSizes[uint8(t.handle)]; t.Dense() && plain.handle == 0 {
			plain.handle, plain.size = int(t.handle)+1, t.Size()
		}
	}
}

// TypeGetValueIndex gives the null handle unless the pair has a name, as MPI allows. mpi4py can neither
// pickle nor convert a pair that has none.
func TypeGetValueIndex(value, index *Datatype) (*Datatype, error) {
	for name, parts := range pairTypes {
		if namedTypes[parts[0]] == value && namedTypes[parts[1]] == index {
			return namedTypes[name], nil
		}
	}
	return nil, nil
}

// A fortranKind is what selected_real_kind or selected_int_kind picks for up to so many decimal digits of
// precision and of range.
type fortranKind struct {
	precision, reach int
	real, complex    string
}

var (
	integerKinds = []fortranKind{
		{reach: 2, real: "INTEGER1"}, {reach: 4, real: "INTEGER2"}, {reach: 9, real: "INTEGER4"},
		{reach: 18, real: "INTEGER8"}, {reach: 38, real: "INTEGER16"},
	}
	realKinds = []fortranKind{
		{6, 37, "REAL4", "COMPLEX8"}, {15, 307, "REAL8", "COMPLEX16"},
		{18, 4931, "LONG_DOUBLE", "C_LONG_DOUBLE_COMPLEX"}, {33, 4931, "REAL16", "COMPLEX32"},
	}
)

func TypeCreateF90Integer(reach int) (*Datatype, error) {
	return fortranType(datatype.CombinerF90Integer, integerKinds, undefined, reach, reach)
}

func TypeCreateF90Real(precision, reach int) (*Datatype, error) {
	return fortranType(datatype.CombinerF90Real, realKinds, precision, reach, precision, reach)
}

func TypeCreateF90Complex(precision, reach int) (*Datatype, error) {
	return fortranType(datatype.CombinerF90Complex, realKinds, precision, reach, precision, reach)
}

// fortranTypes holds those made so far, by combiner, precision and range: one request has one handle.
var fortranTypes = struct {
	sync.Mutex
	made map[[3]int]*Datatype
}{made: map[[3]int]*Datatype{}}

// fortranType relies on MPI_UNDEFINED being negative, and so met by every kind.
func fortranType(combiner datatype.Combiner, kinds []fortranKind, precision, reach int, given ...int) (_ *Datatype, err error) {
	i := slices.IndexFunc(kinds, func(k fortranKind) bool { return precision <= k.precision && reach <= k.reach })
	if widest := kinds[len(kinds)-1]; i < 0 || precision == undefined && reach == undefined {
		return nil, fault.New(fault.Argument, "no Fortran kind suits %v; the widest has precision %d and range %d",
			given, widest.precision, widest.reach)
	}
	name := kinds[i].real
	if combiner == datatype.CombinerF90Complex {
		name = kinds[i].complex
	}
	key := [3]int{int(combiner), precision, reach}
	fortranTypes.Lock()
	defer fortranTypes.Unlock()
	if fortranTypes.made[key] == nil {
		fortranTypes.made[key], err = predefined(namedTypes[name].Labelled(combiner, given)).register()
	}
	return fortranTypes.made[key], err
}

var typeClasses = enum[string]{
	"MPI_TYPECLASS_INTEGER": "INTEGER", "MPI_TYPECLASS_REAL": "REAL", "MPI_TYPECLASS_COMPLEX": "COMPLEX",
	"MPIX_TYPECLASS_LOGICAL": "LOGICAL",
}

// sizedTypes has the datatypes of each class that have their size in their name.
var sizedTypes []sizedType

type sizedType struct {
	class, size int
	t           *Datatype
}

func defineTypeClasses() {
	const largest = 32
	for name, stem := range typeClasses {
		class, defined := constants[name]
		for size := 1; defined && size <= largest; size *= 2 {
			if t := namedTypes[stem+strconv.Itoa(size)]; t != nil {
				sizedTypes = append(sizedTypes, sizedType{class, size, t})
			}
		}
	}
}

func TypeMatchSize(class, size int) (*Datatype, error) {
	for i := range sizedTypes {
		if s := &sizedTypes[i]; s.size == size && s.class == class {
			return s.t, nil
		}
	}
	return nil, goruntime.NewError(func() error {
		if stem, ok := typeClasses.fromC(class); ok {
			return blame("size", fault.New(fault.Argument, "there is no MPI_%s%d", stem, size))
		}
		return blame("typeclass", fault.New(fault.Argument, "%d is none of the MPI_TYPECLASS_ constants", class))
	})
}
