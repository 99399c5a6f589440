package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// longGrace outlasts a test's patience, so a job that waits it out fails the test.
const longGrace = "SLUICE_GRACE_PERIOD=3600s"

// onEachKindOfHost runs a test on this host and through agents. Its subtests are parallel.
func onEachKindOfHost(t *testing.T, test func(t *testing.T, hosts string)) {
	t.Parallel()
	for _, hosts := range []string{"--host=localhost:4", "--host=a:2,b:2"} {
		t.Run(hosts, func(t *testing.T) { test(t, hosts) })
	}
}

// insist repeats a signal until the launcher has gone, since one that follows another closely does not count.
func (r *running) insist(number syscall.Signal) {
	go func() {
		for r.Process.Signal(number) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
}

// withKeyboard returns an adjustment that lets the test write to rank 0, and puts standard error among the lines.
func withKeyboard(keyboard **os.File) func(*running) {
	return func(r *running) {
		r.Stdin, *keyboard = pipe(r.t)
		r.Stderr = r.Stdout
	}
}

// Rank 0 saves last. By then the others have exited without Finalize, aborted or died, and so has the script around it.
// Its Finalize must return all the same, since a program may close its files only then.
func TestACheckpointOutlastsTheOtherRanksAndItsScript(t *testing.T) {
	onEachKindOfHost(t, func(t *testing.T, hosts string) {
		var keyboard *os.File
		r := start(t, withKeyboard(&keyboard), hosts, longGrace, "sh", "-c",
			`rank 0:trap 1:trap 2:trap init barrier say=ready await 1:abort=3 2:exit=0 read finalize say=saved; exit`)
		r.expect(4, "ready")
		r.kill(r.Process.Pid, unix.SIGTERM)
		r.kill(-r.Process.Pid, unix.SIGTERM) // as timeout(1) does
		r.expect(1, "sluice: waiting up to 1h0m0s for the ranks to finish after SIGTERM; another signal ends them now")
		fmt.Fprintln(keyboard)
		r.expect(1, "saved")
		r.expect(1, "sluice: the job was ended by SIGTERM")
		r.ends(143)
	})
}

func TestASignalToEveryProcessCountsOnce(t *testing.T) {
	onEachKindOfHost(t, func(t *testing.T, hosts string) {
		r := start(t, nil, hosts, longGrace, "sh", "-c", `echo $$; rank trap init barrier say=ready await barrier finalize say=saved; exit`)
		var scripts []int
		for len(scripts) < 4 {
			scripts = append(scripts, r.number())
		}
		r.expect(4, "ready")
		var others []int
		for _, script := range scripts {
			supervisor := parentOf(t, script)
			others = append(others, supervisor, parentOf(t, supervisor))
		}
		slices.Sort(others)
		for _, pid := range slices.Concat(scripts, slices.Compact(others)) {
			_ = unix.Kill(pid, unix.SIGTERM) // the launcher may have passed it on already
		}
		r.expect(4, "saved")
		r.ends(143)
	})
}

// The trap works once, and outlasts the time in which the launcher would pass the signal on.
func TestASignalToEveryProcessIsNotPassedOn(t *testing.T) {
	onEachKindOfHost(t, func(t *testing.T, hosts string) {
		r := start(t, nil, hosts, longGrace, "sh", "-c", `trap 'trap - TERM; sleep 0.6; echo saved; exit' TERM; echo ready; read line <&$PMI_FD`)
		r.expect(4, "ready")
		all := []int{r.Process.Pid}
		for i := 0; i < len(all); i++ {
			lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", all[i]))
			for _, list := range lists {
				text, _ := os.ReadFile(list) // a thread may have gone
				for word := range strings.FieldsSeq(string(text)) {
					pid, _ := strconv.Atoi(word)
					all = append(all, pid)
				}
			}
		}
		for _, pid := range slices.Backward(all) {
			if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) != "ssh\n" { // the stand-in cannot ignore it
				_ = unix.Kill(pid, unix.SIGTERM)
			}
		}
		r.expect(4, "saved")
		r.ends(143)
	})
}

func TestTheTimeoutLeavesTimeForACheckpoint(t *testing.T) {
	onEachKindOfHost(t, func(t *testing.T, hosts string) {
		t.Parallel()
		// The ranks must be ready by the timeout, which a loaded machine may need to be longer.
		for timeout := 500 * time.Millisecond; ; timeout *= 2 {
			r := startNow(t, nil, hosts, longGrace, "--timeout", timeout.String(), "sh", "-c",
				`trap 'sleep 0.5; echo saved; exit' TERM; echo ready; rank hang & wait`)
			all, _ := io.ReadAll(r.lines)
			if r.ends(124); strings.Count(string(all), "saved") < strings.Count(string(all), "ready") {
				t.Fatalf("got %q", all)
			} else if strings.Contains(string(all), "ready") {
				return
			}
		}
	})
}

func TestASecondSignalEndsRanksThatCatchTheFirst(t *testing.T) {
	r := start(t, nil, "-n", "2", longGrace, "rank", "catch", "say=ready", "hang")
	r.expect(2, "ready")
	r.kill(r.Process.Pid, unix.SIGINT)
	r.expect(2, "caught interrupt")
	r.insist(unix.SIGTERM)
	r.ends(130)
	r.said("ended by SIGINT")
}

func TestNothingIsWaitedForThatDoesNotCatchTheSignal(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"ignored":    `trap "" INT; echo ready; exec sleep 1000`,
		"background": `rank daemon; sleep 1000 & exec rank say=ready hang`,
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, nil, "-n", "2", longGrace, "sh", "-c", script)
			r.expect(2, "ready")
			r.kill(r.Process.Pid, unix.SIGINT)
			r.ends(130)
		})
	}
}

// The filter is slow after its input ends, and a daemon holds that input open.
func TestAFilterFinishesHoweverTheJobEnds(t *testing.T) {
	t.Parallel()
	const script = `mkfifo "$0"; { all=$(cat); sleep 0.6; echo "$all"; } <"$0" & exec >"$0"; sleep 1000 & exec rank "$@"`
	for name, c := range map[string]struct {
		hosts, steps string
		status       int
	}{
		"success": {"a", "say=result", 0},
		"failure": {"localhost", "init say=result kill", 137},
		"signal":  {"localhost", "say=result interrupt hang", 143},
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"--host", c.hosts, "-n", "1", longGrace, "sh", "-c", script, filepath.Join(t.TempDir(), "fifo")}
			r := start(t, nil, append(args, strings.Fields(c.steps)...)...)
			r.expect(1, "result")
			r.ends(c.status)
		})
	}
}

func TestAFilterThatNeverEndsIsKilledAndNamed(t *testing.T) {
	r := start(t, nil, "-n", "1", noGrace, "sh", "-c", "true | sleep 1000 &")
	r.ends(0)
	r.said(`"sleep" was killed`)
}

func TestAProgramThatReadsAPipeIsNoFilter(t *testing.T) {
	r := start(t, nil, "-n", "2", longGrace, "sh", "-c", "sleep 1000 | rank trap init say=ready await say=saved")
	r.expect(2, "ready")
	r.kill(r.Process.Pid, unix.SIGTERM)
	r.expect(2, "saved")
	r.ends(143)
}
