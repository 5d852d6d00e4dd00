# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Shared by the scripts. The caller sets $top, the root of the checkout.

cache=${ATOMICQ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/atomicq}
PATH=$PATH:/usr/sbin:/sbin

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit "${failure_status:-1}"
}

# cached NAME COMMAND...: prints the path of the cache's folder NAME, after having COMMAND fill it
# if it is not there yet. COMMAND runs inside the folder. A folder counts only once it is complete,
# and concurrent callers wait for the one that is filling it.
cached() {
	local dir=$cache/$1
	shift
	if [[ ! -e $dir/.complete ]]; then
		mkdir -p "$cache"
		(
			flock 9
			[[ ! -e $dir/.complete ]] || exit 0
			rm -rf "$dir"
			mkdir "$dir"
			cd "$dir" || exit
			"$@" >&2 9>&-
			touch .complete
		) 9>"$dir.lock"
	fi
	echo "$dir"
}

# digest: a short name for what is on standard input.
digest() {
	sha256sum | cut -c1-12
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		command -v sudo >/dev/null || die "there is no sudo, so run this as root: $*"
		sudo "$@"
	fi
}

# dependencies_of FILE.ko: the modules that must be loaded before it.
dependencies_of() {
	modinfo -F depends "$1" | tr , ' '
}
