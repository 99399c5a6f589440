package launch

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

func listening(t *testing.T) (*callback, headContact) {
	t.Helper()
	call, err := listenForAgent("127.0.0.0/8", rand.Text())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = call.Close() })
	return call, headContact{Addresses: []string{call.addresses()}, PublicKey: call.publicKey, Secret: call.secret}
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

func (h headContact) failsWith(t *testing.T, cause string) {
	t.Helper()
	if _, err := h.call(t.Context()); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %q", err, cause)
	}
}

// talksTo also checks that each direction closes by itself.
func (h headContact) talksTo(t *testing.T, call *callback) {
	t.Helper()
	agent, err := h.call(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer agent.socket.Close()
	pass := func(in io.WriteCloser, out io.Reader) {
		_, err := in.Write([]byte("hello"))
		err = errors.Join(err, in.Close())
		if got, unread := io.ReadAll(out); string(got) != "hello" || err != nil || unread != nil {
			t.Errorf("got %q, %v, %v", got, err, unread)
		}
	}
	pass(agent, call)
	pass(callbackWriter{call}, agent)
}

func TestOnlyTheAgentIsLetIn(t *testing.T) {
	call, head := listening(t)
	address := head.Addresses[0]
	silent := dialled(t, address)
	headContact{head.Addresses, head.PublicKey, "another secret"}.failsWith(t, "does not take this task")

	// The secret alone does not make a head.
	_, other := listening(t)
	headContact{other.Addresses, head.PublicKey, other.Secret}.failsWith(t, "not this job's launcher")

	// The agent passes over another job's head, and both ends keep the same of two connections.
	head.Addresses = []string{other.Addresses[0], address, address}
	head.talksTo(t, call)
	if got, _ := io.ReadAll(silent); len(got) > 0 {
		t.Errorf("a silent caller got %q", got)
	}
}

func TestSilentCallersArePushedOut(t *testing.T) {
	call, head := listening(t)
	var silent []net.Conn
	for range 4 * mostStrangers {
		silent = append(silent, dialled(t, head.Addresses[0]))
	}
	for _, conn := range silent[:len(silent)-mostStrangers-1] {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	}
	head.talksTo(t, call)
}

func TestAnAgentCallsAgainAfterAHangUpAndTakesNoRelay(t *testing.T) {
	_, head := listening(t)
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer relay.Close()
	toHead := dialled(t, head.Addresses[0])
	seen := make(chan []byte, 1)
	go func() {
		var sent bytes.Buffer
		defer func() { seen <- sent.Bytes() }()
		if conn, err := relay.Accept(); err == nil {
			_ = conn.Close()
		}
		if conn, err := relay.Accept(); err == nil {
			defer conn.Close()
			go func() { _, _ = io.Copy(conn, toHead) }()
			_, _ = io.Copy(io.MultiWriter(&sent, toHead), conn)
		}
	}()
	head.Addresses = []string{relay.Addr().String()}
	head.failsWith(t, "does not take this task")
	_ = relay.Close()
	if bytes.Contains(<-seen, proof(head.Secret, relay.Addr())) {
		t.Error("the proof was not encrypted")
	}
}

func TestAnAgentThatNeverCallsIsAnEndOfFile(t *testing.T) {
	call, _ := listening(t)
	call.giveUp()
	if _, err := call.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
