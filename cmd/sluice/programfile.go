package main

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/launch"
)

// A programFile is that of -configfile or --app. It is read after the options that stand beside it, before or after.
type programFile struct {
	name   string
	isApp  bool // it is Open MPI's
	unread bool
}

func (l *commandLine) nameProgramFile(name string, isApp bool) error {
	if l.programFile.name != "" {
		return launch.Usagef("a job has one file of programs, not both %q and %q", l.programFile.name, name)
	}
	l.programFile = programFile{name: name, isApp: isApp, unread: true}
	return nil
}

// readPrograms puts the file's programs in the place of a program.
func (l *commandLine) readPrograms() error {
	const longest = 16 << 20
	name := l.programFile.name
	if len(l.rest) > 0 && l.rest[0] != ":" {
		return launch.Usagef("the programs are in %s, so %.80q cannot follow; put it in that file", name, l.rest[0])
	}
	file, err := os.Open(name)
	if err != nil {
		return launch.Usagef("cannot read the file of programs: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, longest+1))
	switch {
	case err != nil:
		return launch.Usagef("cannot read the file of programs: %w", err)
	case len(text) > longest || bytes.ContainsRune(text, 0):
		return launch.Usagef("%s is not a file of programs, which is UTF-8 text of at most %d MiB", name, longest>>20)
	}
	words := programWords(string(text))
	if len(words) == 0 {
		return launch.Usagef("%s names no program", name)
	}
	if l.programFile.isApp {
		l.spreadOverFile()
	}
	l.programFile.unread, l.rest = false, append(words, l.rest...)
	return nil
}

// programWords returns a file's lines as one command line, with colons between them. Spaces separate words,
// with no quoting. As with Hydra, a line may end in its own colon, or in a backslash that continues it.
func programWords(text string) (words []string) {
	continued := true
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		fields := strings.Fields(strings.TrimPrefix(line, "\uFEFF"))
		if comment := slices.IndexFunc(fields, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			fields = fields[:comment]
		}
		if len(fields) == 0 {
			continue
		}
		if !continued {
			words = append(words, ":")
		}
		last := fields[len(fields)-1]
		if continued = last == `\`; continued || last == ":" {
			fields = fields[:len(fields)-1]
		}
		words = append(words, fields...)
	}
	return words
}
