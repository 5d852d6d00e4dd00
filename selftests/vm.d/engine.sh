# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # selftests/vm sets the options
# The engine on the host, which serves the file behind the guest's ivshmem device.

aperture='' engine_pid=''

engine_start() {
	local line='' socket=()

	[[ ! $engine_pid ]] || return 1
	# A GPU can map a file only if it is on tmpfs.
	aperture=${aperture:-$(mktemp /dev/shm/atomicq-vm.XXXXXX)}
	[[ $ivshmem == plain ]] || socket=(--socket "$work/ring.sock")
	: >"$work/engine.out"
	"$build/atomicq" engine --backend "$ring" --file "$aperture" --size $((ring_size << 20)) \
		"${socket[@]}" </dev/null >>"$work/engine.out" 2>>"$work/engine.log" &
	engine_pid=$!
	until read -r line <"$work/engine.out" && [[ $line == ready* ]]; do
		if ! kill -0 "$engine_pid" 2>/dev/null; then
			engine_pid=''
			return 1
		fi
		sleep 0.01
	done
}

# After KILL and TERM the engine is gone, and $engine_status is its exit status.
engine_signal() {
	engine_status=0
	[[ $engine_pid ]] || return 0
	{
		kill -"$1" "$engine_pid" || true
		if [[ $1 == KILL || $1 == TERM ]]; then
			kill -CONT "$engine_pid" || true
			wait "$engine_pid" || engine_status=$?
			engine_pid=''
		fi
	} 2>/dev/null
}

# An engine that has died unasked fails the run, whatever the guest made of it.
engine_check() {
	[[ ! $engine_pid ]] || kill -0 "$engine_pid" 2>/dev/null ||
		die "the engine died: $(<"$work/engine.log")"
}

# Carries out a request of the guest's host-engine command.
engine_control() {
	[[ $ring != none ]] || return 1
	engine_check
	case $1 in
	kill | term | stop | cont) engine_signal "${1^^}" ;;
	start) engine_start ;;
	restart) engine_signal KILL && engine_start ;;
	alive) [[ $engine_pid ]] ;;
	rung) grep -qs '^eventfd-count:.*[1-9a-f]' "/proc/$engine_pid"/fdinfo/* ;;
	*) return 1 ;;
	esac
}

engine_finish() {
	engine_check
	engine_signal TERM
	((engine_status == 0)) ||
		die "the engine ended with status $engine_status: $(<"$work/engine.log")"
}
