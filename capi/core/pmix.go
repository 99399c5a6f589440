//go:build sluicecore

package main

import _ "github.com/sluice-mpi/sluice/internal/launch/boot/pmix" // a C program is dynamically linked anyway
