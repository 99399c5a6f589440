# A short soak, processes killed at random moments, and tight limits.
step debian libfabric1 util-linux
step env FI_PROVIDER=tcp CGO_ENABLED=0 go test -tags endurance,ofi -count 1 ./internal/testing/endurance
