package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

// DataPath returns where the JSON of a report lies, which is the path itself if that ends in .json.
func DataPath(page string) string {
	switch extension := filepath.Ext(page); strings.ToLower(extension) {
	case ".json":
		return page
	case ".html", ".htm":
		page = strings.TrimSuffix(page, extension)
	}
	return page + ".json"
}

// reportPaths makes them absolute, since the program may change its directory.
func reportPaths(path string) (page, data string, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", "", fmt.Errorf("%s is not a regular file", path)
	}
	page, err = filepath.Abs(path)
	if data = DataPath(page); data == page {
		page = ""
	}
	return page, data, err
}

// Replace writes a file so that a reader, or a writer that is killed, leaves either the old contents or the new.
func Replace(path string, contents []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, contents, 0o666)
	}
	draft := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d", filepath.Base(path), os.Getpid()))
	err := os.WriteFile(draft, contents, 0o666)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return &fs.PathError{Op: "write", Path: path, Err: cmp.Or(errors.Unwrap(err), err)}
	}
	return nil
}

// The charts need a library that programs should not have to link, so this page stands until the command draws them.
const plainPage = `<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>%s</title>
<pre style="white-space: pre-wrap">%s</pre>
<p>For the charts, run <code>sluice report %s --html %s</code></p>
</html>
`

func (r *Recorder) save(rep *report.Report) error {
	data, err := json.Marshal(rep)
	if err == nil {
		err = Replace(r.data, append(data, '\n'))
	}
	if err != nil || r.page == "" {
		return err
	}
	escape := html.EscapeString
	return Replace(r.page, fmt.Appendf(nil, plainPage, escape(rep.Title()), escape(rep.Summary()), escape(filepath.Base(r.data)), escape(filepath.Base(r.page))))
}

func (r *Recorder) draw(command string) error {
	render := &exec.Cmd{Path: command, Args: []string{"sluice", "report", r.data, "--html", r.page}}
	// A program that ignores SIGCHLD is not told how its children end.
	if output, err := render.CombinedOutput(); err != nil && !errors.Is(err, syscall.ECHILD) {
		return fmt.Errorf("drawing the charts with %s: %w: %s", command, err, bytes.TrimSpace(output))
	}
	return nil
}
