# Jobs on several hosts, in namespaces: real sshd, Slurm and Grid Engine, and other MPIs' launchers.
step conda openmpi openmpi=5
step conda imb impi_rt=2021.17 # for its libfabric, which has psm3
step debian gcc make pkg-config iproute2 nftables openssh-server openssh-client \
	slurmctld slurmd slurm-client munge libpmix-dev mpich libfabric1 procps libjemalloc2
# Grid Engine is only unpacked, because installing it would start its daemons and a mail server on this machine.
unpack_gridengine() (
	mkdir -p "$tools/gridengine" && cd "$tools/gridengine"
	apt-get update --quiet
	apt-get download gridengine-{common,client,master,exec}
	for package in *.deb; do dpkg --extract "$package" .; done
)
[[ -x $tools/gridengine/usr/lib/gridengine/sge_qmaster ]] || step unpack_gridengine
# These tests mostly wait, and build their programs where the cache of results cannot see.
step env OPENMPI_PREFIX="$tools/openmpi" INTEL_MPI_PREFIX="$tools/imb" GRIDENGINE_FILES="$tools/gridengine" go test -tags cluster -count 1 -parallel 6 \
	./internal/testing/testbed ./internal/launch/boot/pmix ./internal/testing/clustertest ./bench/switch
