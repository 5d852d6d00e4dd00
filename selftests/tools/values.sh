#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# Numbers in scripts: decimals round once, and print with the fewest digits.
# shellcheck disable=SC2317 # check() calls the functions

# shellcheck source=lib/tap.sh
. "$(dirname "$0")/lib/tap.sh"
only_with_cpu_backend

# shows TYPE VALUES OUTPUT [OPTION]
shows() {
	printf 'buffer b %s %d = %s\nprint b\n' "$1" "$(echo "$2" | wc -w)" "$2" >test.aq
	check "$1: $2" prints "$3" aq run ${4:+"$4"} test.aq
}

# A tie, and then decimals so near it that the nearest double is the tie itself.
shows f16 '1.00048828125 1.00048828125000000000000001 1.00146484374999999999999999' \
	'0x3c00 0x3c01 0x3c01' --hex
shows bf16 '1.00390625 -1.00390625000000000000000001' '0x3f80 0xbf81' --hex
shows f32 '16777217 16777217.000000000000001' '0x4b800000 0x4b800001' --hex
shows f16 '65519.999999999999999 65520 2.98023223876953125e-8 2.98023223876953125000001e-8' \
	'0x7bff 0x7c00 0x0000 0x0001' --hex
shows f64 '1e999 -1e-999 4.9e-324 nan' \
	'0x7ff0000000000000 0x8000000000000000 0x0000000000000001 0x7fffffffffffffff' --hex

shows f16 '0.1 65504 0x0001 -0 inf -inf nan 0x7e00' '0.1 65500 6e-08 -0 inf -inf nan 0x7e00'
shows f32 '0.3 1e8 1e16 0.0001 0.00001 3.4028235e38' \
	'0.3 100000000 1e+16 0.0001 1e-05 3.4028235e+38'
# 2^-44 reads back from the 16 digits above it, but not from the nearer 16 below.
shows f64 '0.30000000000000004 5e-324 0x3d30000000000000' \
	'0.30000000000000004 5e-324 5.684341886080802e-14'
shows i8 '-128 +127 0xff 010' '-128 127 -1 10'
shows i64 '-9223372036854775808' '-9223372036854775808'
shows u64 '18446744073709551615' '18446744073709551615'
shows b128 '0x1' '0x00000000000000000000000000000001'

# Every value of a 16-bit type, printed in decimal and read again.
round_trip() {
	awk -v type="$1" 'BEGIN {
		printf "buffer b %s 65536 =", type
		for (i = 0; i < 65536; i++)
			printf " 0x%04x", i
		print "\nprint b"
	}' >bits.aq
	printf 'buffer b %s 65536 = %s\nprint b\n' "$1" "$(aq run bits.aq)" >decimal.aq
	prints "$(sed -n 's/.* = //p' bits.aq)" aq run --hex decimal.aq
}

check 'every f16 reads back' round_trip f16
check 'every bf16 reads back' round_trip bf16
finish
