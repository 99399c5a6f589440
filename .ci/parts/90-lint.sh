# Formatting, linters, and the platforms that CI can only compile for.
formatted() {
	! gofmt -l . | grep .
}

cross_build() {
	CGO_ENABLED=0 GOOS=$1 GOARCH=$2 go build ./mpi/... ./cmd/... ./internal/... ./examples/...
}

step conda lint golangci-lint=2.12.2
step formatted
step go vet -tags browser,cluster,ctest,endurance,exhaustive,fortran,installed,mpich,manpages,nfs,ofi,packaging,prebuilt,probes ./...
step "$tools/lint/bin/golangci-lint" run
step cross_build linux arm64
step cross_build darwin arm64
