package pmi

import (
	"bufio"
	"errors"
	"net"
	"testing"
)

func TestGetWorksWhileABarrierWaits(t *testing.T) {
	rank, launcher := net.Pipe()
	defer rank.Close()
	server := NewServer(2, map[string]string{"key": "value"}, func(to int, line string) {
		if to == 0 {
			_, _ = launcher.Write([]byte(line))
		}
	})
	const gets = 100
	inBarrier := make(chan struct{})
	go func() {
		seen := 0
		for lines := bufio.NewScanner(launcher); lines.Scan(); {
			if err := server.Handle(0, lines.Text()); err != nil {
				t.Error(err)
			}
			switch parse(lines.Text())["cmd"] {
			case "barrier_in":
				close(inBarrier)
			case "get":
				if seen++; seen == gets {
					_ = server.Handle(1, "cmd=init pmi_version=1")
					_ = server.Handle(1, "cmd=barrier_in")
				}
			}
		}
	}()
	client, err := Connect(rank)
	if err != nil {
		t.Fatal(err)
	}
	passed := make(chan error)
	go func() { passed <- client.Barrier() }()
	<-inBarrier
	for i := range gets {
		if value, err := client.Get("key"); value != "value" {
			t.Fatalf("get %d: %q, %v", i, value, err)
		}
	}
	if err := errors.Join(<-passed, client.Finalize()); err != nil {
		t.Error(err)
	}
	// A connection may still arrive, and the server would end the job for the question who is dialling.
	if _, err := client.Get("key"); err == nil {
		t.Error("a get was sent after Finalize")
	}
}
