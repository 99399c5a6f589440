# Boots Debian's kernel under qemu, for tests that need modules or mounts that this machine's kernel may lack.
# It needs an amd64 Debian with these packages: qemu-system-x86 busybox-static cpio kmod
# A script sources this file, puts its programs and a bash "script" in $tests, and calls emulate.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tests=$work/root/tests
mkdir -p "$work"/root/{bin,host,modules,tests}

# emulate MODULE... runs the script in the guest, with those modules, and fails if the script does.
# The guest sees this machine's files read-only and $tests as /tmp. It has no network but what the script makes.
emulate() {
	local root=$work/root kernels=${XDG_CACHE_HOME:-$HOME/.cache}/sluice-ci/kernel package release
	package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image-/ { print $2 }')
	release=${package#linux-image-}
	if [[ ! -f $kernels/lib/modules/$release/modules.dep ]]; then
		mkdir -p "$kernels"
		(cd "$work" && apt-get download "$package" && dpkg-deb -x ./*.deb "$kernels")
		depmod -b "$kernels" "$release"
	fi

	cp /bin/busybox "$root/bin/"
	modprobe --dirname "$kernels" --set-version "$release" --show-depends --all virtio_pci 9p 9pnet_virtio "$@" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$work/modules"
	xargs --arg-file "$work/modules" cp --target-directory "$root/modules"
	sed 's,.*/,/modules/,' "$work/modules" >"$root/modules/order"

	cat >"$root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in $(cat /modules/order); do insmod "$module"; done
mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs tmp /host/tmp
cp /tests/* /host/tmp/
PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot /host /bin/bash -ec 'cd /tmp && source ./script' && echo 'emulator: passed'
stty onlcr # waits until the console has sent everything
poweroff -n -f
END
	chmod +x "$root/init"
	(cd "$root" && find . | cpio --quiet --create --format newc) >"$work/initramfs"

	qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 4G -nic none -nographic -no-reboot \
		-kernel "$kernels/boot/vmlinuz-$release" -initrd "$work/initramfs" -append 'console=ttyS0 quiet panic=-1' \
		-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null | tee "$work/log"
	grep --quiet '^emulator: passed' "$work/log"
}
