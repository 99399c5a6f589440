package main

import (
	"strings"
	"time"
)

// A transcript collects the whole lines of a job's output, and notes when each arrived.
type transcript struct {
	lines   []line
	partial string
}

type line struct {
	text    string
	arrived time.Time
}

func (t *transcript) Write(data []byte) (int, error) {
	t.add(string(data), time.Now())
	return len(data), nil
}

func (t *transcript) add(data string, now time.Time) {
	texts := strings.Split(t.partial+data, "\n")
	for _, text := range texts[:len(texts)-1] {
		t.lines = append(t.lines, line{text, now})
	}
	t.partial = texts[len(texts)-1]
}

func (t *transcript) String() string {
	var all strings.Builder
	for _, l := range t.lines {
		all.WriteString(l.text + "\n")
	}
	return all.String() + t.partial
}
