//go:build !amd64 || race

package cacheline

// Swap copies shared to dst and src to shared, a page at a time, so that shared is written while it is in the cache.
func Swap(dst, shared, src []byte) {
	const page = 4096
	for done := 0; done < len(shared); done += page {
		part := shared[done:min(done+page, len(shared))]
		copy(dst[done:], part)
		copy(part, src[done:])
	}
}
