#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Checks doorbell.pml with Spin: as it is, and then with each of its four barriers left out.

model=$(dirname "$(realpath "$0")")/doorbell.pml
if ! command -v spin >/dev/null || ! command -v cc >/dev/null || [ ! -f "$model" ]; then
	printf '1..1\nok 1 model # SKIP needs spin, a C compiler and the source tree\n'
	exit 4
fi
scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1

echo 1..5
result=0
for omit in 0 1 2 3 4; do
	name="without barrier $omit, a wake-up is lost" wanted='pan:1: invalid end state'
	[ $omit != 0 ] || name="no wake-up is lost" wanted='errors: 0'
	{ spin -DOMIT=$omit -a "$model" && cc -w -DSAFETY -o pan pan.c && ./pan; } >log 2>&1
	if grep -q "$wanted" log && ! grep -q 'too small\|out of memory' log; then
		grep 'states, stored' log | sed 's/^ */# /'
		echo "ok $((omit + 1)) $name"
	else
		sed 's/^/# /' log
		echo "not ok $((omit + 1)) $name"
		result=1
	fi
done
exit $result
