//go:build !linux

package shm

func ownAncestry() ancestry { return ancestry{} }
