#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# A guest loses power in the middle of its jobs, and boots again under the same engine.
# ATOMICQ_TEST_SERVER is the engine's backend (default cpu).

boots=2

if [ -n "$ATOMICQ_VM" ]; then
	graph --backend kernel --engine ring | sed "s/^/boot $ATOMICQ_VM_BOOT: /"
	[ "$ATOMICQ_VM_BOOT" -lt $boots ] || exit 0
	# These leave device buffers in the engine, and requests in the ring.
	printf 'buffer b u32 1000000 device\nscatter add.u32 b - 1\n' >job.aq
	while atomicq run --backend kernel --engine ring job.aq; do : >script.ran; done &
	script=$!
	while graph --backend kernel --engine ring >/dev/null; do : >graph.ran; done &
	graph=$!
	# Cut the power only once both are seen to work, and are still at it.
	while kill -0 $script && kill -0 $graph; do
		[ -e script.ran ] && [ -e graph.ran ] && guest-reboot
		sleep 0.1
	done
	exit 1
fi

self=$(realpath "$0")
expected=$("${ATOMICQ_BUILD:?}/examples/graph" --backend cpu | grep '^rank_checksum ') || exit 1
output=$("${self%/*}/../vm" --no-build --kernel "${ATOMICQ_TEST_KERNEL:-6.12}" --timeout 300 \
	--ring "${ATOMICQ_TEST_SERVER:-cpu}" --put "$self" -- "./${self##*/}" 2>&1)
status=$?
echo "$output" | sed 's/^/# /'

echo "1..$boots"
result=0
for boot in $(seq $boots); do
	if [ $status = 0 ] && echo "$output" | grep -qx "boot $boot: $expected"; then
		echo "ok $boot the ring gives the CPU's checksum in boot $boot"
	else
		echo "not ok $boot the ring gives the CPU's checksum in boot $boot"
		result=1
	fi
done
exit $result
