package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// completeSettings offers the names of settings once a word begins like one, and otherwise files.
func completeSettings(_ *cobra.Command, _ []string, word string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, d := range params.Declarations() {
		if strings.HasPrefix(word, "SL") && strings.HasPrefix(d.Name, word) {
			names = append(names, d.Name+"=")
		}
	}
	if names == nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return names, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}
