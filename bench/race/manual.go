package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The manual shows the figures in blocks, each from a line <!-- race: NAME --> to a line <!-- end -->.
type manual struct{ folder, performance, readme string }

const machineBlock = "machine"

func manualIn(folder string) manual {
	return manual{folder, filepath.Join(folder, "performance.md"), filepath.Join(folder, "..", "README.md")}
}

// check finds a missing block before any time is spent on measuring.
func (m manual) check() error {
	has := func(path, block string) error {
		_, _, err := around(path, block)
		return err
	}
	err := errors.Join(has(m.performance, machineBlock), has(m.readme, machineBlock))
	for _, p := range parts {
		if err == nil {
			err = has(m.performance, p.name)
		}
		if err == nil && p.headline != nil {
			err = has(m.readme, p.name)
		}
	}
	return err
}

// record writes a part's tables, draws its charts, and says on which machine that was.
func (m manual) record(p part, outcomes []outcome, machine string) error {
	failures := []error{
		fill(m.performance, p.name, p.table(outcomes)), fill(m.performance, machineBlock, machine), fill(m.readme, machineBlock, machine),
	}
	if p.headline != nil {
		failures = append(failures, fill(m.readme, p.name, p.headline(outcomes)))
	}
	for _, o := range outcomes {
		if o.chart.file != "" {
			failures = append(failures, o.draw(o.chart, filepath.Join(m.folder, o.chart.file)))
		}
	}
	return errors.Join(failures...)
}

func fill(path, block, text string) error {
	before, after, err := around(path, block)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(before+"\n"+text+"\n"+after), 0o666)
}

// around returns a page up to a block's contents, and from their end.
func around(path, block string) (before, after string, err error) {
	const anyOpening, closing = "<!-- race: ", "<!-- end -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	opening := anyOpening + block + " -->\n"
	before, rest, _ := strings.Cut(string(page), opening)
	contents, after, closed := strings.Cut(rest, closing)
	if !closed || strings.Contains(contents, anyOpening) {
		return "", "", fmt.Errorf("%s has no block from %q to %q", path, opening, closing)
	}
	return before + opening, closing + after, nil
}
