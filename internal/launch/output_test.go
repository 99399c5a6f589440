package launch

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestLinesStayWholeHoweverTheyAreCut(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		var merged bytes.Buffer
		to := newSink(&merged, nil, nil)
		var streams []*source
		var unwritten, want []string
		for rank := range 3 {
			streams = append(streams, &source{sink: to, tag: fmt.Sprintf("[%d] ", rank)})
			text := ""
			for i, length := range rapid.SliceOfN(rapid.IntRange(0, 3*heldInMemory), 0, 4).Draw(t, "lengths") {
				line := strings.Repeat(string(rune('a'+i)), length) + "\n"
				text, want = text+line, append(want, streams[rank].tag+line)
			}
			unwritten = append(unwritten, text)
		}
		for rank := 0; strings.Join(unwritten, "") != ""; rank = (rank + 1) % len(streams) {
			n := min(len(unwritten[rank]), rapid.IntRange(100, 2*heldInMemory).Draw(t, "piece"))
			streams[rank].write([]byte(unwritten[rank][:n]))
			unwritten[rank] = unwritten[rank][n:]
			if len(streams[rank].held) > heldInMemory {
				t.Fatalf("%d bytes are held in memory", len(streams[rank].held))
			}
		}
		got := slices.Collect(strings.Lines(merged.String()))
		slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(a[:3], b[:3]) })
		if !slices.Equal(got, want) {
			t.Fatalf("got %d lines that differ from the %d written", len(got), len(want))
		}
	})
}

func TestALineThatCannotBeHeldIsCutAndNotLost(t *testing.T) {
	t.Setenv("TMPDIR", "/dev/null/none")
	var merged bytes.Buffer
	to := newSink(&merged, nil, nil)
	a, b := &source{sink: to, tag: "a:"}, &source{sink: to, tag: "b:"}
	long := strings.Repeat("x", heldInMemory+1)
	a.write([]byte(long))
	flood := strings.Repeat("y", longestQueue) + "\n" // too much to wait for the end of that line
	b.write([]byte(flood))
	a.write([]byte("end"))
	a.close()
	if want := "a:" + long + "\nb:" + flood + "a:end\n"; merged.String() != want {
		t.Fatalf("got %q", strings.NewReplacer(long, "LONG", flood, "FLOOD").Replace(merged.String()))
	}
}

// In each script, "a:text" is a write of rank a, and a duration is a pause.
func TestUnfinishedLinesShowWithoutMixing(t *testing.T) {
	full := strings.Repeat("x", bufferSize)
	for name, c := range map[string]struct{ script, want string }{
		"dots show as they come":            {"a:.|1s|a:.|1ms", "[a] .."},
		"a short pause shows nothing":       {"a:x|100ms|b:y\n|a:z\n", "[b] y\n[a] xz\n"},
		"lines that pause together":         {"a:x|1ms|b:y|1m|b:2\n|400ms|a:1\n", "[a] x1\n[b] y2\n"},
		"a slow line stays whole":           {"a:x|1s|b:y\n|5s|a:z\n", "[a] xz\n[b] y\n"},
		"so do lines that grow together":    {"a:1|1ms|b:1|3s|b:2|a:2|3s|b:3|a:3|1s|b:\n|a:\n", "[a] 123\n[b] 123\n"},
		"a long line waits too":             {"a:x|1s|b:" + full + "y|b:\n|a:z\n", "[a] xz\n[b] " + full + "y\n"},
		"no line waits for ever":            {"a:x|1s|b:y\n|11s|a:z\n", "[a] x\n[b] y\n[a] z\n"},
		"dots are waited for only a moment": {"a:.|1s|b:y\n|1s|a:.\n", "[a] .\n[b] y\n[a] .\n"},
		"a cut leaves no empty line":        {"a:x|1s|b:y\n|11s|a:\n", "[a] x\n[b] y\n"},
		"nothing waits for a bar":           {"a:1%\r|1s|b:y\n", "[a] 1%\r\n[b] y\n"},
		"a bar does not wait for ever":      {"a:x|1s|b:1%\r|11s", "[a] x\n[b] 1%\r"},
		"nor do dots":                       {"a:x|1s|b:.|2s|b:.|11s", "[a] x\n[b] .."},
		"a line shows when its turn comes":  {"a:x|1s|b:y|1s|a:\n|1s", "[a] x\n[b] y"},
		"a full buffer is not a flush":      {"a:" + full + "|1m|b:y\n|a:\n", "[b] y\n[a] " + full + "\n"},
		"an agent's line keeps its tag":     {"h:[7] x|1s|b:y\n|11s|h:z\n[8] w\n", "[7] x\n[b] y\n[7] z\n[8] w\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var merged bytes.Buffer
				to := newSink(&merged, nil, nil)
				streams := map[string]*source{"a": {tag: "[a] "}, "b": {tag: "[b] "}, "h": {hasTags: true}}
				for _, s := range streams {
					s.sink, s.delay = to, progressDelay
					defer s.close()
				}
				for step := range strings.SplitSeq(c.script, "|") {
					if pause, err := time.ParseDuration(step); err == nil {
						time.Sleep(pause)
						synctest.Wait()
					} else {
						_, _ = streams[step[:1]].Write([]byte(step[2:]))
					}
				}
				if got := merged.String(); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}
