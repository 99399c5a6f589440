//go:build ofi

package conformance_test

import (
	"cmp"
	"os"
	"slices"

	"github.com/sluice-mpi/sluice/internal/testing/conformance"
	_ "github.com/sluice-mpi/sluice/mpi/ofi"
)

// With this tag the suite runs over libfabric instead, on the provider that FI_PROVIDER names.
func init() {
	variants := conformance.Variants()
	on := func(transports string, settings ...string) conformance.Variant {
		return conformance.Variant{Settings: append(slices.Clip(settings),
			"SLUICE_TRANSPORTS="+transports, "SLUICE_INTERFACES="+cmp.Or(os.Getenv("SLUICE_INTERFACES"), "127.0.0.1"),
			"SLUICE_HOST_TIMEOUT="+cmp.Or(os.Getenv("SLUICE_HOST_TIMEOUT"), "20s"))}
	}
	// Its small chunks have most long messages pulled, in several pieces.
	harshest := slices.Concat(variants[len(variants)-1].Settings, []string{"SLUICE_COPY=auto", "SLUICE_WINDOW=8KiB"})
	replacements = []environment{
		{name: "ofi", host: "launched", defaults: true, variant: on("ofi")},
		{name: "ofi, harshest", host: "launched", variant: on("ofi", harshest...)},
		{name: "ofi, two hosts", host: "spread", variant: on("shm,ofi", "SLUICE_COPY=attach", "SLUICE_EAGER_LIMIT=0", "SLUICE_SPIN=0")},
	}
}
