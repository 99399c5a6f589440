//go:build endurance && linux && ofi

package endurance

import _ "github.com/sluice-mpi/sluice/mpi/ofi"

// It runs on the provider that FI_PROVIDER names.
func init() { layouts = append(layouts, layout{"ofi", []string{"SLUICE_TRANSPORTS=ofi"}}) }
