package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/diagnose/status"
	"github.com/sluice-mpi/sluice/internal/launch"
)

func statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [PID]",
		Short: "Show what each rank of a running job waits for",
		Long: `Status asks your jobs that have a rank, or their "sluice run", on this host.
With PID it asks only the job that this process started, as "sluice run" or a script.`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, words []string) (err error) {
			pid := 0
			if len(words) > 0 {
				if pid, err = strconv.Atoi(words[0]); err != nil || pid < 1 {
					return launch.Usagef("%q is not the number of a process", words[0])
				}
			}
			jobs, silent, err := status.Jobs(pid)
			var texts []string
			for _, job := range jobs {
				texts = append(texts, job.Text)
			}
			_, failed := io.WriteString(command.OutOrStdout(), strings.Join(texts, "\n"))
			switch {
			case err != nil || failed != nil:
				return errors.Join(err, failed)
			case len(silent) > 0:
				return fmt.Errorf("the job of process %d did not answer in time; it may be stopped, or its host overloaded", silent[0])
			case len(jobs) == 0 && pid != 0:
				return fmt.Errorf("process %d has no job of yours between Init and Finalize", pid)
			case len(jobs) == 0:
				return errors.New("no job of yours is between Init and Finalize on this host")
			}
			return nil
		},
	}
}
