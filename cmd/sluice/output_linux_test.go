package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func (r *running) expectBytes(want string) {
	r.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r.lines, got); string(got) != want {
		r.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestAProgressBarReachesAPipe(t *testing.T) {
	onEachKindOfHost(t, func(t *testing.T, hosts string) {
		var keyboard *os.File
		r := start(t, withKeyboard(&keyboard), hosts, "--tag-output", "sh", "-c",
			`[ $PMI_RANK != 0 ] || { printf ...; read a; printf '10%%\r'; read a; echo done; }`)
		for _, piece := range []string{"[0] ...", "10%\r", "done\n"} {
			r.expectBytes(piece)
			fmt.Fprintln(keyboard)
		}
		r.ends(0)
	})
}

func TestRanksSeeATerminalOnlyWhereTheLauncherHasOne(t *testing.T) {
	const script = `if [ -t 1 ]; then echo terminal; else echo pipe; fi`
	onEachKindOfHost(t, func(t *testing.T, hosts string) {
		t.Parallel()
		for want, adjust := range map[string]func(*running){"terminal": onTerminal, "pipe": nil} {
			r := startNow(t, adjust, hosts, "sh", "-c", script)
			r.expect(4, want)
			r.ends(0)
		}
	})
}

func TestBytesPassThroughARanksTerminalUnchanged(t *testing.T) {
	const text = "a\nb\r\n\t\x03\x04\x13\x7f\xff"
	r := start(t, func(r *running) {
		onTerminal(r)
		terminal := int(r.Stdout.(*os.File).Fd())
		modes, _ := unix.IoctlGetTermios(terminal, unix.TCGETS)
		modes.Oflag &^= unix.OPOST
		_ = unix.IoctlSetTermios(terminal, unix.TCSETS, modes)
	}, "-n", "1", "sh", "-c", `i=0; while [ $((i += 1)) -le 2000 ]; do printf %s "$0"; done; kill -KILL $$`, text)
	r.expectBytes(strings.Repeat(text, 2000))
	r.ends(137)
}
