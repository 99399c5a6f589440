package job

import "golang.org/x/sys/unix"

// allowConnections raises the soft limit on open files, which is often 1,024, if a connection to each rank on another
// host would take much of it. A Go program has the hard limit already.
func allowConnections(rank int, hosts []int) {
	var needed uint64
	for _, host := range hosts {
		if host != hosts[rank] {
			needed += 3 // both ranks may dial at once, and the connection that is kept is duplicated
		}
	}
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil || needed <= files.Cur/4 || files.Cur == files.Max {
		return
	}
	files.Cur = min(files.Cur+needed, files.Max)
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &files) // a connection that then fails says what to raise
}
