# shellcheck shell=bash
# Makes what guests boot from: the kernel and the root file systems. Source it after common.sh.

kernel_source=${VMM_KERNEL_SOURCE:-/usr/src/linux-source-6.12.tar.xz}
stripped_fragments=("$top"/guest/kernel/*.config)
full_fragments=("${stripped_fragments[@]}" "$top"/guest/kernel/full/*.config)

# Turns the kernel build's one line per file into a line every hundred files.
show_progress() {
	local line count=0
	while IFS= read -r line; do
		echo "$line"
		[[ $line == '  CC '* ]] || continue
		((++count % 100)) || say "kernel: $count of about $1 files, $((SECONDS - start)) s"
	done
}

# kernel_options FRAGMENT...: the last word of the fragments on each option.
kernel_options() {
	awk '/^(# )?CONFIG_/ { name = $0; sub(/^# /, "", name); sub(/[= ].*/, "", name); last[name] = $0 }
		END { for (name in last) print last[name] }' "$@" | LC_ALL=C sort
}

# Kconfig silently drops an option whose dependencies are not met.
check_kernel_config() {
	local dropped
	dropped=$(
		grep '^CONFIG_' wanted | grep -vxFf .config || true
		sed -n 's/^# \(CONFIG_.*\) is not set$/\1=y/p' wanted | grep -xFf .config || true
	)
	[[ -z $dropped ]] || die "the kernel's configuration disagrees with guest/kernel/ on: $dropped"
}

# compile_kernel FILE_COUNT TARGETS FRAGMENT...
compile_kernel() {
	local start=$SECONDS targets
	read -ra targets <<<"$2"
	tar -I 'xz -T0' -xf "$kernel_source" --strip-components=1
	kernel_options "${@:3}" >wanted
	quietly make tinyconfig
	quietly scripts/kconfig/merge_config.sh -m .config wanted
	quietly make olddefconfig
	check_kernel_config
	if ! KBUILD_BUILD_USER=vmm KBUILD_BUILD_HOST=vmm make -j"$(nproc)" "${targets[@]}" 2>&1 |
		show_progress "$1" >build.log; then
		tail -n 40 build.log
		die "the kernel did not build"
	fi
	say "kernel: done in $((SECONDS - start)) s"
}

make_kernel() {
	say "building the guest kernel; this takes about five minutes, once"
	compile_kernel 1,300 bzImage "${stripped_fragments[@]}"
	strip -o "$1/vmlinux" vmlinux
	cp arch/x86/boot/bzImage "$1/"
	chmod 644 "$1"/*
}

make_full_kernel() {
	say "building the full guest kernel; this takes about ten minutes, once"
	compile_kernel 1,600 'vmlinux modules' "${full_fragments[@]}"
	strip -o "$1/vmlinux-full" vmlinux
	quietly make modules_install INSTALL_MOD_PATH=stage INSTALL_MOD_STRIP=1
	mv stage/lib/modules/* vmm-modules
	rm vmm-modules/build
	chmod -R go+rX vmm-modules
	find vmm-modules | LC_ALL=C sort | cpio --quiet -o -H newc -R 0:0 >"$1/modules-full.cpio"
	chmod 644 "$1"/*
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
		--include=curl,git,ca-certificates,openssh-server,rsync \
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

# A root tarball for the slow tests: a whole machine, with cloud-init and Docker.
make_machine_root() {
	say "building a larger Debian root for the slow tests; this takes a few minutes, once"
	quietly mmdebstrap --variant=apt --include=systemd-sysv,udev,dbus,kmod,iproute2,procps \
		--include=cloud-init,sudo,docker.io,busybox-static,e2fsprogs,fuse3,fuse2fs \
		--include=build-essential,python3,python3-venv,nodejs,git,curl,less,ca-certificates \
		bookworm "$1/machine.tar"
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

# build_kernel NAME RECIPE FRAGMENT...
build_kernel() {
	local entry
	[[ -f $kernel_source ]] || die "$kernel_source is missing; set VMM_KERNEL_SOURCE to a 6.12 tarball"
	entry=$({
		stat -c '%s %Y' "$kernel_source"
		gcc -dumpfullversion
		kernel_options "${@:3}"
		declare -f compile_kernel "$2"
	} | cached "$1" "$2")
	publish "$entry"
}

build_full_kernel() { build_kernel full-kernel make_full_kernel "${full_fragments[@]}"; }

build_guest() {
	local entry
	build_kernel kernel make_kernel "${stripped_fragments[@]}"
	entry=$({ cat /bin/busybox && declare -f make_busybox_root; } | cached busybox make_busybox_root)
	publish "$entry"
}

build_debian_guest() {
	local entry
	entry=$(declare -f make_debian_root | cached debian make_debian_root)
	publish "$entry"
}

# Imports it outside the lab, where that is quick, into a state directory that the tests copy.
build_machine_image() {
	local entry
	entry=$(declare -f make_machine_root | cached machine make_machine_root)
	VMM_HOME=$top/build/guest/state "$top/build/vmm" image import "$entry/machine.tar" machine
}
