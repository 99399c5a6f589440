package main

import (
	"slices"
	"strings"
	"testing"
)

var sameProgramFiles = []string{
	"-n 1 a x\n-n 2 b\n",
	"\uFEFF-n 1 a x\r\n\r\n-n 2 b",
	"-n 1 a x\r-n 2 b\r",
	"# two\n\t-n 1  a x # first\n\n-n\u00a02 b :\n",
	"-n 1 \\\n# still the first\n a x :\n-n 2 b \\\n",
}

func TestFilesOfProgramsAreReadAsPeopleSaveThem(t *testing.T) {
	for _, text := range sameProgramFiles {
		if got := strings.Join(programWords(text), " "); got != "-n 1 a x : -n 2 b" {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func FuzzProgramFile(f *testing.F) {
	for _, text := range sameProgramFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		words := programWords(text)
		if windows := programWords(strings.ReplaceAll(text, "\n", " \r\n\r\n")); !slices.Equal(windows, words) {
			t.Fatalf("%q with other line ends is %q", words, windows)
		}
		if slices.ContainsFunc(words, func(word string) bool { return len(strings.Fields(word)) != 1 || word[0] == '#' }) {
			t.Fatalf("got %q", words)
		}
	})
}
