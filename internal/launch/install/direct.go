package install

import (
	"debug/elf"
	"path/filepath"
	"slices"
)

// CallsDirectly reports whether the tree's C library was built to call Go without cgo.
func (t Tree) CallsDirectly() bool {
	library, err := elf.Open(filepath.Join(t.lib(), "libmpi.so.12"))
	if err != nil {
		return false
	}
	defer library.Close()
	symbols, _ := library.DynamicSymbols()
	return slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "sluice_makes_direct_calls" })
}
