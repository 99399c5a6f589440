// Command directcheck proves, from machine code, that functions never reach the Go runtime, so that C may call them
// directly. It takes an ELF file, or a package whose tests it then builds, for GOARCH.
//
//	go run ./internal/tools/directcheck -roots 'face\.Direct' build/capi/lib/libsluice-core.so
//	go run ./internal/tools/directcheck -roots 'shm\.\(\*Endpoint\)\.(Reserve|Publish)$' ./internal/transport/shm
//
// A function that is unused, or inlined everywhere, is not in the file. With -v it lists the roots that it found.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sluice-mpi/sluice/internal/tools/directcheck/callgraph"
)

func main() {
	roots := flag.String("roots", "", "a regular expression for the functions to start from")
	verbose := flag.Bool("v", false, "list each root, and the bytes of stack that it needs")
	flag.Parse()
	if *roots == "" || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: directcheck [-v] -roots REGEXP FILE|PACKAGE")
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *roots, *verbose); err != nil {
		fmt.Fprintln(os.Stderr, "directcheck:", err)
		os.Exit(1)
	}
}

func run(path, roots string, verbose bool) error {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		folder, err := os.MkdirTemp("", "directcheck")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		binary := filepath.Join(folder, "test")
		build := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-w", "-o", binary, path)
		build.Env = append(os.Environ(), "GOOS=linux")
		build.Stdout, build.Stderr = os.Stderr, os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
		path = binary
	}
	report, err := callgraph.Check(path, callgraph.Project(roots))
	if err != nil {
		return err
	}
	if verbose {
		for _, root := range report.Roots {
			fmt.Printf("%6d %s\n", root.Stack, root.Name)
		}
	}
	for _, offence := range report.Offences {
		fmt.Println(offence)
	}
	if len(report.Offences) > 0 {
		return errors.New("this code cannot run in a direct call; see package goruntime")
	}
	return nil
}
