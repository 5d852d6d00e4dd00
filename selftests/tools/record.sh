#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# atomicq record, on the backend under test.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

records() {
	exits 0 atomicq record --backend "$backend" --random 8 && mv out own.vec &&
		grep -q '^# Recorded on .' own.vec
}

# Both languages define these fully, so the device must agree with atomicq.
agrees() {
	grep -E '^(exchange|cmpswap|add|min|max|and|or|xor|mul_hi|popcount)\.[ui]' own.vec >some.vec &&
		exits 0 atomicq conform --backend cpu --summary some.vec &&
		grep -qx 'cmpswap.u32: 664 passed, 0 failed' out
}

# Both count the leading zeros of 0 as the type's width.
differs() {
	exits 1 atomicq conform --backend cpu own.vec &&
		grep -q 'firstbit.u32 00000000 00000000: expected 00000020, got ffffffff' out
}

check 'the device can be recorded' records
check 'integer atomics agree, in global and local memory' agrees
check 'conform finds a known difference' differs
check 'a device that is not there' says 2 device atomicq record --backend "$backend" --gpu 999
check 'a backend with no instructions' refuses 'cuda or --backend opencl' atomicq record --backend cpu
finish
