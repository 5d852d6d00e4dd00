#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# atomicq conform, on the backend under test.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

recorded() {
	xzcat "$data/h200.vec.xz" >h200.vec &&
		prints '65679 passed, 0 failed' aq conform --verbose h200.vec && ran_as_asked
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

check 'the vectors recorded on an H200' recorded
check 'generated vectors, for every op and type' generated
check 'each mismatch is listed, in order' mismatches
finish
