package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch"
)

const textWidth = 100

func paramsCommand() *cobra.Command {
	var paramfile string
	command := &cobra.Command{
		Use:   "params [flags] [SLUICE_NAME=value...] [WORD...]",
		Short: "Explain the settings, and show their values",
		Long: `Params shows each setting: its value and where that came from, its unit, default
and range, what it trades, and when to change it.

With words, it shows the settings whose name or description has them all. The
name of another MPI library's setting gets Sluice's equivalent.`,
		Example:               "  sluice params eager\n  sluice params --paramfile halo.conf\n  sluice params btl_vader_eager_limit",
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			line, words := params.SplitLine(args)
			loaded, err := loadSettings(paramfile, line)
			if err != nil {
				return err
			}
			loaded.Warn(os.Stderr)
			return explain(command.OutOrStdout(), loaded, words)
		},
	}
	command.Flags().StringVar(&paramfile, "paramfile", "", "read settings from this `file`")
	return command
}

// loadSettings reads the settings for a command that starts no job.
func loadSettings(paramfile string, line []string) (*params.Loaded, error) {
	if paramfile != "" {
		line = append(line, "SLUICE_PARAMFILE="+paramfile)
	}
	loaded, err := params.Load(os.Environ(), line)
	if err != nil {
		return nil, &launch.Failure{Status: launch.StatusUsage, Err: err}
	}
	return loaded, nil
}

func explain(to io.Writer, loaded *params.Loaded, words []string) error {
	var entries []string
	for _, d := range params.Search(words) {
		entries = append(entries, describe(d, loaded))
	}
	if asked := strings.Join(words, "_"); params.IsPeers(asked) {
		entries = slices.Insert(entries, 0, params.PeerLine(asked, "")+"\n")
	} else if entries == nil {
		nearest, _ := params.Nearest(asked)
		return launch.Usagef("no setting has to do with %q; the nearest name is %s", strings.Join(words, " "), nearest)
	}
	_, err := io.WriteString(to, strings.Join(entries, "\n"))
	return err
}

func describe(d params.Declaration, loaded *params.Loaded) string {
	var text strings.Builder
	from := loaded.Origin(d.Name)
	for i, given := range slices.Backward(loaded.Given[d.Name]) {
		if i < len(loaded.Given[d.Name])-1 {
			from += fmt.Sprintf(", which overrides %s (%s)", given.Value, given.Origin)
		}
	}
	if d.Agreed {
		d.Allowed += "; the same on all ranks"
	}
	fmt.Fprintf(&text, "%s=%s\n", d.Name, d.Spell(&loaded.Settings))
	for _, row := range [][2]string{
		{"meaning", d.Help},
		{"from", from},
		{"default", cmp.Or(d.Default, "empty")},
		{"unit", map[params.Type]string{params.Size: "bytes", params.Duration: "time"}[d.Type]},
		{"allowed", d.Allowed},
		{"trades", d.Trades},
		{"when", d.When},
	} {
		writeWrapped(&text, fmt.Sprintf("  %-8s", row[0]), cmp.Or(row[1], "none"))
	}
	return text.String()
}

// writeWrapped writes a label, and beside it a paragraph.
func writeWrapped(to *strings.Builder, label, paragraph string) {
	line := label
	for word := range strings.FieldsSeq(paragraph) {
		if len(line) > len(label) && len(line)+len(word) >= textWidth {
			to.WriteString(line + "\n")
			line = strings.Repeat(" ", len(label))
		}
		line += " " + word
	}
	to.WriteString(line + "\n")
}
