# MPI-IO on a real NFS server with two clients, and on FUSE, in an emulator.
step debian qemu-system-x86 busybox-static cpio kmod iproute2 e2fsprogs nfs-kernel-server bindfs
step .ci/nfs
