package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch"
)

func execCommand() *cobra.Command {
	var paramfile string
	command := &cobra.Command{
		Use:   "exec [flags] [NAME=value...] PROGRAM [ARGUMENT...]",
		Short: "Become a program, and make it load Sluice's C library",
		Long: `Exec replaces itself with a program that was built for another MPI library, and
makes it load Sluice's. Use it under another launcher, or alone for one rank.`,
		Example:               "  srun --mpi=pmi2 -n 64 sluice exec --paramfile halo.conf ./solver input.dat",
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     completeSettings,
		Args: func(command *cobra.Command, args []string) error {
			_, argv := params.SplitLine(args)
			return needsProgram(command, argv)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			line, argv := params.SplitLine(args)
			if _, err := adoptSettings(paramfile, line); err != nil {
				return err
			}
			return launch.Exec(argv)
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().StringVar(&paramfile, "paramfile", "", "read settings from this `file`")
	return command
}

// adoptSettings puts a command line's settings in the environment of this process, which is a rank of another launcher.
func adoptSettings(paramfile string, line []string) (params.Settings, error) {
	loaded, err := loadSettings(paramfile, line)
	if err != nil {
		return params.Settings{}, err
	}
	if cmp.Or(os.Getenv("PMI_RANK"), os.Getenv("PMIX_RANK"), os.Getenv("SLURM_PROCID"), "0") == "0" {
		loaded.Warn(os.Stderr)
	}
	for _, entry := range slices.Concat(loaded.Exported, line, loaded.Handover()) {
		name, value, _ := strings.Cut(entry, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	return loaded.Settings, err
}
