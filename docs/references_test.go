package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`) // a colon would make it a URL
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
	settingName = regexp.MustCompile(`\bSLUICE_[A-Z_]+`)
)

// anchors are those that GitHub gives to the headings.
func (p page) anchors() (anchors []string) {
	for _, m := range heading.FindAllStringSubmatch(p.prose, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	pages := readPages(t)
	for _, p := range pages {
		for _, m := range link.FindAllStringSubmatch(p.prose, -1) {
			path, anchor := p.path, m[2]
			if m[1] != "" {
				path = filepath.Join(filepath.Dir(p.path), m[1])
			}
			target, err := os.Stat(path)
			if err != nil {
				t.Errorf("%s: %v", p.path, err)
				continue
			}
			hasAnchor := func(other page) bool {
				file, err := os.Stat(other.path)
				return err == nil && os.SameFile(file, target) && slices.Contains(other.anchors(), anchor)
			}
			if anchor != "" && !slices.ContainsFunc(pages, hasAnchor) {
				t.Errorf("%s: %s has no heading #%s", p.path, path, anchor)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	pages := readPages(t)
	_, contents, _ := strings.Cut(pages[0].prose, "\n## Manual\n")
	for _, p := range pages[1:] {
		if !strings.Contains(contents, "(docs/"+p.path+")") {
			t.Errorf("the README's tables lack %s", p.path)
		}
	}
}

func TestSettingsExist(t *testing.T) {
	for _, p := range readPages(t) {
		for _, name := range settingName.FindAllString(p.text, -1) {
			if _, known := params.Lookup(name); !known && name != "SLUICE_NAME" {
				t.Errorf("%s: %s is not a setting", p.path, name)
			}
		}
	}
}
