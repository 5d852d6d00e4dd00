#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Files as people save them give the same results; bad ones get a message with the cause.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"
only_with_cpu_backend

printf '# a comment\nadd.f16 3c00 3c00 4000\ncmpswap.u8 a a b b\n' >clean.vec
tour=$(aq run "$data/tour.aq")
for how in $ways_to_save; do
	resave "$how" <"$data/tour.aq" >test.aq
	resave "$how" <clean.vec >test.vec
	check "a script with $how" prints "$tour" aq run test.aq
	check "vectors with $how" prints '2 passed, 0 failed' aq conform - <test.vec
done

# bad LINE CAUSE: as line 6 of a script, after one that would print.
bad() {
	printf '%s\n' 'buffer t u32 4' 'buffer i u32 2' 'buffer h f16 2' 'image m u32 2d 2 2' \
		'print t' "$1" >bad.aq
	check "$1" refuses "bad.aq:6: $2" aq run bad.aq
}

bad 'frobnicate t' "unknown statement 'frobnicate'"
bad 'buffer' 'expected a name'
bad 'buffer t u32 1' 't is already declared, on line 1'
bad 'buffer inf f32 1' "'inf' cannot be a name"
bad 'buffer b u31 1' 'unknown type'
bad 'buffer b u32 -1' 'a count must be a whole number'
bad 'buffer b u64 9223372036854775807' '9223372036854775807 is too large'
bad 'buffer b u32 1 2' "unexpected '2'"
bad 'buffer b u32 1 =' 'expected values after ='
bad 'buffer b u32 1 = 1 2' 'more values than the 1 elements of b'
bad 'buffer b u32 1 local = 1' 'a local buffer takes no values'
bad 'buffer b u8 1 = 256' "'256' is out of range for u8"
bad 'buffer b u8 1 = -1' "'-1' is out of range for u8"
bad 'buffer b i8 1 = 128' "'128' is out of range for i8"
bad 'buffer b u8 1 = 0x100' "'0x100' has too many bits for u8"
bad 'buffer b u32 1 = 1.5' "'1.5' is not a value of type u32"
bad 'buffer b f32 1 = 1,5' "'1,5' is not a value of type f32; blanks part values"
bad 'buffer b f32 1 = -0x1' "'-0x1' is not a value of type f32"
bad 'buffer b b128 1 = 1' "'1' must be hexadecimal"
bad 'image b u32 3d 2 2' "expected each of a 3d image's 3 sizes"
bad 'image b u32 cube 2 2 5' 'a cube has square faces'
bad 'image b u32 2d 2 2 strides=1' 'strides= needs 2'
bad 'image b u32 2d 2 2 strides=1,1' 'with these strides, texels overlap'
bad 'image b u32 2d 2 2 over=t[1:]' 'the image spans 16 bytes, but t has 12'
bad 'plus.u32 t[0] 1' 'unknown op'
bad 'and.f32 t[0] 1' 'and is not defined on f32'
bad 'add.u32 nothing[0] 1' "no buffer or image is named 'nothing'"
bad 'add.u32 t 1' 'expected an element, such as t[0]'
bad 'add.u32 t[0 1' "'t[01' must end with"
bad 'add.u32 t[4] 1' 't[4] is out of range'
bad 'add.u64 t[2] 1' 't[2] is out of range: t holds 2 u64'
bad 'add.u32 t[0]' 'add takes 1 operand, not 0'
bad 'cmpswap.u32 t[0] 1 2 3' 'cmpswap takes 2 operands, not 3'
bad 'add.u32 t[0] 1 mode=exact' "unexpected 'mode'; the options here are bounds= scope= order="
bad 'add.u32 t[0] 1 scope = system' 'write scope=VALUE, with no blanks'
bad 'add.u32 t[0] 1 scope=device scope=system' 'scope= is given twice'
bad 'add.u32 t[0] 1 order=strong' 'unknown'
bad 'add.u32 m[0] 1' 'm takes 2 coordinates, not 1'
bad 'add.u32 m[2,0] 1' 'coordinate is out of range'
bad 'add.u16 m[0,0] 1' 'm holds u32, but must have the width of u16'
bad 'scatter add.u32 t' 'expected an index array, or -'
bad 'scatter add.u32 t h 1' 'h holds f16, but indices are'
bad 'scatter add.u32 t i h' 'h holds f16, but must have the width of u32'
bad 'scatter add.u32 t - i' 'i is too short: it covers 2 of the 4 indices'
bad 'scatter add.u32 t i 1 mask=i' 'i holds u32, but must have the width of u8'
bad 'scatter add.u32 t i 1 row=0' 'a row cannot have 0 elements'
bad 'scatter add.u32 t i 1 mode=exact' 'exact mode is for float add only'
bad 'scatter mad.u32 t i 1 1 mode=exact' 'exact mode is for float add only, or float mad'
bad 'scatter add.u32 t i 1 old=t' 'target overlaps'
bad 'scatter add.u32 t i[::0] 1' 'an index with a stride of 0 needs count='
bad 'scatter add.u32 t i 1 source=i' 'source= needs an array for the first operand'
bad 'scatter load.u32 t i source=i' 'source= needs an array for the first operand'
bad 'scatter add.u32 t i i source=h' 'h holds f16, but indices are'
bad 'scatter add.u32 t i h source=i' 'h holds f16, but must have the width of u32'
bad 'scatter add.u32 t - i source=i' 'i is too short: it covers 2 of the 4 indices'
bad 'scatter add.u32 m i 1' 'm takes 2 index arrays, not 1'
bad 'scatter add.u32 m i,t 1' 't has 4 indices, not 2'
bad 'copy i t' '16 bytes of t do not fit in 8 of i'
bad 'copy t[1:] t[:2]' 'destination overlaps'
bad 'fill t[::2] 0' "only a scatter's arrays can have a stride"
bad 'print t[2:5]' 'the slice goes past the 4 elements of t'
bad 'print t[3:2]' 'the slice of t ends before it starts'
bad 'print t i' "unexpected 'i'"

# bad_vector LINE CAUSE
bad_vector() {
	printf '%s\n' 'add.u8 1 1 2' "$1" >bad.vec
	check "the vector $1" refuses "bad.vec:2: $2" aq conform bad.vec
}

bad_vector 'add 1 1 2' 'expected OP.TYPE'
bad_vector 'add.u8 1 2' 'add takes before, one operand and after, but the line has 2 values'
bad_vector 'cmpswap.u8 1 1 2' 'cmpswap takes before, two operands and after'
bad_vector 'add.u8 1 1 100' "'100' has too many bits for u8"
bad_vector 'add.u8 1 g 2' "'g' is not a hexadecimal value"

printf '\377\376p\0r\0' >marked
printf 'p\0r\0' >unmarked
printf '\r\n\r\nbuffer b i8 1 = \342\210\2221\r\n' >minus
echo '# nothing' >empty
check 'UTF-16' refuses 'marked:1: this is UTF-16 text; save it as UTF-8' aq run marked
check 'UTF-16 with no mark' refuses 'unmarked:1: a NUL byte' aq conform unmarked
check "a word processor's minus" refuses 'minus:3: byte 0xe2 in column 17' aq run minus
check 'compressed vectors' refuses 'try `xzcat' aq conform "$data/h200.vec.xz"
check 'no vectors' refuses 'empty: there are no vectors' aq conform empty
check 'an empty script' exits 0 aq run empty
check 'a missing file' refuses 'cannot open missing: No such file' aq run missing
check 'a folder' refuses 'Is a directory' aq run .
finish
