# The code that shares memory, compiled for arm64 and emulated. docs/internals/memory-model.md says what that can show.
# on_arm64 CPU PAGE_SIZE ARGUMENT... runs go test. The Cortex-A72 has no LSE atomics, and the Neoverse N1 has.
on_arm64() {
	CGO_ENABLED=0 GOARCH=arm64 go test -short -vet off -exec "qemu-aarch64 -cpu $1 -p $2" "${@:3}"
}

step debian qemu-user
step on_arm64 cortex-a72 65536 ./internal/{transport/shm,p2p/engine,coll/op,base/slab,coll,rma} -skip 'TestSchedules|TestMutatedFrames'
step on_arm64 neoverse-n1 4096 ./internal/{transport/shm,p2p/engine}
step on_arm64 neoverse-n1 4096 ./internal/testing/conformance -run RandomPrograms -programs 8

step go build -o build/arm64/sluice ./cmd/sluice
step env CGO_ENABLED=0 GOARCH=arm64 go test -c -vet off -o build/arm64/conformance.test ./internal/testing/conformance
step go test ./internal/testing/conformance -count 1 -launcher "$PWD/.ci/arm64-launcher" \
	-run 'Conformance/^processes$/(bursts|every_size|many_goroutines|collectives|a_ring_of_blocked|away|random)'
