package face

import (
	"strconv"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// alignmentOf returns the alignment that hints ask of memory, which is at least a cache line.
func alignmentOf(hints *Info) (int, error) {
	const line = 64
	text, ok := hints.hint("mpi_minimum_memory_alignment")
	if !ok {
		return line, nil
	}
	asked, err := strconv.Atoi(text)
	if err != nil || asked < 0 || asked&(asked-1) != 0 {
		return 0, fail("MPI_ERR_INFO_VALUE", "mpi_minimum_memory_alignment is %q, and must be a power of two", text)
	}
	return max(line, asked), nil
}

func AllocMem(size int, hints *Info) (Address, error) {
	if size < 0 {
		return 0, blame("size", fault.New(fault.Argument, "it is %d, and must not be negative", size))
	}
	alignment, err := alignmentOf(hints)
	if err != nil {
		return 0, err
	}
	words, failed := invoke(shared.allocate, 1<<0, Words{0, alignment, max(size, 1)})
	if failed != 0 {
		return 0, fail("MPI_ERR_NO_MEM", "%d bytes cannot be allocated", size)
	}
	return Address(words[0]), nil
}
