# shellcheck shell=bash
# The packages that each job needs, and the builds. Source it after common.sh.
# shellcheck disable=SC2034

host_packages=(
	build-essential cmake pkg-config liburing-dev libseccomp-dev libcap-ng-dev libjansson-dev
	libyaml-dev libarchive-dev zlib1g-dev libext2fs-dev comerr-dev libssl-dev libcurl4-openssl-dev
	libllhttp-dev libsodium-dev libxxhash-dev
)
guest_packages=(
	linux-source curl ca-certificates bzip2 xz-utils lz4 flex bison bc perl libelf-dev busybox-static
	e2fsprogs fakeroot cpio kmod
)
fuzz_packages=(
	"${host_packages[@]}" clang libclang-rt-dev llvm check e2fsprogs python3-pytest
)
deb_packages=(dpkg-dev file)
debian_guest_packages=(mmdebstrap debian-archive-keyring uidmap)
lab_packages=(qemu-system-x86 cpio kmod xz-utils python3)

# build DIRECTORY [OPTION...]: brings a build under the checkout up to date, with these options on.
build() {
	local directory=$top/$1 option missing=()
	[[ -f $directory/CMakeCache.txt ]] || say "compiling in $1"
	for option in "${@:2}"; do
		grep -qsx "$option:BOOL=ON" "$directory/CMakeCache.txt" || missing+=("-D$option=ON")
	done
	if [[ ! -f $directory/Makefile ]] || ((${#missing[@]})); then
		quietly cmake -S "$top" -B "$directory" "${missing[@]}"
	fi
	quietly cmake --build "$directory" --parallel "$(nproc)"
}
