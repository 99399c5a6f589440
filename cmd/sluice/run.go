package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] [NAME=value...] PROGRAM [ARGUMENT...] [: [flags] PROGRAM [ARGUMENT...]]...",
		Short: "Run a program as an MPI job",
		Long: `Run starts the ranks of a job, and waits for them. They run on this host, on the
hosts that you name, or on those of a Slurm, PBS, LSF or Grid Engine allocation.

PROGRAM is an executable, or a Go package folder or file, which is built first.
Everything after it is the program's, up to a lone ":", which starts another
program of the same job. Standard input goes to rank 0, and the status of the
first rank that fails is the job's.

The spellings of Open MPI's mpirun, Hydra and mpirun_rsh work too, such as -np.`,
		Example: `  sluice run -n 4 ./examples/heat
  sluice run -n 8 --tag-output --timeout 10m ./solver input.dat
  sluice run --hostfile hosts --map-by socket --cpus-per-rank 4 ./solver
  sluice run --host a:1,b:8 -n 1 ./manager : -n 8 ./worker`,
		DisableFlagsInUseLine: true,
		DisableFlagParsing:    true, // pflag has no long names with one dash, and no colons
	}
	line := addJobFlags(command)
	line.command = runName
	command.RunE = func(_ *cobra.Command, args []string) error { return line.execute(args, command.Help) }
	return command
}

// addJobFlags gives a command the flags of run. Once they are parsed, addApp names the program.
func addJobFlags(command *cobra.Command) *commandLine {
	line := &commandLine{command: "sluice " + command.Name()}
	command.ValidArgsFunction = completeSettings
	for _, o := range options {
		names, short := strings.Fields(o.names), ""
		if len(names) > 1 && len(names[1]) == 1 {
			short = names[1]
		}
		if names[0] == "ranks-per-node" {
			short = "N" // Open MPI's, which means the same for one program
		}
		apply := func(value string) error { return o.apply(line, value) }
		if o.value == "" {
			command.Flags().BoolFuncP(names[0], short, o.help, apply)
			continue
		}
		command.Flags().VarP(flagValue{o.value, apply}, names[0], short, o.help)
	}
	return line
}

// A flagValue is an option's value as pflag wants it. Its type is the word that stands for it in the help.
type flagValue struct {
	name  string
	apply func(string) error
}

func (v flagValue) Set(text string) error { return v.apply(text) }
func (v flagValue) String() string        { return "" }
func (v flagValue) Type() string          { return v.name }

func needsProgram(_ *cobra.Command, argv []string) error {
	if len(argv) == 0 {
		return errors.New("no program was named")
	}
	return nil
}
