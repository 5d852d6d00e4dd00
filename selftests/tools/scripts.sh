#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# atomicq run, on the backend under test.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"

known_case() {
	case $1 in
	*/bad-indices.aq) says 1 "$1:5: the index at position 1" aq run --hex --verbose "$1" ;;
	*) exits 0 aq run --hex --verbose "$1" ;;
	esac && cmp -s "${1%.aq}.out" out && ran_as_asked
}

# A script's "# -> " comments are its output.
as_commented() {
	prints "$(sed -n 's/^[a-z].*# -> *//p' "$1")" aq run "$1"
}

# script NAME, with the script as input.
script() {
	cat >test.aq
	check "$1" as_commented test.aq
}

for file in "$data"/cases/*.aq; do
	check "cases/${file##*/}" known_case "$file"
done
check 'the tour' as_commented "$data/tour.aq"

script 'print shows each kind of buffer at its own point in the job' <<'EOF'
buffer h u8 2 = 1
buffer d u8 2 device = 2
buffer l u8 2 local
print h		# -> 1 0
print d		# -> 2 0
print l		# -> 0 0
copy l d
fill d 9
scatter add.u8 h - l
print h		# -> 3 0
print d		# -> 9 9
print l		# -> 2 0
EOF

script 'copy and fill take slices' <<'EOF'
buffer a i16 6 = 1 2 3 4 5 6
buffer b u32 2 device
copy a[4:] a[:2]
fill a[1:3] -1
print a		# -> 1 -1 -1 4 1 2
copy b[1:] a[4:]
print b		# -> 0 131073
print a[3:5]	# -> 4 1
EOF

script 'offsets, strides, steps and a pitch' <<'EOF'
buffer t u32 8
buffer i i64 5 = 9 1 9 0 9
buffer v u32 4 = 1 2 3 4
buffer old u32 5 = 7 7 7 7 7
buffer live u8 3 = 0 0 1
scatter add.u32 t[1::4] i[1::2] v row=2
print t		# -> 0 3 4 0 0 1 2 0
scatter add.u32 t[1::4] - v[::1:2] row=2 old=old[1:]
print t		# -> 0 4 7 0 0 3 6 0
print old	# -> 7 3 4 1 2
scatter add.u32 t i[3::0] v[3::0] count=5
scatter exchange.u32 t[6:] - 5 mask=live[::2]
print t		# -> 20 4 7 0 0 3 6 5
EOF

printf '%s\n' 'buffer t u32 2' 'buffer v u32 2' 'buffer s u32 2 = 0 2' \
	'scatter add.u32 t - v source=s' >test.aq
check 'a bad source' says 1 'test.aq:4: the index or source at position 1' aq run test.aq

script 'mad, a source and narrow indices' <<'EOF'
buffer y f32 6
buffer x f32 6 = 1 2 3 4 5 6
buffer rows u8 4 = 2 0 2 0
buffer columns i16 4 = 2 0 1 2
buffer weights f32 4 = 4 2 1 3
scatter mad.f32 y rows x weights[::1:0] source=columns row=2 mode=exact
print y			# -> 17 22 0 0 23 28
mad.f32 y[0] 2 0.25	# -> 17
scatter exchange.f32 y rows x[:2] source=columns bounds=drop
print y			# -> 1 22 2 0 23 28
scatter add.f32 y rows x[:0] source=columns bounds=drop
scatter add.f32 y rows x[5::0] source=columns
print y			# -> 13 22 14 0 23 28
EOF

script 'an image with strides, and one over a buffer' <<'EOF'
image padded u8 2d 2 2 strides=1,4 device = 1 2 3 4
add.u8 padded[1, 1] 10	# -> 4
print padded		# -> 1 2 3 14
print padded[0:]	# -> 1 2 0 0 3 14
buffer b u16 7
image turned u16 2d 2 3 strides=3,1 over=b[1:]
buffer x u32 2 = 1 0
buffer y i64 2 = 0 2
scatter add.u16 turned x,y 5
print b			# -> 0 0 0 5 5 0 0
print turned		# -> 0 5 0 0 5 0
EOF

script "an op's type need not be its buffer's, and bounds=drop drops" <<'EOF'
buffer t u32 1 = 0x04030201
add.u8 t[3] 1 scope=work_group order=acq_rel	# -> 4
add.u8 t[4] 1 bounds=drop			# -> 0
add.u8 t[-1] 1 bounds=drop			# -> 0
buffer none u32 0
scatter add.u32 t none 1
print none					# ->
print t						# -> 84083201
EOF

many_prints() {
	awk 'BEGIN { print "buffer t u64 1"; for (i = 0; i < 1100; i++) print "add.u64 t[0] 1\nprint t" }' >many.aq
	exits 0 aq run many.aq && [ "$(tail -n 1 out)" = 1100 ] && [ "$(wc -l <out)" = 2200 ]
}

check 'more prints than a job may have buffers' many_prints
finish
