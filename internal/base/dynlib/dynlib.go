// Package dynlib loads C libraries at run time, with or without cgo.
// Importing it makes a program dynamically linked, so only opt-in packages and the C library may.
package dynlib

import (
	"fmt"

	"github.com/ebitengine/purego"
)

// Functions maps the names of C functions to pointers to Go variables of the matching function types.
// See [purego.RegisterFunc] for how the types correspond.
type Functions map[string]any

// Load loads the library that the system's loader finds under name, and sets the variables in functions.
// They resolve as if the program had been linked with the library, so "free" is the one that it uses too.
// The library stays loaded.
func Load(name string, functions Functions) (err error) {
	// Global, because libraries that have plug-ins expect those to see their symbols.
	Shielded(func() { _, err = purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_GLOBAL) })
	if err != nil {
		return err
	}
	for symbol, variable := range functions {
		address, err := purego.Dlsym(purego.RTLD_DEFAULT, symbol)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		purego.RegisterFunc(variable, address)
	}
	return nil
}
