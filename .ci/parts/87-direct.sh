# The C library enters Go in other ways than part c has tested: through cgo alone, and with each other Go and
# processor for which capi.mk turns direct calls on.
quick='Direct|Busy.*/(signals|contexts)/shm|Endings/wild|Programs/(pointtopoint|requests|windows)/mpich'

step debian gcc make qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
step env DIRECT=no go test -count 1 -tags ctest ./capi/ctest
step go test -count 1 -tags ctest ./capi/ctest -go go1.27.5 -run "$quick|Signals//linked|Chained|Lifetime"
step go test -count 1 -tags ctest ./capi/ctest -arm64 -run "$quick"
