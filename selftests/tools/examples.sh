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
respelt 'a weight and a time' '/^#/!s/$/ -0.5 1262304000/'
respelt "networkx's attributes" "/^#/!s/\$/ {}/; 2s/{}/{'weight': 2, 'kind': 'a b'}/"
respelt 'attributes, indented' "/^#/!s/.*/  & {}/; 2s/{}/{'weight': 2}/"
respelt 'a weight after a tab' '/^#/!s/$/\t0.5/'
respelt 'a weight, under a header' 's/^# .*/node1 node2 weight/; 1!s/$/ 9/'
respelt 'labels, under a header' 's/^# .*/from to label/; s/ /,/g; 2s/$/,"a, b"/; 3s/$/,,c/'
respelt 'a weight, and the ids the other way round' 's/^# //; s/\(.*\) \(.*\)/\2,\1,w/'
respelt "KONECT's banner" 's/^#.*/% asym positive/; 2s/$/\t4/'
check 'graph: says that it ignores weights' says 0 'only the first two columns' graph_here edges

# same_graph NAME FORMAT PLAIN: the first file is the graph that the second lists.
# shellcheck disable=SC2059 # the formats are the files
same_graph() {
	printf "$2" >edges
	check "graph: $1" prints "$(printf "$3" | graph_here - | sed 's/ 100/ r/g')" graph_here edges
}

matrix='%%%%MatrixMarket matrix coordinate'
same_graph "KONECT's sym" '%% sym unweighted\n%% 3 3 3\n5 6\n6 7\n7 7\n' '5 6\n6 5\n6 7\n7 6\n7 7'
same_graph "KONECT's bip" '%% bip unweighted\n1 1\n2 1\n2 3\n4 2\n' '1 1001\n2 1001\n2 1003\n4 1002'
same_graph 'a general matrix' "$matrix real general\n%% note\n5 5 2\n1 2 .5\n3 2 1e3\n" '1 2\n3 2'
check 'graph: says that it leaves out lone nodes' says 0 "2 of the matrix's nodes" graph_here edges
same_graph 'a symmetric matrix' "$matrix pattern symmetric\n3 3 2\n2 1\n3 3\n" '2 1\n1 2\n3 3'
same_graph 'a rectangular matrix' "$matrix pattern general\n2 3 2\n1 2\n2 3\n" '1 1002\n2 1003'

# bad_edges NAME FORMAT CAUSE
bad_edges() {
	# shellcheck disable=SC2059 # the format is the file
	printf "$2" >edges
	check "graph: $1" refuses "edges$3" graph_here edges
}

bad_edges 'one id' '1 2\r\n3\r\n' ':2: an edge needs two node ids'
bad_edges 'an adjacency list' '1 2 5\n2 5\n' ':2: the number of fields changes'
bad_edges 'a line of sizes, under a title' 'graph\n2 2 1\n1 2\n' ':3: the number of fields changes'
bad_edges 'ids in later columns' 'time,src,dst\n9,1,2\n' ':2: the header puts a node id after'
bad_edges 'thousands' '7 1,234\n' ':1: a node id seems to be split'
bad_edges 'thousands in quotes' '7,"1,234"\n' ':1: a node id seems to be split'
bad_edges 'thousands among commas' '1,000,2,000\n' ':1: a node id seems to be split'
bad_edges 'columns of unknown meaning' 'edge_id,u,v\n100,1,2\n' ':1: which columns hold the node ids'
bad_edges 'a symmetric rectangle' "$matrix pattern symmetric\n3 4 1\n" ':2: a symmetric matrix must'
bad_edges 'a dense matrix' '%%%%MatrixMarket matrix array real general\n' ':1: of Matrix Market'
bad_edges 'a matrix with no sizes' "$matrix pattern general\n1 2\n" ':2: Matrix Market needs'
bad_edges 'a matrix cut short' "$matrix pattern general\n2 2 2\n1 2" ':3: the Matrix Market file'
bad_edges 'a matrix too long' "$matrix pattern general\n2 2 1\n1 2\n2 1\n" ':4: this entry is past'
bad_edges 'a matrix counted from 0' "$matrix pattern general\n2 2 1\n0 1\n" ':3: this entry is past'
bad_edges 'a huge bipartite id' '%% bip\n1 9223372036854775808\n' ':2: the ids of a bipartite'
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
