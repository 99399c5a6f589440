//go:build !linux

package goruntime

// CalmSysmon has an effect only on Linux.
func CalmSysmon() {}
