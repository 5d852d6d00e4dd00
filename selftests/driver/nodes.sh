#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Three nodes, two of them with an engine each. It reloads the module.
# shellcheck disable=SC2317 # check calls the functions

module=${ATOMICQ_TEST_MODULE:-/lib/modules/atomicq.ko}
if [ "$(id -u)" != 0 ] || [ ! -f "$module" ] || ! rmmod atomicq; then
	printf '1..1\nok 1 nodes # SKIP needs root, an unused module and ATOMICQ_TEST_MODULE\n'
	exit 4
fi
scratch=$(mktemp -d) && cd "$scratch" || exit 1
printf 'buffer b u32 4 device\nscatter add.u32 b - 7\nprint b\n' >job.aq
count=0 result=0

check() {
	count=$((count + 1))
	if "$1" >log 2>&1; then
		echo "ok $count $1"
	else
		sed 's/^/# /' log
		echo "not ok $count $1"
		result=1
	fi
}

on_ring() {
	atomicq run --backend kernel --engine ring "$@" job.aq
}

ring_jobs() {
	atomicq info --backend kernel --node "$1" --json | tr -d ' \n' | sed 's/.*"ring":\([0-9]*\),.*/\1/'
}

count_is_bounded() {
	! insmod "$module" nodes=0 && ! insmod "$module" nodes=17
}

each_engine_serves_its_node() {
	atomicq info --node 1 --wait-ring 30 && atomicq info --node 2 --wait-ring 30 &&
		on_ring --node 2 | grep '7 7 7 7' && [ "$(ring_jobs 2)" -gt 0 ] && [ "$(ring_jobs 1)" = 0 ]
}

default_is_node_0() {
	on_ring 2>&1 | grep 'no engine'
}

environment_chooses_and_the_option_wins() {
	ATOMICQ_NODE=1 on_ring && ATOMICQ_NODE=1 on_ring --node 0 2>&1 | grep 'no engine'
}

missing_node_is_named() {
	on_ring --node 3 2>&1 | grep 'no node 3' && ATOMICQ_NODE=x on_ring 2>&1 | grep ATOMICQ_NODE
}

loss_of_one_engine_spares_the_other() {
	kill -KILL "$first" && ! wait "$first" && on_ring --node 1 2>&1 | grep lost && on_ring --node 2
}

echo 1..6
# The kernel logs a refused parameter as an error.
read -r level _ </proc/sys/kernel/printk
echo 1 >/proc/sys/kernel/printk
check count_is_bounded
echo "$level" >/proc/sys/kernel/printk

insmod "$module" nodes=3
atomicq engine --backend cpu --size 1M --node 1 >/dev/null &
first=$!
ATOMICQ_NODE=2 atomicq engine --backend cpu --size 1M >/dev/null &
second=$!
check each_engine_serves_its_node
check default_is_node_0
check environment_chooses_and_the_option_wins
check missing_node_is_named
check loss_of_one_engine_spares_the_other

kill $second
wait
for _ in $(seq 100); do
	rmmod atomicq 2>/dev/null && break
	sleep 0.1
done
# shellcheck disable=SC2086 # one parameter a word
insmod "$module" $ATOMICQ_VM_MODULE_ARGS || result=1
rm -r "$scratch"
exit $result
