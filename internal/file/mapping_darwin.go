package file

// No file system counts as local on macOS, so no file is mapped.
type mapping struct{}

func (*mapping) store(*disk, []fileRun, int, int) int { return 0 }
func (*mapping) close()                               {}
