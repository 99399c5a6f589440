package main

import (
	"bytes"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestStatusShowsWhatEachRankWaitsFor(t *testing.T) {
	want := regexp.MustCompile(`\Arank, 3 ranks; rank 0 is process \d+ on .*
  rank 0: Recv at sluice/rank_test.go:\d+, receiving from rank 1 with any tag on MPI_COMM_WORLD.*
  rank 1: running, not blocked in MPI
  rank 2: Finalize at .*
  near miss: rank 0 holds a message of 8 bytes from rank 2 with tag 8 on MPI_COMM_WORLD, but waits for rank 1
\z`)
	for _, hosts := range []string{"localhost:3", "a:2,b"} {
		t.Run(hosts, func(t *testing.T) {
			r := start(t, nil, "--host", hosts, "rank", "init", "0:recv=1", "1:hang", "2:send=0", "finalize")
			var output []byte
			for deadline := time.Now().Add(patience); !want.Match(output); time.Sleep(20 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("got:\n%s", output)
				}
				output, _ = exec.Command("sluice", "status", strconv.Itoa(r.Process.Pid)).CombinedOutput()
			}
			r.kill(r.Process.Pid, unix.SIGTERM)
			r.ends(128 + int(unix.SIGTERM))
			if output, err := exec.Command("sluice", "status", strconv.Itoa(r.Process.Pid)).CombinedOutput(); err == nil {
				t.Errorf("a job that has ended answers:\n%s", output)
			}
		})
	}
}

func TestStatusDoesNotWaitForAHostThatIsDone(t *testing.T) {
	r := start(t, nil, "--host", "a,b", "sh", "-c", `rank init finalize; [ $PMI_RANK = 1 ] && exec rank hang; echo $SSH_PID`)
	for ssh, deadline := r.number(), time.Now().Add(patience); unix.Kill(ssh, 0) == nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the first host lives on")
		}
	}
	if output, _ := exec.Command("sluice", "status", strconv.Itoa(r.Process.Pid)).CombinedOutput(); !bytes.Contains(output, []byte("has no job")) {
		t.Errorf("got %s", output)
	}
	r.kill(r.Process.Pid, unix.SIGTERM)
	r.ends(143)
}

// The first rank answers with no ranks when not even its own state was to be had in time.
func TestStatusSaysThatAnOverloadedJobDidNotAnswer(t *testing.T) {
	for _, hosts := range []string{"localhost", "a"} {
		t.Run(hosts, func(t *testing.T) {
			r := start(t, nil, "--host", hosts, "rank", "overloaded", "say=ready", "hang")
			r.expect(1, "ready")
			if output, err := exec.Command("sluice", "status", strconv.Itoa(r.Process.Pid)).CombinedOutput(); err == nil || !bytes.Contains(output, []byte("did not answer in time")) {
				t.Errorf("got %v: %s", err, output)
			}
			r.kill(r.Process.Pid, unix.SIGTERM)
			r.ends(143)
		})
	}
}
