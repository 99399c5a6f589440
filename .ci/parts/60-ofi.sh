# The transport ofi on loopback, with the oldest libfabric that it supports and with a current one.
step debian gcc libfabric1 libfabric-dev
step conda libfabric libfabric=2

# over LIBRARY PROVIDER COMMAND... runs a command with the libfabric in a folder, or with none the system's.
# Where RxM is named, it runs its own protocol, as it does over verbs.
over() {
	local passthru=
	[[ $2 != *rxm ]] || passthru=0
	FI_OFI_RXM_ENABLE_PASSTHRU=$passthru LD_LIBRARY_PATH=$1 FI_PROVIDER=$2 SLUICE_INTERFACES=127.0.0.1 CGO_ENABLED=0 "${@:3}"
}

ofi_test=(go test -tags ofi -count 1)
step over '' tcp "${ofi_test[@]}" -run 'Layouts|Fabric' ./internal/transport/ofi/libfabric ./cmd/sluice
for provider in tcp 'tcp;ofi_rxm'; do
	step over "$tools/libfabric/lib" "$provider" "${ofi_test[@]}" -run 'Conformance/^ofi$' ./internal/testing/conformance
	step over '' "$provider" "${ofi_test[@]}" -run '(Random|Lends)/^ofi' ./internal/rma
done
# Debian's is slow to load, so it gets the environment whose ranks share one process.
step over '' tcp "${ofi_test[@]}" -run 'Conformance/^ofi,_two_hosts' ./internal/testing/conformance
