# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# What the tests of the command and the examples share. They run in a scratch folder, and leave
# the last command's output in the files out and err.

backend=${ATOMICQ_TEST_BACKEND:-cpu}
engine=${ATOMICQ_TEST_ENGINE:-auto}
# shellcheck disable=SC2034 # the tests use it
data=$(cd "${ATOMICQ_TEST_DATA:-$(dirname "$0")/../data}" && pwd) || exit 1
count=0 failed=0

scratch=$(mktemp -d) || exit 1
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1
echo 'TAP version 13'

finish() {
	echo "1..$count"
	exit "$failed"
}

# For tests of what happens before any backend is reached: once is enough.
only_with_cpu_backend() {
	[ "$backend" = cpu ] || finish
}

# check NAME COMMAND...: passes if the command does.
check() {
	name=$1
	shift
	count=$((count + 1))
	: >out
	: >err
	if "$@"; then
		echo "ok $count $name"
	else
		head -n 20 out err | sed 's/^/# /'
		echo "not ok $count $name"
		failed=1
	fi
}

# exits STATUS COMMAND...
exits() {
	wanted=$1
	shift
	"$@" >out 2>err
	status=$?
	[ "$status" = "$wanted" ] || echo "# the exit status is $status, not $wanted"
	[ "$status" = "$wanted" ]
}

# prints TEXT COMMAND...: it succeeds, and that is all its output.
prints() {
	printf '%s\n' "$1" >expected
	shift
	exits 0 "$@" && cmp -s expected out
}

# says STATUS TEXT COMMAND...: it ends so, with TEXT somewhere in its standard error.
says() {
	wanted=$1 text=$2
	shift 2
	exits "$wanted" "$@" && grep -qF -e "$text" err
}

# refuses TEXT COMMAND...: it says why, and prints nothing.
refuses() {
	says 2 "$@" && [ ! -s out ]
}

# to_full COMMAND...: with an output that cannot be written.
to_full() {
	"$@" >/dev/full
}

# aq SUBCOMMAND ARGUMENT...: on the backend and engine under test.
aq() {
	subcommand=$1
	shift
	atomicq "$subcommand" --backend "$backend" --engine "$engine" "$@"
}

# Where a job with nothing unusual in it must run.
expected_engine() {
	case $backend:$engine in
	kernel:auto) echo '[a-z]*' ;;
	kernel:*) echo "$engine" ;;
	*) echo "$backend" ;;
	esac
}

# Whether err reports jobs, and all of them on that engine.
ran_as_asked() {
	grep -q 'ran on engine' err &&
		! grep 'ran on engine' err | grep -qv "ran on engine $(expected_engine),"
}

# resave HOW: copies its input as another editor or system would have saved it.
resave() {
	case $1 in
	crlf) awk '{ printf "%s\r\n", $0 }' ;;
	cr) tr '\n' '\r' ;;
	bom) printf '\357\273\277' && cat ;;
	tabs) tr ' ' '\t' ;;
	upper-case) tr '[:lower:]' '[:upper:]' ;;
	blank-lines) awk '{ printf "\n  %s \n\t\n", $0 }' ;;
	no-final-newline) printf '%s' "$(cat)" ;;
	no-break-spaces) awk '{ gsub(/ /, "\302\240"); print }' ;;
	esac
}

# shellcheck disable=SC2034 # the tests use it
ways_to_save='crlf cr bom tabs upper-case blank-lines no-final-newline no-break-spaces'
