package launch

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

func listening(t *testing.T) (call *callback, address string) {
	t.Helper()
	call, err := listenForAgent("127.0.0.0/8", rand.Text())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = call.Close() })
	return call, call.addresses()
}

func dialled(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestOnlyTheAgentIsLetIn(t *testing.T) {
	call, address := listening(t)
	silent, wrong := dialled(t, address), dialled(t, address)
	if _, err := wrong.Write(make([]byte, nonceSize+sha256.Size)); err != nil {
		t.Fatal(err)
	}
	if answer, _ := io.ReadAll(wrong); len(answer) != nonceSize+sha256.Size {
		t.Errorf("a caller without the key got %d bytes", len(answer))
	}
	if _, err := callHead(t.Context(), []string{address}, "another key"); err == nil || !strings.Contains(err.Error(), "not this job's launcher") {
		t.Errorf("with another key: %v", err)
	}

	// The agent passes over another job's head, and both ends keep the same of two connections.
	_, other := listening(t)
	agent, err := callHead(t.Context(), []string{other, address, address}, call.key)
	if err != nil {
		t.Fatal(err)
	}
	_, err = agent.Write([]byte("hello"))
	if err := errors.Join(err, agent.Close()); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(call); string(got) != "hello" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, _ := io.ReadAll(silent); len(got) > 0 {
		t.Errorf("a silent caller got %q", got)
	}
}

func TestAProofHoldsOnlyAtTheAddressThatWasDialled(t *testing.T) {
	call, address := listening(t)
	forwarder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer forwarder.Close()
	head := dialled(t, address)
	go func() {
		if conn, err := forwarder.Accept(); err == nil {
			defer conn.Close()
			go func() { _, _ = io.Copy(head, conn) }()
			_, _ = io.Copy(conn, head)
		}
	}()
	if _, err := callHead(t.Context(), []string{forwarder.Addr().String()}, call.key); err == nil {
		t.Error("the agent took a forwarder for the head")
	}
}

func TestAnAgentThatNeverCallsIsAnEndOfFile(t *testing.T) {
	call, _ := listening(t)
	call.giveUp()
	if _, err := call.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
