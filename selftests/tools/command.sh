#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The command line itself, atomicq engine, and atomicq bench.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"
only_with_cpu_backend

has_help() {
	exits 0 atomicq "$1" --help && grep -q "^Usage: atomicq $1" out && grep -q '^Example' out
}

for subcommand in info run conform bench engine; do
	check "$subcommand --help" has_help "$subcommand"
done
check 'no command' refuses 'Usage: atomicq COMMAND' atomicq
check 'an unknown command' refuses "unknown command 'rnu'" atomicq rnu
check 'an unknown option' refuses 'unknown option --hexx' atomicq run --hexx -
check 'an option with no value' refuses '--backend needs a value' atomicq run --backend
check 'an unknown backend lists the rest' refuses 'cuda' atomicq run --backend gpu -
check 'no script' refuses 'name a script' atomicq run
check 'two scripts' refuses "unexpected argument 'b'" atomicq run a b
check 'a bad size' refuses "--size takes a number" atomicq engine --size big
check 'a kernel-backed engine' refuses 'cannot serve its own ring' atomicq engine --backend kernel
check 'a script to a full disk' refuses 'cannot write the output' to_full aq run "$data/tour.aq"
check 'info to a full disk' refuses 'cannot write the output' to_full atomicq info --backend cpu

# engine_stops_on SIGNAL
engine_stops_on() {
	rm -f lines && mkfifo lines || return
	atomicq engine --backend cpu --file aperture --size 4M >lines 2>log &
	pid=$!
	{
		read -r ready
		says 2 aperture atomicq engine --backend cpu --file aperture
		locked=$?
		kill -s "$1" "$pid"
		read -r counters
	} <lines
	wait "$pid" && [ "$locked" = 0 ] && [ "${ready%%:*}" = ready ] &&
		[ "$counters" = 'stopped: 0 jobs, 0 refused, 0 connections' ]
}

check 'an engine keeps its file to itself, and stops on SIGTERM' engine_stops_on TERM
check 'an engine stops on SIGINT' engine_stops_on INT

bench_json() {
	exits 0 aq bench --json --count 8K --wide --work 'add.f32/ordered' --pattern 'zipf*' &&
		[ "$(grep -c '"correct": true' out)" = 1 ] && grep -q '"peer": "plain C"' out
}

# A shape is the same however many are drawn, and differs with the seed.
bench_shapes() {
	shape() {
		aq bench --json --suite random --count 8K --work 'max*' --pattern '*#2' "$@" |
			grep '"shape"'
	}
	third=$(shape --shapes 3) && [ "$third" = "$(shape --shapes 9)" ] &&
		other=$(shape --seed 2) && [ "$third" != "$other" ]
}

check 'bench --json, with filters' bench_json
check 'bench draws shapes from a seed' bench_shapes
check 'bench with nothing to do' says 2 'nothing matches' aq bench --work add.f33
finish
