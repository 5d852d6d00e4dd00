#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# The examples, on the backend under test.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

graph_here() {
	graph --backend "$backend" --engine "$engine" "$@"
}

# Two components: 7 has three in-edges, and passes all its rank to 5000000000.
cat >small <<'EOF'
# from to
1 7
2 7
3 7
7 5000000000
3 2
20 21
EOF
# The checksum is of the ranks that a plain f32 loop gives.
small='nodes 7
edges 6
largest_component 5
top_rank 5000000000 7 21
rank_checksum 7dc441f0addcbfec'

same_as_cpu() {
	prints "$skewed" graph_here --rounds 10 --verbose "$@" && ran_as_asked
}

# A chain in a scrambled order takes the most rounds to label.
long_chain() {
	awk 'BEGIN { for (i = 1; i < 500; i++) print i * 37 % 503, (i + 1) * 37 % 503 }' >chain
	exits 0 graph_here --rounds 0 chain && grep -qx 'largest_component 500' out
}

skewed=$(graph --backend cpu --rounds 10)
check 'graph: a small one with known answers' prints "$small" graph_here small
check 'graph: a long chain' long_chain
check "graph: the cpu backend's bits, on host buffers" same_as_cpu
check "graph: the cpu backend's bits, on device buffers" same_as_cpu --device

export ATOMICQ_BACKEND="$backend"
check first exits 0 first
check hashtable exits 0 hashtable
if [ "$backend" = kernel ]; then
	check sharing exits 0 sharing
else
	check 'sharing says that it needs the module' says 77 'needs the kernel module' sharing
fi

only_with_cpu_backend
check emulator exits 0 emulator

for how in $ways_to_save; do
	resave "$how" <small >edges
	check "graph: edges with $how" prints "$small" graph_here - <edges
done

# respelt NAME SED_SCRIPT
respelt() {
	sed "$2" small >edges
	check "graph: edges with $1" prints "$small" graph_here edges
}

respelt commas 's/ /,/'
respelt 'a header line' 's/^# //'
respelt 'a comment that only looks like a header' 's/^# .*/# Topology from the crawl/'
respelt 'the columns the other way round' 's/^# //; s/\(.*\) \(.*\)/\2,\1/'
respelt 'quotes, semicolons and empty cells' 's/^# //; s/\(.*\) \(.*\)/"\1";"\2";;/'

# bad_edges NAME FORMAT CAUSE
bad_edges() {
	# shellcheck disable=SC2059 # the format is the file
	printf "$2" >edges
	check "graph: $1" refuses "edges$3" graph_here edges
}

bad_edges 'one id' '1 2\r\n3\r\n' ':2: an edge needs two node ids'
bad_edges 'a third column' '1 2 5\n' ':1: more than two fields'
bad_edges 'a negative id' '1 -2\n' ':1: node ids are whole numbers'
bad_edges 'names for ids' 'ann bob\nbob cy\n' ':2: node ids are whole numbers'
bad_edges 'an id past 64 bits' '1 18446744073709551616\n' ':1: node ids are whole numbers'
bad_edges "a spreadsheet's error" '1,2\n#N/A,3\n' ":2: a spreadsheet's error"
bad_edges 'an empty field' 'src,dst,w\n1,,7\n' ':2: a field is empty'
bad_edges UTF-16 '\377\3761\0 \0' ':1: this is UTF-16'
bad_edges gzip '\037\213\010' ':1: this is compressed'
bad_edges 'no edges' '# nothing\n' ': there are no edges'
check 'graph: a full disk' says 1 'cannot write the output' to_full graph_here small
finish
