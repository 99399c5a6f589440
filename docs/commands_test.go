package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var launchers = []string{"mpiexec", "mpirun", "mpirun_rsh"}

var (
	commentOrPipe = regexp.MustCompile(` [#|>].*`)
	pathInClone   = regexp.MustCompile(`^(\./(bench|capi|cmd|docs|examples|install|internal|mpi)\b|\.ci/)`)
	commandInText = regexp.MustCompile("`sluice ([a-z]+)([^`]*)`")
	longFlag      = regexp.MustCompile(`--[a-z-]+`)
)

// checkCommands checks, without starting a job, the commands of the blocks that did not run, and those in the prose.
func (u user) checkCommands(t *testing.T, p page, folder string) {
	for _, b := range p.blocks {
		if !b.ci && b.skip == "" {
			continue
		}
		for _, s := range b.steps() {
			words := strings.Fields(strings.ReplaceAll(commentOrPipe.ReplaceAllString(s.command, ""), "'", ""))
			for _, path := range pathsNamed(words) {
				if found, _ := filepath.Glob(filepath.Join(u.clone, path)); found == nil {
					t.Errorf("%s: %s: %v", b.place, path, os.ErrNotExist)
				}
			}
			if argv := harmless(words); argv != nil {
				if output, err := u.try(t, folder, argv...); err != nil {
					t.Errorf("%s: %s: %v\n%s", b.place, strings.Join(argv, " "), err, output)
				}
			}
		}
	}
	for _, m := range commandInText.FindAllStringSubmatch(p.prose, -1) {
		help := strings.Fields(u.run(t, folder, "sluice", m[1], "--help"))
		for _, flag := range longFlag.FindAllString(m[2], -1) {
			if !slices.Contains(help, flag) {
				t.Errorf("%s: sluice %s has no %s", p.path, m[1], flag)
			}
		}
	}
}

// pathsNamed returns patterns for the packages, scripts and parts of CI that a command names.
func pathsNamed(words []string) (patterns []string) {
	for i, word := range words {
		if pathInClone.MatchString(word) {
			patterns = append(patterns, strings.TrimSuffix(word, "..."))
		} else if i > 0 && words[0] == ".ci/run" {
			patterns = append(patterns, ".ci/parts/??-"+word+".sh")
		}
	}
	return patterns
}

// harmless finds a command of Sluice's, also behind srun or sbatch, and makes it read its arguments and start nothing.
func harmless(words []string) []string {
	i := slices.IndexFunc(words, func(word string) bool {
		return word == "sluice" || slices.Contains(launchers, filepath.Base(word))
	})
	if i < 0 {
		return nil
	}
	argv := slices.Concat([]string{filepath.Base(words[i])}, words[i+1:])
	switch {
	case argv[0] != "sluice":
		return slices.Insert(argv, 1, "--dry-run")
	case len(argv) == 1:
		return argv
	case slices.Contains([]string{"run", "tune", "bench"}, argv[1]) && !slices.Contains(argv, "--as-rank"):
		return slices.Insert(argv, 2, "--dry-run")
	}
	return slices.Insert(argv, 2, "--help")
}
