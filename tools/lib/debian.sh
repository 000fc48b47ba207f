# shellcheck shell=bash
# Debian's releases on a machine that runs another. Source it after common.sh.

# bootstrap_debian SUITE TARGET [OPTION...]: mmdebstrap, which also takes SUITE-backports here.
bootstrap_debian() {
	local release=${1%-backports} options=()
	need mmdebstrap debian-archive-keyring uidmap
	command -v mmdebstrap >/dev/null ||
		die "this needs packages of Debian's; install mmdebstrap, which your system does not have"
	[[ $1 == "$release" ]] || options=(
		--aptopt="APT::Default-Release \"$1\""
		--setup-hook="sed -i '1{p;s/ $release / $1 /}' \"\$1/etc/apt/sources.list\""
	)
	quietly mmdebstrap "${options[@]}" "${@:3}" "$release" "$2"
}

# unpack_debian SUITE FOLDER PACKAGE...: with all that they depend on. Nothing of theirs runs.
unpack_debian() {
	bootstrap_debian "$1" "$2" --mode=chrootless --skip=check/chrootless --variant=extract \
		--include="${*:3}"
}

fetch_packages() {
	say "fetching ${wanted[*]}, once"
	unpack_debian "$suite" "$1/root" "${wanted[@]}"
}

# cached_packages NAME SUITE PACKAGE...: prints the folder in the cache where they are unpacked.
cached_packages() {
	local entry suite=$2 wanted=("${@:3}")
	entry=$(cached "$1" fetch_packages <<<"$*")
	echo "$entry/root"
}

# suite_key SUITE: for the key of a cache. Backports keep changing, so they are fetched each month.
suite_key() { [[ $1 != *-backports ]] || date +%Y-%m; }

make_debian_system() {
	say "making a root of Debian $version, once"
	bootstrap_debian "$suite" root.tar --variant=apt --include="${system_packages[*]}"
	tar -xf root.tar -C "$1" --exclude='./dev/*'
}

# in_debian VERSION PACKAGES CMD...: runs CMD as this user, in a root of Debian 12 or 13 that has
# those packages. It sees the checkout, but with build/debian-VERSION in place of build.
in_debian() {
	local version=$1 suite=trixie root system_packages as_user=()
	[[ $version == 13 ]] || suite=bookworm
	read -ra system_packages <<<"mount $2"
	root=$({ printf '%s\n' "${system_packages[@]}" | sort -u && declare -f make_debian_system; } |
		cached "debian-$version" make_debian_system)
	mkdir -p "$top/build/debian-$version/guest" "$top/build/guest"
	((EUID == 0)) || as_user=(--map-current-user --keep-caps)
	VMM_HAVE_PACKAGES=1 VMM_CACHE=$cache VMM_IN_DEBIAN=$version unshare --mount "${as_user[@]}" \
		"$top/tools/lib/enter-debian" "$root" "$top" "${@:3}"
}
