package pmi

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrRefused is the launcher's "no": to Get, it means that there is no such key.
var ErrRefused = errors.New("the launcher refused")

// Slurm cuts a request near 1,024 bytes and then hangs, although it advertises values of that length.
const safeValueLength = 512

const greeting, farewell = "init pmi_version=1 pmi_subversion=1", "finalize"

// A Client is one rank's end of the protocol. It is safe from any goroutine.
type Client struct {
	conn     io.Writer
	space    string
	maxValue int

	mu     sync.Mutex  // held from a request to its reply, but for a barrier only while it is sent
	shared sync.Locker // held likewise, if another client uses the connection too
	left   bool        // between Finalize and Greet, when a request would end the job

	// A request may be answered while a barrier waits. Whoever takes the scanner reads for both.
	scanner        chan *bufio.Scanner
	other, barrier mailbox
}

// A mailbox is for the reply to one outstanding request.
type mailbox struct {
	awaited atomic.Bool
	line    chan string
}

// Connect greets the launcher on conn, whose Write must keep concurrent lines whole.
func Connect(conn io.ReadWriter) (*Client, error) {
	c := &Client{conn: conn, shared: new(sync.Mutex), scanner: make(chan *bufio.Scanner, 1)}
	c.other.line, c.barrier.line = make(chan string, 1), make(chan string, 1)
	replies := bufio.NewScanner(conn)
	replies.Buffer(nil, MaxLine)
	c.scanner <- replies
	return c, c.Greet()
}

// Share has the client hold lock for each request. It comes before any concurrent use.
func (c *Client) Share(lock sync.Locker) { c.shared = lock }

// Greet joins the job. A Server lets a rank do so again after Finalize.
func (c *Client) Greet() error {
	if _, err := c.call(greeting, "response_to_init"); err != nil {
		return err
	}
	maxes, err := c.call("get_maxes", "maxes")
	if err != nil {
		return err
	}
	longest, err := strconv.Atoi(maxes["vallen_max"])
	if err != nil || longest < 16 {
		return fmt.Errorf("the launcher's longest value is %q bytes; at least 16 are needed", maxes["vallen_max"])
	}
	c.maxValue = min(longest-1, safeValueLength) // the limit counts C's terminator
	name, err := c.call("get_my_kvsname", "my_kvsname")
	if err != nil {
		return err
	}
	c.space = name["kvsname"]
	return nil
}

// Native reports whether the launcher is a Server.
func (c *Client) Native() bool { return strings.HasPrefix(c.space, spacePrefix) }

// MaxValue returns the length of the longest value that Put takes.
func (c *Client) MaxValue() int { return c.maxValue }

// Put publishes value, for Get after the next Barrier. Neither key nor value may hold a space or "=".
func (c *Client) Put(key, value string) error {
	_, err := c.call("put kvsname="+c.space+" key="+key+" value="+value, "put_result")
	return err
}

// Get returns the value of key.
func (c *Client) Get(key string) (string, error) {
	reply, err := c.call("get kvsname="+c.space+" key="+key, "get_result")
	return reply["value"], err
}

// App returns which of the job's programs this rank runs.
func (c *Client) App() (int, error) {
	reply, err := c.call("get_appnum", "appnum")
	if err != nil {
		return 0, err
	}
	app, _ := strconv.Atoi(reply["appnum"])
	return max(app, 0), nil // a launcher that does not know says -1
}

// Barrier returns when every rank has called it. Get and SendPiece work meanwhile.
func (c *Client) Barrier() error {
	c.mu.Lock()
	c.shared.Lock()
	c.barrier.awaited.Store(true)
	err := c.send("barrier_in")
	c.shared.Unlock()
	c.mu.Unlock()
	if err == nil {
		_, err = c.await(&c.barrier, "barrier_out")
	}
	return err
}

// Finalize tells the launcher that this rank may now exit.
func (c *Client) Finalize() error {
	_, err := c.call(farewell, "finalize_ack")
	return err
}

// Abort asks the launcher to end the job, even while another call waits. Only a native launcher is given the reason.
func (c *Client) Abort(code int, reason string) error {
	request := "abort exitcode=" + strconv.Itoa(code)
	if c.Native() {
		const escapedByte = len("%00")
		request += " message=" + url.QueryEscape(reason[:min(len(reason), MaxLine/(escapedByte+1))])
	}
	return c.send(request)
}

func (c *Client) send(request string) error {
	if _, err := io.WriteString(c.conn, "cmd="+request+"\n"); err != nil {
		return fmt.Errorf("writing to the launcher: %w", err)
	}
	return nil
}

func (c *Client) call(request, expected string) (message, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left && request != greeting {
		return nil, errors.New("this rank has left the job")
	}
	c.left = request == farewell
	c.shared.Lock()
	defer c.shared.Unlock()
	c.other.awaited.Store(true)
	if err := c.send(request); err != nil {
		return nil, err
	}
	return c.await(&c.other, expected)
}

// read puts one line in the mailbox that it is for. One that nobody awaits goes to own, whose reader complains of it.
func (c *Client) read(replies *bufio.Scanner, own *mailbox) error {
	if !replies.Scan() {
		return fmt.Errorf("reading from the launcher: %w", cmp.Or(replies.Err(), io.ErrUnexpectedEOF))
	}
	line, to := replies.Text(), &c.other
	if parse(line)["cmd"] == "barrier_out" {
		to = &c.barrier
	}
	if !to.awaited.Swap(false) {
		to = own
		to.awaited.Store(false)
	}
	to.line <- line
	return nil
}

func (c *Client) await(own *mailbox, expected string) (message, error) {
	for {
		select {
		case line := <-own.line:
			return check(line, expected)
		case replies := <-c.scanner:
			var err error
			if len(own.line) == 0 {
				err = c.read(replies, own)
			}
			if c.scanner <- replies; err != nil {
				return nil, err
			}
		}
	}
}

func check(line, expected string) (message, error) {
	reply := parse(line)
	if reply["cmd"] != expected {
		return nil, fmt.Errorf("the launcher sent %q where %s was due", line, expected)
	}
	if rc, given := reply["rc"]; given && rc != "0" {
		return nil, fmt.Errorf("%w: %s", ErrRefused, line)
	}
	return reply, nil
}
