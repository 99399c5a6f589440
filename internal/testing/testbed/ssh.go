//go:build linux

package testbed

import (
	"context"
	"fmt"
	"os/exec"
)

// StartSSH starts an sshd on every host, so that "ssh host1" works from any of them without a question.
// A remote command gets /bin/sh and sshd's minimal PATH. It needs openssh-server and openssh-client.
func (b *Bed) StartSSH() error {
	key, hostKey := b.path("home/.ssh/id_ed25519"), b.path("etc/host_key")
	err := b.write(map[string]string{
		"home/.ssh/config": "BatchMode yes\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n" +
			"KexAlgorithms curve25519-sha256\n", // the default takes ten times the CPU
		"etc/sshd_config": fmt.Sprintf(`HostKey "%[3]s"
AuthorizedKeysFile "%[1]s.pub"
StrictModes no
UsePAM no
PasswordAuthentication no
PidFile none
MaxStartups 100
SetEnv TMPDIR=%[2]s
`, key, TempDir, hostKey),
	})
	if err != nil {
		return err
	}
	for _, path := range []string{key, hostKey} {
		if _, err := output(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)); err != nil {
			return err
		}
	}
	return b.each(func(h *Host) error {
		if _, err := h.Run("mkdir", "/run/sshd"); err != nil {
			return err
		}
		sshd := h.Command(context.Background(), "/usr/sbin/sshd", "-D", "-e", "-f", b.path("etc/sshd_config"))
		// It listens for IPv4 first.
		return h.startDaemon("sshd", sshd, "Server listening on ::")
	})
}
