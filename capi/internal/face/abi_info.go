package face

import (
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

func AbiGetInfo() (*Info, error) {
	return newInfo("mpi_aint_size", "8", "mpi_count_size", "8", "mpi_offset_size", "8")
}

// fortran is what a Fortran binding that sits on the standard ABI has said about its compiler.
var fortran struct {
	sync.Mutex
	details  *Info
	booleans map[int][2]string // true and false, by size
}

func AbiGetFortranInfo() (*Info, error) {
	fortran.Lock()
	defer fortran.Unlock()
	if fortran.details == nil {
		return nil, nil
	}
	return InfoDup(fortran.details)
}

// AbiSetFortranInfo refuses a compiler whose default kinds differ from those of the predefined datatypes.
func AbiSetFortranInfo(details *Info) error {
	for key, size := range map[string]string{
		"mpi_logical_size": "4", "mpi_integer_size": "4", "mpi_real_size": "4", "mpi_double_precision_size": "8",
	} {
		if given, ok := details.Get(key); ok && given != size {
			return fail("MPI_ERR_ABI", "%s is %s, and can only be %s", key, given, size)
		}
	}
	fortran.Lock()
	defer fortran.Unlock()
	if fortran.details != nil {
		return fail("MPI_ERR_ABI", "they can be set only once")
	}
	fortran.details = &Info{}
	fortran.details.Merge(&details.Hints)
	return nil
}

func checkBooleans(size int, yes, no Address) error {
	if size < 1 || size > 16 {
		return blame("logical_size", fault.New(fault.Argument, "it is %d, and must be from 1 to 16", size))
	}
	if yes == 0 || no == 0 {
		return ErrNullArgument
	}
	return nil
}

func AbiGetFortranBooleans(size int, yes, no Address) (bool, error) {
	if err := checkBooleans(size, yes, no); err != nil {
		return false, err
	}
	fortran.Lock()
	defer fortran.Unlock()
	values, ok := fortran.booleans[size]
	copy(yes.bytes(size), values[0])
	copy(no.bytes(size), values[1])
	return ok, nil
}

func AbiSetFortranBooleans(size int, yes, no Address) error {
	if err := checkBooleans(size, yes, no); err != nil {
		return err
	}
	fortran.Lock()
	defer fortran.Unlock()
	if _, ok := fortran.booleans[size]; ok {
		return fail("MPI_ERR_ABI", "they can be set only once")
	}
	if fortran.booleans == nil {
		fortran.booleans = map[int][2]string{}
	}
	fortran.booleans[size] = [2]string{string(yes.bytes(size)), string(no.bytes(size))}
	return nil
}
