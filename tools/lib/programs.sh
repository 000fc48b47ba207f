# shellcheck shell=bash
# The programs that the tests need and that are not installed as packages. Source it after guest.sh.

# unpack_into_build NAME SUITE PACKAGE...: as build/NAME, since to install a daemon would start it.
unpack_into_build() {
	local root
	root=$(cached_packages "$@")
	mkdir -p "$top/build"
	ln -sfT "$root" "$top/build/$1"
}

unpack_daemons() {
	local program
	unpack_into_build daemons bookworm docker-registry containerd
	for program in docker-registry containerd containerd-shim-runc-v2 ctr; do
		ln -sf "daemons/usr/bin/$program" "$top/build/"
	done
}

fetch_rattler() { quietly /usr/bin/python3 -m pip install --target "$1" "$rattler"; }

# conda_program NAME SPEC...: prints the folder with programs that distributions lack, or have too old.
conda_program() {
	local prefix=$cache/$1 rattler='py-rattler==0.30.*' library
	if [[ ! -e $prefix/installed ]]; then
		say "fetching ${*:2} from conda-forge, once"
		library=$(cached rattler fetch_rattler <<<"$rattler")
		rm -rf "$prefix"
		PYTHONPATH=$library quietly /usr/bin/python3 "$top/tools/lib/conda_install.py" "$prefix" "${@:2}"
		touch "$prefix/installed"
	fi
	echo "$prefix/bin"
}

fetch_clients() {
	cp "$top"/tests/clients/package{,-lock}.json .
	quietly npm ci --ignore-scripts
	mv node_modules "$1/"
}

# Node, and the SDKs that run on it.
set_up_clients() {
	local folder
	folder=$(conda_program node nodejs=22)
	PATH=$folder:$PATH
	folder=$(cached clients fetch_clients <"$top/tests/clients/package-lock.json")
	ln -sfT "$folder/node_modules" "$top/build/node_modules"
}

set_up_kubernetes() {
	local folder
	folder=$(conda_program kubernetes kubernetes-{server,node,client}=1.34 etcd opentofu \
		terraform-provider-kubernetes)
	ln -sfT "${folder%/bin}" "$top/build/kubernetes"
}

# Ubuntu's is a snap, which cannot read the tests' files, so Debian's stands in for it.
set_up_chromium() {
	is_system ubuntu || return 0
	mkdir -p "$top/build/bin"
	cat >"$top/build/bin/chromium" <<'END'
#!/usr/bin/env bash
. "$(dirname "$0")/../../tools/lib/common.sh"
. "$top"/tools/lib/debian.sh
in_debian 13 chromium chromium "$@"
END
	chmod +x "$top/build/bin/chromium"
	PATH=$top/build/bin:$PATH
	quietly chromium --version
}

# Only what boots and saves a guest, and with no optimization, since that is quickest to compile. A
# newer compiler may warn (-w), and the libraries of the programs that are left out may be missing.
make_release() {
	local helpers=(vmm-{agent,monitor,snapshot,supervisor})
	say "building release $release, for the tests of upgrades, once"
	git -C "$top" archive "$release" | tar -x
	quietly cmake -B build -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-w -DVMM_STATIC=OFF \
		-DHTTP_PARSER=unused -DSLIRP=unused
	quietly cmake --build build --parallel "$(nproc)" --target vmm "${helpers[@]}"
	cp -r build/vmm build/libexec "$1/"
}

# The first release, from this repository's history, as build/release.
build_release() {
	local release=cfb1967 entry
	git -C "$top" cat-file -e "$release^{commit}" ||
		die "the tests need commit $release; if this clone is shallow, run git fetch --unshallow"
	entry=$({ gcc -dumpfullversion && declare -f make_release && echo "$release"; } |
		cached release make_release)
	rm -rf "$top/build/release"
	cp -r "$entry" "$top/build/release"
}
