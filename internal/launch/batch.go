package launch

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/launch/hosts"
)

// A remoteShell is the command with which PBS, LSF or Grid Engine starts a task of the job on one of its hosts.
// Its words are Command, Options, the host, and the task's.
type remoteShell struct {
	Command  string
	Options  []string
	Environ  []string // over the launcher's, for the command itself
	ViaShell bool     // it joins the task's words, and a shell splits them
	HasInput bool     // the task gets its standard input
}

// remoteShells are those of each scheduler, the preferred one first.
var remoteShells = map[hosts.Scheduler][]remoteShell{
	hosts.PBS: {
		{Command: "pbs_tmrsh"},
		{Command: "pbsdsh", Options: []string{"-h"}}, // Torque has only this one
	},
	hosts.LSF:        {{Command: "blaunch", ViaShell: true, HasInput: true}},
	hosts.GridEngine: {{Command: "qrsh", Options: []string{"-inherit"}, ViaShell: true, HasInput: true}},
}

// findRemoteShell returns the command that starts agents in the scheduler's allocation, or nil if that is left to ssh.
// A user who names a command for ssh gets that one, but job scripts also name the scheduler's own in that way.
func findRemoteShell(scheduler hosts.Scheduler, launcher string, ssh sshCommand) *remoteShell {
	shells := remoteShells[scheduler]
	var pbsConf map[string]string
	if scheduler == hosts.PBS {
		pbsConf = readPBSConf()
	}
	folders := map[hosts.Scheduler]string{
		hosts.PBS:        filepath.Join(pbsConf["PBS_EXEC"], "bin"),
		hosts.LSF:        os.Getenv("LSF_BINDIR"),
		hosts.GridEngine: filepath.Join(os.Getenv("SGE_ROOT"), "bin", os.Getenv("ARC")),
	}
	if i := slices.IndexFunc(shells, func(s remoteShell) bool { return s.Command == filepath.Base(ssh.name()) }); i >= 0 {
		if shells = shells[i : i+1]; filepath.IsAbs(ssh.name()) {
			folders[scheduler] = filepath.Dir(ssh.name())
		}
	} else if launcher != string(scheduler) && (launcher != "" || ssh.Command != "ssh") {
		return nil
	}
	for _, shell := range shells {
		places := []string{shell.Command}
		if folder := folders[scheduler]; filepath.IsAbs(folder) {
			places = []string{filepath.Join(folder, shell.Command), shell.Command}
		}
		for _, place := range places {
			if path, err := exec.LookPath(place); err == nil {
				shell.Command, shell.Environ = path, originalNodeFile(pbsConf)
				return &shell
			}
		}
	}
	return nil
}

// readPBSConf returns the variables that say where PBS Professional or OpenPBS is installed.
func readPBSConf() map[string]string {
	text, _ := os.ReadFile(cmp.Or(os.Getenv("PBS_CONF_FILE"), "/etc/pbs.conf")) // Torque has none
	conf := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		conf[name] = value
	}
	return conf
}

// originalNodeFile sets PBS_NODEFILE back to the file that PBS wrote. pbs_tmrsh picks a host by the number of its
// line, so with a file that the job's script has narrowed it would start on another host than the one it was given.
func originalNodeFile(pbsConf map[string]string) []string {
	name := filepath.Join(cmp.Or(pbsConf["PBS_MOM_HOME"], pbsConf["PBS_HOME"]), "aux", os.Getenv("PBS_JOBID"))
	if info, err := os.Stat(name); err != nil || !filepath.IsAbs(name) || !info.Mode().IsRegular() {
		return nil
	}
	return []string{"PBS_NODEFILE=" + name}
}

var plainWord = regexp.MustCompile(`^[\w.,:/-]+$`)

// word returns what the command must be given, for the task to get text as one word.
func (s *remoteShell) word(text string) string {
	if s.ViaShell && !plainWord.MatchString(text) {
		return quote(text)
	}
	return text
}

// command returns what runs task on host, and its name for messages.
func (s *remoteShell) command(host string, task []string) (*exec.Cmd, string) {
	args := append(slices.Clone(s.Options), host)
	for _, word := range task {
		args = append(args, s.word(word))
	}
	command := exec.Command(s.Command, args...)
	command.Env = override(os.Environ(), s.Environ...)
	return command, filepath.Base(s.Command)
}
