# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154,SC2034 # selftests/vm shares its variables
# The guest's kernel: one that scripts/fetch provides, or the user's own build.

# The file of each module, by the name under which others depend on it.
declare -A kernel_modules=()

# require_options VALUES OPTION...: adds to $missing those whose value is not among VALUES.
require_options() {
	local option

	for option in "${@:2}"; do
		grep -q "^CONFIG_$option=[$1]" "$kernel/.config" || missing+=" CONFIG_$option=${1: -1}"
	done
}

# A guest that lacks one of these would die or hang with nothing to say.
kernel_check_own() {
	local missing='' image=arch/x86/boot/bzImage

	[[ -f $kernel/.config ]] ||
		die "--kernel is 6.1, 6.12, debug or a kernel's build folder, and there is no $kernel/.config"
	kernel=$(realpath "$kernel")
	if grep -q ^CONFIG_ARM64=y "$kernel/.config"; then
		[[ $arch == arm64 ]] || die "the kernel in $kernel needs --arch arm64"
		image=arch/arm64/boot/Image
		require_options y SERIAL_AMBA_PL011_CONSOLE PCI_HOST_GENERIC
	else
		[[ $arch == x86_64 ]] || die "the kernel in $kernel is not for $arch"
		require_options y X86_64 SERIAL_8250_CONSOLE
	fi
	require_options y BINFMT_ELF BINFMT_SCRIPT BLK_DEV_INITRD CGROUPS DEVTMPFS MODULE_UNLOAD PCI \
		PRINTK PROC_FS SYSFS TMPFS
	require_options ym DRM_GEM_SHMEM_HELPER VIRTIO_CONSOLE VIRTIO_PCI
	[[ ! $missing ]] || die "the VM needs these options, which $kernel/.config lacks:$missing"
	kernel_image=$kernel/$image
	[[ -f $kernel_image && -f $kernel/modules.order ]] ||
		die "there is no $image or no modules.order in $kernel: run make there"
}

kernel_prepare() {
	local folder files file name

	if [[ $kernel == /* ]]; then
		# Since Linux 6.2 the list names objects.
		mapfile -t files < <(sed 's/\.o$/.ko/' "$kernel/modules.order")
		files=("${files[@]/#/"$kernel/"}")
	else
		folder=$("$top/scripts/fetch" kernel "$kernel" ${sysroot:+"$arch"})
		kernel_image=$folder/vmlinuz
		files=("$folder"/modules/*.ko)
	fi
	for file in "${files[@]}"; do
		name=${file##*/}
		kernel_modules[${name//-/_}]=$file
	done
}

# Prints the files of the named modules, each after those it needs. One with no file is built in.
kernel_load_order() {
	local name file

	for name; do
		file=${kernel_modules[${name//-/_}.ko]:-}
		[[ $file ]] || continue
		# shellcheck disable=SC2046 # one module a word
		kernel_load_order $(dependencies_of "$file")
		echo "$file"
	done
}
