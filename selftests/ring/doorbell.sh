#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Boots a guest with ivshmem-doorbell. Its aperture is so large that it is mapped write-back,
# where the other guests' is not.

self=$(realpath "$0")
tests=${ATOMICQ_BUILD:?}/selftests/driver
count=0 result=0
output=$("${self%/*}/../vm" --no-build --kernel "${ATOMICQ_TEST_KERNEL:-6.12}" --timeout 300 \
	--ring "${ATOMICQ_TEST_SERVER:-cpu}" --ivshmem doorbell --ring-size 1024 \
	--put "$tests/doorbell" -- sh -c 'atomicq info --backend kernel; ./doorbell -f real_engine' 2>&1)
status=$?
echo "$output" | sed 's/^/# /'

check() {
	count=$((count + 1))
	if [ $status = 0 ] && echo "$output" | grep -q "$2" && ! echo "$output" | grep -q "$3"; then
		echo "ok $count $1"
	else
		echo "not ok $count $1"
		result=1
	fi
}

echo 1..2
check "the engine and the guest ring each other" 'pass:2 fail:0' SKIP
check "an aperture of 1 GiB is mapped write-back" 'state.*ready' uncached
exit $result
