# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154,SC2034 # selftests/vm shares its variables
# A copy of selftests/vm that needs only bash and coreutils from its host. QEMU brings its own libc
# and loader. The engine cannot, since it loads the host's GPU driver: it needs glibc 2.36 or later.

pack_qemu() {
	local program tcg=/usr/lib/x86_64-linux-gnu/qemu/accel-tcg-x86_64.so

	program=$(command -v qemu-system-x86_64)
	mkdir -p "$1"
	cp -Lt "$1" "$program" "$tcg" /lib64/ld-linux-x86-64.so.2 /usr/share/seabios/bios-256k.bin \
		/usr/share/qemu/{kvmvapic.bin,linuxboot_dma.bin}
	copy_libraries "$1" "$program" "$tcg"
}

pack_folder() {
	mkdir -p "$1"/{build,packed,scripts,selftests}
	cp -R "$top"/selftests/vm{,.d} "$1/selftests"
	cp "$top/scripts/lib.sh" "$1/scripts"
	cp -PR "$build"/{atomicq,examples,libatomicq*.so*} "$1/build"
	cp -L /lib/x86_64-linux-gnu/libdrm.so.2 "$1/build"
	cp -L "$kernel_image" "$1/packed/vmlinuz"
	cp -Lt "$1/packed" "$work/system.cpio" "$busybox"
	echo "$kernel" >"$1/packed/kernel"
	pack_qemu "$1/packed/qemu"
}

pack_make() {
	if [[ $1 == *.tar.xz ]]; then
		pack_folder "$work/atomicq-vm"
		tar -C "$work" -c atomicq-vm | xz -T0 -1 >"$1"
	else
		pack_folder "$1"
	fi
}

pack_use() {
	[[ ! $module && ! $pack ]] || die "--module and --pack need the source tree"
	busybox=$packed/busybox
	kernel_image=$packed/vmlinuz
	ln -s "$packed/system.cpio" "$work/system.cpio"
	export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$build
	qemu=(env QEMU_MODULE_DIR="$packed/qemu" "$packed/qemu/ld-linux-x86-64.so.2"
		--library-path "$packed/qemu/lib" "$packed/qemu/qemu-system-x86_64" -L "$packed/qemu")
}
