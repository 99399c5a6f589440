package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/cmd/sluice/internal/page"
	"github.com/sluice-mpi/sluice/internal/diagnose/record"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/internal/launch"
)

func reportCommand() *cobra.Command {
	var html string
	command := &cobra.Command{
		Use:   "report FILE [--html PAGE]",
		Short: "Summarize a job's report, or draw it as a page",
		Long: `Report reads the JSON that "sluice run --report" or SLUICE_REPORT wrote, and prints
its advice and main figures. FILE may also name the page beside it.`,
		Example:               "  sluice report job.json\n  sluice report job.json --html job.html",
		DisableFlagsInUseLine: true,
		Args:                  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			r, err := readReport(names[0])
			if err != nil {
				return &launch.Failure{Status: launch.StatusUsage, Err: err}
			}
			if html == "" {
				_, err = io.WriteString(command.OutOrStdout(), r.Summary())
				return err
			}
			if record.DataPath(html) == html {
				return launch.Usagef("--html is %q; name a page, such as job.html", html)
			}
			drawn, err := page.Render(r)
			if err != nil {
				return err
			}
			return record.Replace(html, drawn)
		},
	}
	command.Flags().StringVar(&html, "html", "", "write the page with its charts to this `file`")
	return command
}

func readReport(name string) (*report.Report, error) {
	const most = 1 << 30
	file, err := os.Open(record.DataPath(name))
	if errors.Is(err, os.ErrNotExist) && record.DataPath(name) == name+".json" {
		file, err = os.Open(name)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s is larger than the %s that a report may be", file.Name(), report.Bytes(most))
	if info, err := file.Stat(); err == nil && info.Size() > most {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, most+1))
	if err != nil {
		return nil, err
	} else if len(data) > most {
		return nil, tooLarge
	}
	r, err := report.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return r, nil
}
