# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154,SC2054 # selftests/vm sets the options; QEMU's have commas
# One boot. The serial console carries the kernel's log, and three virtio ports carry the command's
# two outputs and the guest's requests.

qemu=(qemu-system-x86_64)
qemu_pid=''

# What the guest may take beyond the command's own time, to boot and to shut down.
grace_seconds=300

machine_options() {
	local cmdline="oops=panic panic=-1 mitigations=off cryptomgr.notests printk.devkmsg=on"
	local machine=q35,sata=off,smbus=off cpu=max,la57=off

	cmdline+=" console_msg_format=syslog loglevel=$([[ $log ]] && echo 8 || echo 5) ATOMICQ_VM_BOOT=$1"
	if [[ $arch == arm64 ]]; then
		# It has the LSE atomics, and none of the extensions that are slow to emulate.
		qemu=(qemu-system-aarch64) machine=virt,gic-version=3 cpu=neoverse-n1
		cmdline+=" console=ttyAMA0"
	else
		cmdline+=" console=ttyS0 tsc=reliable no_timer_check"
		# Under emulation, a CPU that runs code while another patches it can keep a stale
		# translation of the int3 that the kernel put there, and oops. Booting patches the
		# scheduler's hottest paths, so it is done on one CPU, and init starts the others.
		[[ $accel == tcg ]] && cmdline+=" maxcpus=1 noreplace-smp" || cpu=host
	fi
	options=(
		-nodefaults -no-user-config -no-reboot -display none -machine "$machine"
		-accel "$accel" -cpu "$cpu" -smp "$cpus" -m "$memory"
		-kernel "$kernel_image" -initrd "$work/initramfs" -append "$cmdline"
		-serial "file:$work/console" -device virtio-serial-pci,max_ports=4
		-chardev "file,id=out,path=$work/out" -device virtserialport,chardev=out,nr=1
		-chardev "file,id=err,path=$work/err" -device virtserialport,chardev=err,nr=2
		-chardev "pipe,id=ctl,path=$work/ctl" -device virtserialport,chardev=ctl,nr=3
	)
	[[ $ring != none ]] || return 0
	if [[ $ivshmem == doorbell ]]; then
		options+=(-chardev "socket,id=ring,path=$work/ring.sock" -device ivshmem-doorbell,chardev=ring)
	else
		options+=(
			-object "memory-backend-file,id=ring,share=on,mem-path=$aperture,size=${ring_size}M"
			-device ivshmem-plain,memdev=ring
		)
	fi
}

machine_stop() {
	[[ $qemu_pid ]] || return 0
	kill -KILL "$qemu_pid" 2>/dev/null || true
	wait "$qemu_pid" 2>/dev/null || true
	qemu_pid=''
}

# Answers the guest until it says how the run ended, and leaves that in $outcome.
machine_serve() {
	local deadline=$((SECONDS + timeout + grace_seconds)) line='' part

	while ((SECONDS < deadline)); do
		if ! IFS= read -r -t 0.5 -u "$requests" part; then
			line+=$part
			kill -0 "$qemu_pid" 2>/dev/null && continue
			outcome="the guest stopped early. $(<"$work/qemu.log")"
			return
		fi
		outcome=$line$part line=''
		[[ $outcome == engine\ * ]] || return 0
		if engine_control "${outcome#engine }"; then
			echo ok >&"$replies"
		else
			echo failed >&"$replies"
		fi
	done
	outcome=timeout
}

# machine_run NUMBER
machine_run() {
	local options requests replies out_pid err_pid

	rm -f "$work"/{out,err,ctl.in,ctl.out}
	mkfifo "$work"/{out,err,ctl.in,ctl.out}
	: >"$work/console"
	cat "$work/out" &
	out_pid=$!
	cat "$work/err" >&2 &
	err_pid=$!
	exec {requests}<>"$work/ctl.out" {replies}<>"$work/ctl.in"

	# Opened here as well, so that the readers see their end even if QEMU never starts.
	machine_options "$1"
	"${qemu[@]}" "${options[@]}" </dev/null >"$work/qemu.log" 2>&1 3>"$work/out" 4>"$work/err" &
	qemu_pid=$!
	machine_serve
	machine_stop
	wait "$out_pid" "$err_pid" || true
	exec {requests}>&- {replies}>&-
}

# Once init has started, every message of warning level or worse counts, but for those that come
# with any out-of-tree module or from a slow host. Before that, only reports of bugs do.
machine_check_log() {
	local harmless='out-of-tree module taints|hrtimer: interrupt took|clocksource|sched: .*(throttl|lagged)'
	local warnings

	# The last is kmemleak's own allocation taking an injected fault; it then scans the whole object.
	harmless+='|hogged CPU for|kmemleak: Cannot allocate a scan area'
	# QEMU's clock causes these around a suspend, the second on a slow host.
	harmless+='|Could not disable RealTimeClock events|hpet: Lost [0-9]+ RTC interrupts'
	[[ ! $log ]] || cat "$work/console" >>"$log"
	warnings=$(tr -d '\r' <"$work/console" | awk -v harmless="$harmless" '
		/vm: init started/ { started = 1; next }
		/BUG:|WARNING:|UBSAN:|Oops|Kernel panic/ { broken = 1 }
		broken || (started && /^<[0-4]>/ && $0 !~ harmless)')
	[[ $warnings ]] || return 0
	head -n 400 <<<"$warnings" >&2
	[[ $outcome == timeout ]] || die "the kernel warned"
}
