# shellcheck shell=bash
# The packages that each job needs, and the builds. Source it after common.sh.
# shellcheck disable=SC2034

host_packages=(
	build-essential cmake pkg-config liburing-dev libseccomp-dev libcap-ng-dev libjansson-dev
	libyaml-dev
)
guest_packages=(linux-source-6.12 flex bison bc libelf-dev xz-utils lz4 busybox-static e2fsprogs fakeroot)
deb_packages=(dpkg-dev file)
debian_guest_packages=(mmdebstrap uidmap)
lab_packages=(qemu-system-x86 busybox-static cpio kmod xz-utils python3)

# build DIRECTORY [CMAKE_OPTION...]: brings a build under the checkout up to date.
build() {
	local directory=$top/$1
	shift
	[[ -f $directory/CMakeCache.txt ]] || say "compiling in ${directory#"$top"/}"
	if [[ ! -f $directory/Makefile ]] || (($#)); then
		quietly cmake -S "$top" -B "$directory" "$@"
	fi
	quietly cmake --build "$directory" --parallel "$(nproc)"
}
