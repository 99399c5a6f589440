package launch

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// prepare returns the absolute path of the app's executable. It builds Go source in scratch, unless a signal ends that.
func prepare(app App, scratch string, signals <-chan os.Signal) (string, error) {
	path, isSource, err := locate(app)
	if isSource {
		return build(app.Argv[0], path, scratch, signals)
	}
	return path, err
}

// locate returns the absolute path of the app's executable, or of its Go source.
func locate(app App) (path string, isSource bool, err error) {
	const allowed = "give an executable, or a Go package folder or file"
	name := app.Argv[0]
	path, info, err := find(app)
	switch {
	case app.checkDir() != nil:
		err = app.checkDir()
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(name, "/"):
		err = failf(StatusNotFound, "%q was not found; %s", name, allowed)
	case errors.Is(err, fs.ErrNotExist):
		err = failf(StatusNotFound, "%q was not found in PATH or the working directory; %s", name, allowed)
	case err != nil:
		err = failf(StatusNotExecutable, "cannot run %q: %w", name, err)
	case info.IsDir() && !holdsGo(path):
		err = failf(StatusNotExecutable, "%q is a folder with no Go files; %s", name, allowed)
	case info.IsDir() || strings.HasSuffix(path, ".go"):
		isSource = true
	case !info.Mode().IsRegular() || unix.Access(path, unix.X_OK) != nil:
		err = failf(StatusNotExecutable, "%q is not executable; %s", name, allowed)
	}
	return path, isSource, err
}

// locateExecutable is locate where nothing can be built.
func locateExecutable(app App) (string, error) {
	path, isSource, err := locate(app)
	if isSource {
		return "", failf(StatusNotExecutable, "%q is Go source; build it first, or give it to \"sluice run\" on a host that has it", app.Argv[0])
	}
	return path, err
}

func (a *App) checkDir() error {
	if info, err := os.Stat(a.Dir); a.Dir != "" && (err != nil || !info.IsDir()) {
		return Usagef("the working directory %q is not a directory", a.Dir)
	}
	return nil
}

// execFailure explains why the kernel would not run a program that locate found.
func execFailure(name string, err error) *Failure {
	switch {
	case errors.Is(err, unix.ENOENT):
		return failf(StatusNotFound, "cannot run %q: the interpreter or loader that it names is missing", name)
	case errors.Is(err, unix.EAGAIN):
		return failf(StatusNotExecutable, `cannot run %q: the limit on processes and threads is reached (%s); start fewer ranks, or raise it`, name, values(processLimit))
	case errors.Is(err, unix.ENOEXEC):
		return failf(StatusNotExecutable, "cannot run %q: it is neither a program for this machine nor a script that starts with #!", name)
	}
	return failf(StatusNotExecutable, "cannot run %q: %w", name, err)
}

// find looks for a bare name in the app's PATH and the launcher's, and then for any name from the app's directory and the launcher's.
func find(app App) (path string, info fs.FileInfo, err error) {
	name := app.Argv[0]
	if name == "" {
		return "", nil, fs.ErrNotExist
	}
	var places []string
	if !strings.Contains(name, "/") {
		for _, folder := range slices.Concat(filepath.SplitList(app.getenv("PATH")), filepath.SplitList(os.Getenv("PATH"))) {
			if !filepath.IsAbs(folder) {
				folder = cmp.Or(app.Dir, ".") + "/" + folder
			}
			if found, err := exec.LookPath(folder + "/" + name); err == nil {
				places = append(places, found)
				break
			}
		}
	}
	if !filepath.IsAbs(name) && app.Dir != "" {
		places = append(places, app.Dir+"/"+name)
	}
	for _, path = range append(places, name) {
		if info, err = os.Stat(path); err == nil {
			path, err = absolute(path)
			break
		}
	}
	return path, info, err
}

// absolute resolves the folder of path as the kernel does, and keeps the last name, by which some programs know their job.
func absolute(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + "/" + path
	}
	folder, name := filepath.Split(path)
	if !strings.Contains(path, "/..") {
		return filepath.Clean(path), nil
	}
	folder, err := filepath.EvalSymlinks(folder)
	return filepath.Join(folder, name), err
}

func build(name, source, scratch string, signals <-chan os.Signal) (string, error) {
	folder, target, isFolder := source, ".", holdsGo(source)
	if !isFolder {
		folder, target = filepath.Dir(source), source
	}
	if err := os.MkdirAll(scratch+"/work", 0o700); err != nil {
		return "", failf(StatusFailed, "cannot build %q: %w; set TMPDIR to a folder that can be written", name, err)
	}
	program := filepath.Join(scratch, "bin", strings.TrimSuffix(filepath.Base(source), ".go"))
	compiler := exec.Command("go", "build", "-buildvcs=false", "-o", program, target)
	if isFolder || inModule(folder) { // a loose file borrows the module of the working directory, as with go run
		compiler.Dir = folder
	}
	compiler.Env = append(compiler.Environ(), "GOTMPDIR="+scratch+"/work", "TMPDIR="+scratch+"/work")
	compiler.Stdout, compiler.Stderr = os.Stderr, os.Stderr
	compiler.SysProcAttr = childAttributes()
	if err := compiler.Start(); err != nil {
		return "", failf(StatusNotFound, "%q is Go source, and building it needs the go command: %w", name, withProcessLimit(err))
	}
	built := make(chan error, 1)
	go func() { built <- compiler.Wait() }()
	for awaited := built; ; {
		select {
		case received := <-signals:
			if ends(received) {
				killDescendants([]int{compiler.Process.Pid})
				return "", interrupted(received)
			}
			if controlsJob(received) {
				if len(built) == 0 { // once it has ended, its id may be another process's
					_ = unix.Kill(-compiler.Process.Pid, forChildren(received))
				}
				if awaited = built; received == unix.SIGTSTP {
					awaited = nil // no rank may start, even if the build has just ended
				}
			}
		case err := <-awaited:
			if err != nil {
				return "", failf(StatusFailed, "%q does not compile", name)
			}
			return program, checkBuilt(name, program)
		}
	}
}

func checkBuilt(name, program string) error {
	if info, err := os.Stat(program); err != nil || info.Mode()&0o100 == 0 {
		return failf(StatusNotExecutable, "%q is not a program; its package must be main", name)
	}
	if err := unix.Access(program, unix.X_OK); err != nil {
		return failf(StatusNotExecutable, "cannot run %q from %s: %w; set TMPDIR to a folder that is not mounted noexec", name, os.TempDir(), err)
	}
	return nil
}

func holdsGo(folder string) bool {
	sources, _ := fs.Glob(os.DirFS(folder), "*.go") // only a bad pattern is an error
	return len(sources) > 0
}

func inModule(folder string) bool {
	if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
		return true
	}
	return folder != "/" && inModule(filepath.Dir(folder))
}
