//go:build !static

package main

import _ "github.com/sluice-mpi/sluice/mpi/pmix"
