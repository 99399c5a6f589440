//go:build linux

// Package testbed builds a cluster on one machine, for tests and benchmarks. It needs root, iproute2 and util-linux.
//
// Every host, and the switch, is a set of namespaces of its own, and no route leads out of them. The first process
// of each pid namespace reads a pipe from this process. So however this process ends, the kernel ends all the rest.
package testbed

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
)

// MaxHosts is how many hosts the bed's subnet holds.
const MaxHosts = 250

// Config describes a cluster. Only Hosts is required.
type Config struct {
	Hosts          int
	NoIPv4, NoIPv6 bool
	Docker         bool   // every host also has a docker0, listed first, with the address DockerAddress
	Congestion     string // TCP's congestion control, if not the machine's default
	Port           Link   // limits each host's link, in both directions
	Trunk          Link   // if set, the second half of the hosts is on a second switch, joined to the first by this link
}

// A Bed is a running cluster.
type Bed struct {
	Hosts []*Host

	// Wrapper is a program that runs its arguments on the network of host $PMI_RANK, counting from 0 and wrapping
	// around. With it a launcher on any one host spreads its ranks without ssh.
	Wrapper string

	dir    string
	config Config
	fabric *Host // holds the switches
}

// New starts a cluster. It keeps its files in dir, which the caller removes after Close.
func New(dir string, config Config) (*Bed, error) {
	if config.Hosts < 1 || config.Hosts > MaxHosts {
		return nil, fmt.Errorf("a test bed has 1 to %d hosts, not %d", MaxHosts, config.Hosts)
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("a test bed makes namespaces, and so needs root")
	}
	b := &Bed{dir: dir, config: config, Wrapper: filepath.Join(dir, "on-host")}
	for i := range config.Hosts {
		h := &Host{Name: fmt.Sprint("host", i), index: i, bed: b}
		if !config.NoIPv4 {
			h.IPv4 = netip.AddrFrom4([4]byte{10, 77, 0, byte(i + 1)})
		}
		if !config.NoIPv6 {
			h.IPv6 = netip.AddrFrom16([16]byte{0: 0xfd, 1: 0x77, 15: byte(i + 1)})
		}
		b.Hosts = append(b.Hosts, h)
	}
	b.fabric = &Host{Name: "switch", bed: b}
	if err := b.start(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bed) start() error {
	if err := b.writeIdentity(); err != nil {
		return err
	}
	if err := b.fabric.boot(); err != nil {
		return err
	}
	if err := b.each((*Host).boot); err != nil {
		return err
	}
	if err := b.wire(); err != nil {
		return err
	}
	return b.writeWrapper()
}

// Close ends every process on every host, and waits for that.
func (b *Bed) Close() {
	for _, h := range b.Hosts {
		h.halt()
	}
	b.fabric.halt()
}

// each runs do for all hosts at once.
func (b *Bed) each(do func(*Host) error) error {
	results := make(chan error)
	for _, h := range b.Hosts {
		go func() { results <- do(h) }()
	}
	var err error
	for range b.Hosts {
		err = errors.Join(err, <-results)
	}
	return err
}

// writeIdentity makes the files that hosts see in place of the machine's. Root gets an empty home and a plain shell,
// so the real one's keys and start-up files play no part.
func (b *Bed) writeIdentity() error {
	names := "127.0.0.1 localhost\n::1 localhost\n"
	for _, h := range b.Hosts {
		for _, address := range h.addresses() {
			names += fmt.Sprintln(address, h.Name)
		}
	}
	return b.write(map[string]string{
		"etc/hosts":  names,
		"etc/shadow": "root:*:::::::\n",
		"etc/passwd": "root:x:0:0::" + b.path("home") + ":/bin/sh\n" +
			"sshd:*:100:65534::/run/sshd:/usr/sbin/nologin\nnobody:*:65534:65534::/:/usr/sbin/nologin\n",
		"home/.hushlogin": "",
	})
}

func (b *Bed) writeWrapper() error {
	var pids []string
	for _, h := range b.Hosts {
		pids = append(pids, h.pid())
	}
	return b.write(map[string]string{filepath.Base(b.Wrapper): fmt.Sprintf(`#!/bin/sh
pid=$(set -- %s; shift $((PMI_RANK %% $#)); echo "$1")
exec nsenter --net=%[2]s/$pid/ns/net --uts=%[2]s/$pid/ns/uts "$@"
`, strings.Join(pids, " "), outerProc)})
}

func (b *Bed) path(name string) string { return filepath.Join(b.dir, name) }

// write makes files in the bed's folder that only root can use.
func (b *Bed) write(files map[string]string) error {
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(b.path(name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(b.path(name), []byte(text), 0o700); err != nil {
			return err
		}
	}
	return nil
}
