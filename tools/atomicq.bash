# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for atomicq(1). Commands and options come from --help, so they cannot go stale.

_atomicq() {
	local program=$1 current=$2 previous=$3 command=${COMP_WORDS[1]} words

	if ((COMP_CWORD == 1)); then
		words="--help --version $("$program" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
	else
		case $command:$previous in
		engine:--backend) words='auto cpu cuda opencl' ;;
		record:--backend) words='cuda opencl' ;;
		*:--backend) words='auto cpu cuda opencl kernel' ;;
		*:--engine) words='auto cpu ring cuda opencl' ;;
		*:--suite) words='copy scatter rows sizes floor mixed latency idle' ;;
		*:--pattern) words='one bins256 zipf1M uniform1M uniform256M sorted latehot halfhot' ;;
		*)
			# With no words, the shell offers file names.
			[[ $current == -* ]] || return 0
			words="--help $("$program" "$command" --help 2>/dev/null |
				sed -n 's/^  \(--[a-z-]*\).*/\1/p')"
			;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _atomicq atomicq
