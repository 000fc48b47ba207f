# shellcheck shell=bash
# Makes what guests boot from: the kernel and the root file systems. Source it after common.sh.

. "$top"/tools/lib/debian.sh

# For a distribution that has no package of the source. The digest is from kernel.org's sha256sums.asc.
kernel_url=${VMM_KERNEL_URL:-https://cdn.kernel.org/pub/linux/kernel/v6.x/linux-6.12.118.tar.xz}
kernel_sha256=08308460320e852ac0745b2be3c7ae1cd81bdad713506ed7d817ba1ec9e1a5a5

packaged_sources=/usr/src
oldest_series=6.1 usual_series=6.12
our_kernel_code=("$top"/guest/kernel/exec_log.{c,h})
stripped_fragments=("$top"/guest/kernel/*.config)
full_fragments=("${stripped_fragments[@]}" "$top"/guest/kernel/full/*.config)

download_kernel_source() {
	local digest
	say "downloading $kernel_url, once"
	quietly curl --fail --silent --show-error --location --retry 3 --output source "$kernel_url"
	digest=$(sha256sum <source)
	[[ ${digest%% *} == "$kernel_sha256" ]] ||
		die "$kernel_url is refused: its SHA-256 is ${digest%% *}, and must be $kernel_sha256"
	mv source "$1/linux.tar.xz"
}

# Prints the tarball to build: of the distribution's, the series that is tested most, or the newest.
find_kernel_source() {
	local file found='' entry
	if [[ -n ${VMM_KERNEL_SOURCE:-} ]]; then
		[[ -f $VMM_KERNEL_SOURCE ]] || die "VMM_KERNEL_SOURCE names no file: $VMM_KERNEL_SOURCE"
		realpath "$VMM_KERNEL_SOURCE"
		return
	fi
	while IFS= read -r file; do
		[[ -f $file && $file =~ -([0-9]+\.[0-9]+)[0-9.]*\.tar\.[a-z0-9]+$ ]] || continue
		printf '%s\n' "$oldest_series" "${BASH_REMATCH[1]}" | sort -CV || continue
		found=$file
		[[ ${BASH_REMATCH[1]} != "$usual_series" ]] || break
	done < <(printf '%s\n' "$packaged_sources"/linux-source-*.tar.* | sort -V)
	if [[ -z $found ]]; then
		entry=$(echo "$kernel_sha256" | cached kernel-source download_kernel_source)
		found=$entry/linux.tar.xz
	fi
	realpath "$found"
}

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

# Kconfig silently drops an option whose dependencies are not met, or that it does not know. Only
# those of versions.config may be unknown.
check_kernel_config() {
	local option dropped=()
	while IFS= read -r option; do
		if grep -qxF "$option" "$top"/guest/kernel/versions.config && [[ $option =~ ^CONFIG_([^=]*) ]] &&
			! grep -rqxE --include='Kconfig*' "(menu)?config ${BASH_REMATCH[1]}"; then
			continue
		fi
		dropped+=("$option")
	done < <(
		grep '^CONFIG_' wanted | grep -vxFf .config || true
		sed -n 's/^# \(CONFIG_.*\) is not set$/\1=y/p' wanted | grep -xFf .config || true
	)
	((${#dropped[@]} == 0)) ||
		die "the kernel's configuration disagrees with guest/kernel/ on: ${dropped[*]}"
}

# configure_kernel FRAGMENT...: in a tree of the source.
configure_kernel() {
	kernel_options "$@" >wanted
	quietly make tinyconfig
	quietly scripts/kconfig/merge_config.sh -m .config wanted
	quietly make olddefconfig
	check_kernel_config
}

# compile_kernel FILE_COUNT TARGETS FRAGMENT...
compile_kernel() {
	local start=$SECONDS targets
	read -ra targets <<<"$2"
	XZ_OPT=-T0 tar -xf "$kernel_source" --strip-components=1
	cp "${our_kernel_code[@]}" fs/
	echo 'obj-y += exec_log.o' >>fs/Makefile
	configure_kernel "${@:3}"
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
	cp "$busybox" root/bin/busybox
	for applet in $(root/bin/busybox --list-full); do
		[[ -e root/$applet ]] || ln -s /bin/busybox "root/$applet"
	done
	printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >root/etc/passwd
	printf '%s\n' root:x:0: nogroup:x:65534: >root/etc/group
	echo '127.0.0.1 localhost sandbox' >root/etc/hosts
	ln -s /proc/mounts root/etc/mtab
	printf '%s\n' 'ttyS0::respawn:-/bin/sh' '::shutdown:/bin/umount -a -r' >root/etc/inittab
	chmod -R go+rX root
	quietly fakeroot mke2fs -t ext4 -b 4096 -d root "$1/rootfs.ext4" 256M
}

# Debian as its own tools install it, with both of its cloud kernels. Nothing in it knows of vmm.
make_debian_root() {
	local series
	say "building a Debian root file system for the tests; this takes a few minutes, once"
	bootstrap_debian bookworm root.tar --variant=apt --include=systemd-sysv,udev,iproute2,iperf3,fio \
		--include=python3,libpython3.11-testsuite,nodejs,gcc,libc6-dev,initramfs-tools,zstd \
		--include=curl,git,ca-certificates,openssh-server,rsync,sudo \
		--include=linux-image-cloud-amd64,linux-image-6.12-cloud-amd64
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
	bootstrap_debian bookworm "$1/machine.tar" --variant=apt \
		--include=systemd-sysv,udev,dbus,kmod,iproute2,procps \
		--include=cloud-init,sudo,docker.io,busybox-static,e2fsprogs,fuse3,fuse2fs \
		--include=build-essential,python3,python3-venv,nodejs,git,curl,less,ca-certificates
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

# cache_kernel NAME RECIPE FRAGMENT...: prints the cache's entry.
cache_kernel() {
	local kernel_source
	kernel_source=$(find_kernel_source)
	{
		stat -c '%s %Y' "$kernel_source"
		gcc -dumpfullversion
		kernel_options "${@:3}"
		cat "${our_kernel_code[@]}"
		declare -f configure_kernel compile_kernel "$2"
	} | cached "$1" "$2"
}

# Lists the kernels' digests, if there is a build that could use them.
list_kernel_digests() {
	local lister=$top/build/obj/vmm/audit/list-kernel-digests list=$top/build/libexec/kernel-digests
	[[ -x $lister ]] || return 0
	"$lister" "$top"/build/guest/vmlinux* >"$list.$$"
	mv "$list.$$" "$list"
}

publish_kernel() {
	publish "$1"
	list_kernel_digests
}

build_full_kernel() {
	local entry
	entry=$(cache_kernel full-kernel make_full_kernel "${full_fragments[@]}")
	publish_kernel "$entry"
}

build_guest() {
	local entry busybox
	busybox=$(command -v busybox) || die "there is no busybox on the PATH; install a static one"
	! ldd "$busybox" &>/dev/null || die "$busybox needs shared libraries; install a static BusyBox"
	entry=$(cache_kernel kernel make_kernel "${stripped_fragments[@]}")
	publish_kernel "$entry"
	entry=$({ cat "$busybox" && declare -f make_busybox_root; } | cached busybox make_busybox_root)
	publish "$entry"
}

fetch_debian_source() {
	unpack_debian "$suite" root linux-source
	mv root/usr/src/linux-source-*.tar.xz "$1/linux.tar.xz"
}

# For the slow tests: the oldest series that we build, and the newest that Debian has this month.
build_other_kernels() {
	local name suite source entry
	for name in oldest newest; do
		[[ $name == oldest ]] && suite=bookworm || suite=trixie-backports
		source=$({ declare -f fetch_debian_source && suite_key "$suite"; } |
			cached "$name-source" fetch_debian_source)
		entry=$(VMM_KERNEL_SOURCE=$source/linux.tar.xz \
			cache_kernel "$name-kernel" make_kernel "${stripped_fragments[@]}")
		ln -sfT "$entry" "$top/build/$name-kernel"
	done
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
