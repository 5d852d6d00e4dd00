#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# atomicq info and atomicq bench, on the backend under test.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

available() {
	exits 0 atomicq info --backend "$backend" && grep -q 'available: yes' out
}

# Whatever is missing here, each backend either works or has a problem to tell.
explained() {
	exits 0 atomicq info --json && [ "$(grep -c '"available": \|"to_check": ' out)" = 4 ] &&
		[ "$(grep -c '"available": false' out)" = "$(grep -c '^    "problem": "..*"' out)" ]
}

# advises TEXT COMMAND...: it fails, and reports a problem with TEXT in it.
advises() {
	advice=$1
	shift
	exits 1 "$@" && grep -q "^  problem: .*$advice" out
}

jobs_on_engine() {
	atomicq info --backend kernel | sed -n "/^  jobs:/,\$s/^    $engine: //p"
}

counts_jobs() {
	echo 'buffer t u8 1 local
	add.u8 t[0] 1' >test.aq
	before=$(jobs_on_engine) && prints 0 aq run test.aq && [ "$(jobs_on_engine)" -gt "$before" ]
}

wait_agrees_with_state() {
	if atomicq info --backend kernel | grep -q 'state: ready'; then
		exits 0 atomicq info --wait-ring 0
	else
		says 1 'atomicq engine' atomicq info --wait-ring 0.1
	fi
}

# The guest also has a node of another driver's, which must not be the one named.
advises_permission() {
	node=$(find /sys/devices/platform/atomicq -name 'accel[0-9]*' -o -name 'renderD*')
	advises "no permission to open /dev/.*/${node##*/}; join the group" \
		su nobody -c 'atomicq info --backend kernel'
}

# Only that the results are right: speed is no test's business.
benches() {
	exits 0 aq bench --count 8K --repeat 1 "$@" && grep -q '^[1-9][0-9]* results, 0 wrong' out
}

check 'info finds the backend' available
check 'info explains every backend' explained
[ -d /sys/module/atomicq ] ||
	check 'info says to load the module' advises 'modprobe atomicq' atomicq info --backend kernel
# Only a guest's node is known to be root's alone.
[ -z "$ATOMICQ_VM" ] || check 'info says how to get permission' advises_permission
if [ "$backend" = kernel ]; then
	check 'info --wait-ring' wait_agrees_with_state
	[ "$engine" = auto ] || check "info counts the module's jobs" counts_jobs
	check 'bench: scatters' benches --pattern bins256 --work '*.f32/*,cmpswap.u32/*'
else
	check 'bench: scatters' benches --suite scatter,rows,sizes --pattern 'one,bins256'
	check 'bench: every op' benches --suite floor --pattern bins256 --work '*.?32/*'
	check 'bench: shapes' benches --suite random --shapes 8
	check 'bench: hard operands' benches --suite operands --work '*.f16/*'
	check 'bench: wide operands that cancel' \
		benches --suite operands --pattern wide-cancel --work '*.f32/*'
	check 'bench: jobs' benches --suite copy,mixed,latency,idle
fi
finish
