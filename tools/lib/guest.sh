# shellcheck shell=bash
# Makes what guests boot from: the kernel and the root file systems. Source it after common.sh.

kernel_source=${VMM_KERNEL_SOURCE:-/usr/src/linux-source-6.12.tar.xz}

# Turns the kernel build's one line per file into a line every hundred files.
show_progress() {
	local line count=0
	while IFS= read -r line; do
		echo "$line"
		[[ $line == '  CC '* ]] || continue
		((++count % 100)) || say "kernel: $count of about 1,300 files, $((SECONDS - start)) s"
	done
}

# Kconfig silently drops an option whose dependencies are not met.
check_kernel_config() {
	local dropped
	dropped=$(
		grep -h '^CONFIG_' "$top"/guest/kernel/*.config | grep -vxFf .config || true
		sed -n 's/^# \(CONFIG_.*\) is not set$/\1=y/p' "$top"/guest/kernel/*.config |
			grep -xFf .config || true
	)
	[[ -z $dropped ]] || die "the kernel's configuration disagrees with guest/kernel/ on: $dropped"
}

make_kernel() {
	local start=$SECONDS
	say "building the guest kernel; this takes about five minutes, once"
	tar -I 'xz -T0' -xf "$kernel_source" --strip-components=1
	quietly make tinyconfig
	quietly scripts/kconfig/merge_config.sh -m .config "$top"/guest/kernel/*.config
	quietly make olddefconfig
	check_kernel_config
	if ! KBUILD_BUILD_USER=vmm KBUILD_BUILD_HOST=vmm make -j"$(nproc)" bzImage 2>&1 |
		show_progress >build.log; then
		tail -n 40 build.log
		die "the kernel did not build"
	fi
	strip -o "$1/vmlinux" vmlinux
	cp arch/x86/boot/bzImage "$1/"
	chmod 644 "$1"/*
	say "kernel: done in $((SECONDS - start)) s"
}

make_busybox_root() {
	local applet
	mkdir -p root/{bin,sbin,usr/bin,usr/sbin,etc,root,run,var,mnt,dev,proc,sys}
	mkdir -m 1777 root/tmp
	cp /bin/busybox root/bin/
	for applet in $(/bin/busybox --list-full); do
		[[ -e root/$applet ]] || ln -s /bin/busybox "root/$applet"
	done
	printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >root/etc/passwd
	printf '%s\n' root:x:0: nogroup:x:65534: >root/etc/group
	echo '127.0.0.1 localhost sandbox' >root/etc/hosts
	printf '%s\n' 'ttyS0::respawn:-/bin/sh' '::shutdown:/bin/umount -a -r' >root/etc/inittab
	chmod -R go+rX root
	quietly fakeroot mke2fs -t ext4 -b 4096 -d root "$1/rootfs.ext4" 256M
}

# Debian as its own tools install it, with both of its cloud kernels. Nothing in it knows of vmm.
make_debian_root() {
	local series
	say "building a Debian root file system for the tests; this takes a few minutes, once"
	quietly mmdebstrap --variant=apt --include=systemd-sysv,udev,iproute2,iperf3,fio \
		--include=python3,nodejs,gcc,libc6-dev,initramfs-tools,zstd \
		--include=linux-image-cloud-amd64,linux-image-6.12-cloud-amd64 bookworm root.tar
	mkdir root
	quietly fakeroot sh -c "tar -xf root.tar -C root && mke2fs -t ext4 -d root debian.ext4 3G"
	mv debian.ext4 "$1/"
	for series in 6.1 6.12; do
		cp root/boot/vmlinuz-"$series".* "$1/cloud-$series.vmlinuz"
		cp root/boot/initrd.img-"$series".* "$1/cloud-$series.initrd"
	done
	chmod 644 "$1"/*
}

# publish ENTRY: copies a cache entry's files to build/guest, unless they are there already.
publish() {
	local file target
	mkdir -p "$top/build/guest"
	for file in "$1"/*; do
		target=$top/build/guest/${file##*/}
		[[ -f $target && ! $file -nt $target && ! $file -ot $target ]] && continue
		cp --reflink=auto --sparse=always --preserve=mode,timestamps "$file" "$target.new"
		mv "$target.new" "$target"
	done
}

build_guest() {
	local entry
	[[ -f $kernel_source ]] || die "$kernel_source is missing; set VMM_KERNEL_SOURCE to a 6.12 tarball"
	entry=$({
		stat -c '%s %Y' "$kernel_source"
		gcc -dumpfullversion
		grep -hE '^(# )?CONFIG_' "$top"/guest/kernel/*.config
		declare -f make_kernel
	} | cached kernel make_kernel)
	publish "$entry"
	entry=$({ cat /bin/busybox && declare -f make_busybox_root; } | cached busybox make_busybox_root)
	publish "$entry"
}

build_debian_guest() {
	local entry
	entry=$(declare -f make_debian_root | cached debian make_debian_root)
	publish "$entry"
}
