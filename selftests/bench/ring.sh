#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# ring.sh BACKEND OTHER.ko [VM OPTION]...: times the ring from a guest, with this host's BACKEND
# behind it. Another build of the module, such as the last release's, is timed in the same boot.
# `make ring-bench` builds what it needs.
set -euo pipefail

top=$(realpath "$(dirname "$0")/../..")
program=${ATOMICQ_BUILD:-$top/build}/selftests/bench/ring
backend=${1:?name a backend} other=${2:?name another atomicq.ko}

# shellcheck disable=SC2016 # for the guest's shell
guest='./ring guest | sed "s/^/this /" && until rmmod atomicq 2>/dev/null; do sleep 0.1; done &&
	insmod "$0" && wait-ring && ./ring guest | sed "s/^/other /"'
{
	"$program" "$backend" | sed 's/^/host /'
	"$top/selftests/vm" --no-build --ring "$backend" --ivshmem doorbell --ring-size 1024 \
		--put "$program" --put "$other" "${@:3}" -- sh -o pipefail -c "$guest" "${other##*/}"
} | awk '
	function ratio(text, target, this, other) {
		printf "%-52s %6s %8.2f %8.2f\n", text, target, this, other
	}

	BEGIN { printf "%-24s %12s %12s\n", "microseconds a job", "median", "worst" }
	{ printf "%-6s %-17s %12s %12s\n", $1, $2, $3, $4; t[$1, $2] = $3 }
	END {
		if (!t["other", "large_host"])
			exit 1
		printf "\n%-52s %6s %8s %8s\n", "speed, as a ratio", "target", "this", "other"
		ratio("after a pause, to the other module", 3,
			t["other", "after_pause"] / t["this", "after_pause"], 1)
		ratio("the same, with a separate call to wait", 3,
			t["other", "after_pause_apart"] / t["this", "after_pause_apart"], 1)
		ratio("1,000 jobs without waiting, to the CPU engine", 0.8,
			t["this", "burst_cpu"] / t["this", "burst_ring"],
			t["other", "burst_cpu"] / t["other", "burst_ring"])
		ratio("16 processes, to one", 1, t["this", "one_process"] / t["this", "many_processes"],
			t["other", "one_process"] / t["other", "many_processes"])
		ratio("the large scatter in device buffers, to the host", 0.8,
			t["host", "large_device"] / t["this", "large_device"],
			t["host", "large_device"] / t["other", "large_device"])
	}'
