#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Suspends a guest to RAM under the host's engine, which turns its ivshmem device off and on.
# It has one CPU. Under QEMU 7.2's emulation, waking a second can end in a double fault, with
# garbage in EFLAGS after a cmpxchg16b, before any device has resumed.

self=$(realpath "$0")
tests=${ATOMICQ_BUILD:?}/selftests/driver
count=0 result=0
sleep='./suspend -f suspend && dmesg | grep "Waking up from system sleep state S3"'

# check DEVICE COMMAND DESCRIPTION
check() {
	count=$((count + 1))
	if output=$(ATOMICQ_TEST_SUSPEND_TO_RAM=1 ATOMICQ_TEST_STRICT=1 "${self%/*}/../vm" --no-build \
		--kernel "${ATOMICQ_TEST_KERNEL:-6.12}" --timeout 200 --cpus 1 \
		--ring "${ATOMICQ_TEST_SERVER:-cpu}" --ivshmem "$1" \
		--put "$tests/suspend" --put "$tests/doorbell" -- sh -c "$2" 2>&1); then
		verdict=ok
	else
		verdict="not ok" result=1
	fi
	echo "$output" | sed 's/^/# /'
	echo "$verdict $count $3"
}

# The fault shows without the module too. On this kernel, driver/suspend runs with pm_test instead.
if [ "${ATOMICQ_TEST_KERNEL:-}" = debug ]; then
	printf '1..1\nok 1 suspend to RAM # SKIP %s\n' \
		"the debug kernel's virtio console, which carries the result, stays silent after it"
	exit 4
fi

echo 1..2
check plain "$sleep" "ivshmem-plain keeps its engine, its buffers and its jobs"
check doorbell "$sleep && ./doorbell -t rings_and_is_rung" \
	"ivshmem-doorbell does too, and both sides still ring"
exit $result
