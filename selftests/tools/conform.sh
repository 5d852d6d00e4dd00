#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# atomicq conform, on the backend under test.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

# recorded FILE: the ops on its input are those that differ, as docs/semantics.md lists them.
recorded() {
	cat >expected
	xzcat "$data/$1.xz" >"$1" && exits 1 aq conform --verbose --summary "$1" &&
		grep -v ', 0 failed$' out | cmp -s expected - && ran_as_asked
}

generated() {
	exits 0 aq conform --verbose --random 32 --seed "${ATOMICQ_TEST_SEED:-1}" &&
		grep -qx '[1-9][0-9]* passed, 0 failed' out && ran_as_asked
}

mismatches() {
	cat >wrong.vec <<-'EOF'
		add.u32 1 2 3
		add.f16 3c00 3c00 4001
		cmpswap.b128 1 1 ffeeddccbbaa99887766554433221100 ffeeddccbbaa99887766554433221100
		load.u8 7 7
		add.u32 ffffffff 2 2
	EOF
	cat >expected <<-'EOF'
		wrong.vec:2: add.f16 3c00 3c00: expected 4001, got 4000 from a single atomic
		wrong.vec:5: add.u32 ffffffff 00000002: expected 00000002, got 00000001 from a single atomic
		3 passed, 2 failed
	EOF
	exits 1 aq conform wrong.vec && cmp -s expected out
}

nans() {
	cat >nans.vec <<-'EOF'
		add.f16 7c01 0 7e00
		mul.f64 7ff0000000000000 0 fff8000000000000
		add.f16 3c00 3c00 7e00
		add.f16 7c01 0 7c00
		add.u16 7c01 0 7e00
	EOF
	cat >expected <<-'EOF'
		add.u16: 0 passed, 1 failed
		add.f16: 1 passed, 2 failed
		mul.f64: 1 passed, 0 failed
		2 passed, 3 failed
	EOF
	exits 1 aq conform --any-nan --summary nans.vec && cmp -s expected out &&
		exits 1 aq conform nans.vec && grep -qx '0 passed, 5 failed' out
}

printed() {
	atomicq conform --print --random 3 >all.vec && exits 0 aq conform --random 3 &&
		grep -qx "$(wc -l <all.vec) passed, 0 failed" out && prints "$(cat out)" aq conform all.vec
}

check "an H200's instructions" recorded h200.vec <<-'EOF'
	add.f64: 3012 passed, 204 failed
	sub.f64: 608 passed, 196 failed
	mul.f64: 566 passed, 238 failed
	min.f64: 774 passed, 30 failed
	max.f64: 774 passed, 30 failed
	firstbit.u32: 886 passed, 18 failed
	firstbit.u64: 886 passed, 18 failed
	77538 passed, 734 failed
EOF
check 'generated vectors, for every op and type' generated
check 'each mismatch is listed, in order' mismatches
check '--any-nan and --summary' nans
only_with_cpu_backend
check "an H200's OpenCL builtins" recorded h200-opencl.vec <<-'EOF'
	add.f64: 712 passed, 92 failed
	sub.f64: 608 passed, 196 failed
	mul.f64: 566 passed, 238 failed
	min.f64: 774 passed, 30 failed
	max.f64: 774 passed, 30 failed
	mad24.u32: 45 passed, 407 failed
	mad24.i32: 87 passed, 365 failed
	firstbit.u8: 398 passed, 54 failed
	firstbit.u16: 398 passed, 54 failed
	firstbit.u32: 434 passed, 18 failed
	firstbit.u64: 434 passed, 18 failed
	51538 passed, 1502 failed
EOF
check '--print gives the generated cases as a file' printed
finish
