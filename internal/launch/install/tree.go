// Package install knows the tree that "make install" lays out: how to compile against it, and how to
// make a program load its libraries.
package install

import (
	"errors"
	"os"
	"path/filepath"
)

// ErrAbsent means that the command was installed alone, as by "go install".
var ErrAbsent = errors.New(`this command is installed without the C library; "make install PREFIX=DIR" installs both`)

// A Tree is the prefix of an installation.
type Tree string

// Find returns the tree that holds this executable, wherever it has been moved.
func Find() (Tree, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	tree := Tree(filepath.Dir(filepath.Dir(self)))
	if _, err := os.Stat(tree.auditor()); err != nil {
		return "", ErrAbsent
	}
	return tree, nil
}

func (t Tree) include() string { return filepath.Join(string(t), "include") }
func (t Tree) lib() string     { return filepath.Join(string(t), "lib") }

// standIns is a folder with a link to the right library under each name that Sluice takes over.
func (t Tree) standIns() string { return filepath.Join(t.lib(), "sluice") }
func (t Tree) auditor() string  { return filepath.Join(t.standIns(), "audit.so") }
