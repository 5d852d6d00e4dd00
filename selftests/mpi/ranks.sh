#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# libatomicq-mpi and graph-mpi, under mpirun.
# shellcheck disable=SC2317 # check() calls the functions

programs=$(cd "$(dirname "$0")" && pwd)
if [ ! -x "$programs/random" ] || ! command -v mpirun >/dev/null; then
	printf '1..1\nok 1 mpi # SKIP it needs MPI; run scripts/setup mpi, and build again\n'
	exit 4
fi

# shellcheck source=lib/mpirun.sh
. "$programs/lib/mpirun.sh"
# shellcheck source=../tools/lib/tap.sh
. "$programs/../tools/lib/tap.sh"

cases=260
[ "${ATOMICQ_TEST_LONG:-0}" = 0 ] || cases=3000

random_scatters() {
	exits 0 on "$1" "$programs/random" "$cases" &&
		grep -Eq "^$cases cases; in rounds: ([1-9][0-9]* [a-z]+[,;] ){3}" out
}

# like_graph RANKS ARGUMENT...
like_graph() {
	ranks=$1
	shift
	prints "$(graph --backend cpu "$@")" on "$ranks" graph-mpi --backend "$backend" "$@"
}

for n in 1 2 3 4 7; do
	check "$n ranks give the bits of one process" random_scatters $n
	check "graph-mpi on $n ranks" like_graph $n --rounds 5
done
printf '%% bip\n1 1\n2 1\n' >tiny
check 'graph-mpi with more ranks than edges or nodes' like_graph 4 --rounds 2 tiny
check 'graph-mpi on device buffers' like_graph 3 --rounds 3 --device
check 'errors are collective' exits 0 on 3 "$programs/errors"
check 'a device that keeps its jobs on the CPU' exits 0 on 2 "$programs/corners" cpu-engine

over_tcp() {
	exits 0 "$programs/lib/two-networks.sh" 4 "$programs/random" 260 &&
		grep -q '^260 cases' out && grep -Eq '^[0-9]{7,} bytes came' err
}

only_with_cpu_backend
[ "${ATOMICQ_TEST_LONG:-0}" = 0 ] || check 'two network namespaces, over TCP' over_tcp
echo '1 x' >bad
check 'graph-mpi refuses a bad file' refuses 'bad:1: node ids' on 2 graph-mpi bad
check 'graph-mpi refuses a pipe' refuses 'must be a regular one' on 2 graph-mpi -
check 'rows past 2^32, and an earlier job' exits 0 on 3 "$programs/corners" long-keys earlier-job

dies() {
	timeout 120 mpirun -n 3 "$programs/corners" death >out 2>err </dev/null
	status=$?
	[ "$status" != 0 ] && [ "$status" != 124 ] && ! grep -q 'returned 0' out &&
		grep -q 'signal 9' out err
}

check 'a dead rank ends the job' dies
check 'the benchmark checks its own results' \
	exits 0 on 2 atomicq-mpi-bench --adds 10 --rows 8 --repeats 1

# A sanitizer's shadow counts against any limit on memory.
if ldd "$programs/corners" | grep -q libasan; then
	count=$((count + 1))
	echo "ok $count limits on memory # SKIP they cannot be set under ASan"
else
	check "a table larger than any rank's memory limit" exits 0 on 5 "$programs/corners" table
	check 'a rank that runs out of memory' exits 0 on 2 "$programs/corners" out-of-memory
fi
finish
