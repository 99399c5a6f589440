# The schedules of collectives that have a step for each pair of ranks, or of hosts, at up to 4,096 ranks.
step go test -tags exhaustive -run EachPair -parallel 2 ./internal/coll

# The orders in which threads can sleep and wake, with two deviations from the default.
step go test -tags exhaustive -run 'TwoDeviations|Safeguard' -parallel 2 ./internal/testing/wakeups
