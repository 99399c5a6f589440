// Package cacheline has aids for memory that moves between the caches of different cores.
package cacheline
