# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # selftests/vm sets the options
# The guest's initramfs, in two halves: the system, and what belongs to one run.

busybox=/bin/busybox

# The paths of the shared libraries that the programs load, but for our own.
libraries_of() {
	{ ldd "$@" 2>/dev/null || true; } | sed -En '/libatomicq/d; s|^\s.*=> (/\S+) .*|\1|p' | sort -u
}

# copy_libraries ROOT PROGRAM...
copy_libraries() {
	mkdir -p "$1/lib"
	libraries_of "${@:2}" | xargs -r cp -Lt "$1/lib"
}

archive_folder() {
	(cd "$1" && find . | "$busybox" cpio -o -H newc -R 0:0 2>/dev/null)
}

# The loader, and the libraries that the tests need. ldd cannot tell those of another architecture.
copy_runtime() {
	local triplet=x86_64-linux-gnu loader=lib64/ld-linux-x86-64.so.2 name
	local names=(libc.so.6 libm.so.6 libgcc_s.so.1 libdrm.so.2)

	if [[ $arch == arm64 ]]; then
		triplet=aarch64-linux-gnu loader=lib/ld-linux-aarch64.so.1
		names+=(libatomic.so.1 libgmp.so.10 libmpfr.so.6)
	fi
	cp "$sysroot/$loader" "$1/$loader"
	for name in "${names[@]}"; do
		cp "$(find "$sysroot"{,/usr}/lib/$triplet/ -maxdepth 1 -name "$name" -print -quit)" "$1/lib"
	done
}

image_make_system() {
	local root=$work/system file

	mkdir -p "$root"/{bin,dev,etc,lib/modules,lib64,proc,sys,tmp,usr/bin,work}
	cp "$sysroot$busybox" "$root/bin"
	ln -s busybox "$root/bin/sh"
	cp "$parts"/guest/* "$root/usr/bin"
	mv "$root/usr/bin/init" "$root"
	printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/sh >"$root/etc/passwd"
	printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"

	for file in "$guest_build"/atomicq "$guest_build"/examples/*; do
		[[ ! -f $file || $file == *-mpi ]] || cp "$file" "$root/usr/bin"
	done
	[[ ! -f $guest_build/libatomicq.so.1 ]] || cp "$guest_build/libatomicq.so.1" "$root/lib"
	copy_runtime "$root"
	copy_libraries "$root" "$root"/usr/bin/*

	cp "$module" "$root/lib/modules/atomicq.ko"
	# shellcheck disable=SC2046
	kernel_load_order virtio_pci virtio_console vgem $(dependencies_of "$module") |
		awk '!seen[$0]++' | while read -r file; do
		cp "$file" "$root/lib/modules"
		echo "${file##*/}"
	done >"$root/lib/modules/order"
	archive_folder "$root" >"$1"
}

# Quotes each argument for the guest's shell, which does not know bash's $'...'.
quote() {
	local word

	for word; do
		printf "'%s' " "${word//\'/\'\\\'\'}"
	done
}

image_make_job() {
	local root=$work/job name programs

	mkdir -p "$root"/{etc,work}
	if ((${#puts[@]})); then
		cp -RLt "$root/work" -- "${puts[@]}"
		mapfile -t programs < <(find "$root/work" -type f -perm -u+x)
		# A packed copy's host has another libc, which must not replace the guest's.
		[[ -d $packed ]] || copy_libraries "$root" "${programs[@]}"
	fi
	{
		for name in ${!ATOMICQ_TEST_*} ${ATOMICQ_BACKEND+ATOMICQ_BACKEND}; do
			echo "export $name=$(quote "${!name}")"
		done
		echo "export ATOMICQ_VM=$(quote "$kernel") ATOMICQ_VM_RING=$ring"
		echo "export ATOMICQ_VM_MODULE_ARGS=$(quote "$module_args")"
		echo "time_limit=$timeout cpus=$cpus"
		echo "set -- $(quote "${command[@]}")"
	} >"$root/etc/job"
	archive_folder "$root" >"$1"
}
