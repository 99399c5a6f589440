// Package docs tests the README and the manual by reading them: internals/testing.md says how their blocks are marked.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type page struct {
	path   string
	prose  string // all that is outside the blocks
	text   string
	blocks []block
}

// name tells pages apart, and can name a test or a folder.
func (p page) name() string { return strings.ReplaceAll(strings.TrimPrefix(p.path, "../"), "/", "-") }

type block struct {
	place    string // page:line
	language string
	file     string // where the page tells the reader to save it
	ci       bool
	skip     string // why it cannot run
	body     string
}

func (b block) isShell() bool { return b.language == "sh" || b.language == "console" }

var (
	openingFence = regexp.MustCompile("^```" + `(?:(text|output|go)|(text|go|c|fortran) file=(\S+)|(sh|console)(?:( ci)| skip="(.+)")?)\n`)
	indentedCode = regexp.MustCompile(`\n\n(    |\t).*`)
)

// parse refuses any block whose treatment is not stated, so that none escapes the tests.
func parse(path, text string) (page, error) {
	p := page{path: path, text: text}
	var open *block
	number := 0
	for line := range strings.Lines(text) {
		number++
		place := fmt.Sprintf("%s:%d", p.name(), number)
		switch {
		case open != nil && line == "```\n":
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.body += line
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			m := openingFence.FindStringSubmatch(line)
			if m == nil {
				return p, fmt.Errorf("%s: %q is not a fence that internals/testing.md lists", place, line)
			}
			open = &block{place: place, language: m[1] + m[2] + m[4], file: m[3], ci: m[5] != "", skip: m[6]}
		default:
			p.prose += line
		}
	}
	if open != nil {
		return p, fmt.Errorf("%s: the block has no end", open.place)
	}
	if code := indentedCode.FindString(p.prose); code != "" {
		return p, fmt.Errorf("%s: fence %q, as internals/testing.md says", path, strings.TrimSpace(code))
	}
	return p, nil
}

// readPages returns the README, and then the other pages.
func readPages(t *testing.T) (pages []page) {
	paths, err := filepath.Glob("*.md")
	check(t, err)
	internals, err := filepath.Glob("internals/*.md")
	check(t, err)
	for _, path := range slices.Concat([]string{"../README.md"}, paths, internals) {
		text, err := os.ReadFile(path)
		check(t, err)
		p, err := parse(path, string(text))
		check(t, err)
		pages = append(pages, p)
	}
	return pages
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUnmarkedBlocksAreRefused(t *testing.T) {
	for _, text := range []string{
		"```\nls\n```\n", "```bash\nls\n```\n", "```sh skip\nls\n```\n", "```c\nint i;\n```\n", "```sh\nls\n", "Run:\n\n    ls\n",
	} {
		if _, err := parse("page.md", text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
