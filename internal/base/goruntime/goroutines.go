package goruntime

import (
	"runtime"
	"strings"
)

// A Goroutine is what the runtime's dump says of one.
type Goroutine struct {
	ID, Parent string
	State      string   // starts with the reason for waiting, such as "chan send"
	Functions  []string // innermost first, without those that merely start or park it
	Creator    string   // the function with the go statement
}

// CurrentID returns the ID of the calling goroutine.
func CurrentID() string {
	var header [64]byte
	return parseGoroutine(string(header[:runtime.Stack(header[:], false)])).ID
}

// Goroutines returns all of them. It stops the world for a moment.
func Goroutines() (all []Goroutine) {
	dump := make([]byte, 16<<10+runtime.NumGoroutine()<<10)
	for {
		if n := runtime.Stack(dump, true); n < len(dump) {
			dump = dump[:n]
			break
		}
		dump = make([]byte, 4*len(dump))
	}
	for text := range strings.SplitSeq(string(dump), "\n\n") {
		all = append(all, parseGoroutine(text))
	}
	return all
}

func parseGoroutine(text string) (g Goroutine) {
	header, frames, _ := strings.Cut(text, "\n")
	g.ID, _, _ = strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
	_, g.State, _ = strings.Cut(header, "[")
	for line := range strings.Lines(frames) {
		if creator, ok := strings.CutPrefix(line, "created by "); ok {
			g.Creator, g.Parent, _ = strings.Cut(strings.TrimSpace(creator), " in goroutine ")
			break
		}
		if end := strings.LastIndexByte(line, '('); end > 0 && line[0] != '\t' && !strings.HasPrefix(line, "runtime.") && !strings.HasPrefix(line, "sync.(*WaitGroup).Go.") {
			g.Functions = append(g.Functions, line[:end])
		}
	}
	return g
}
