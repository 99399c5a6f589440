//go:build !linux

package callers

// Program returns the ids of the program's threads, where the system tells.
func (Threads) Program() []int { return nil }

func (Threads) count() (all, dormant int, known bool) { return 0, 0, false }

func signalDoubt() Doubt { return Real }
