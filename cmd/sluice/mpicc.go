package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/sluice-mpi/sluice/internal/launch"
	"github.com/sluice-mpi/sluice/internal/launch/install"
)

// compile is mpicc, mpicxx and mpifort.
func compile(language install.Language, args []string) error {
	tree, err := install.Find()
	if err != nil {
		return err
	}
	words, show, err := tree.Wrap(language, args)
	if err != nil {
		return err
	}
	if show {
		_, err := fmt.Println(install.Quote(words))
		return err
	}
	compiler, err := exec.LookPath(words[0])
	if err == nil {
		err = syscall.Exec(compiler, words, os.Environ())
	}
	return &launch.Failure{
		Status: launch.StatusNotFound,
		Err:    fmt.Errorf("cannot run the compiler: %w; %s names another", err, language.Variable()),
	}
}
