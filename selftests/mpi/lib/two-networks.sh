#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
# two-networks.sh RANKS COMMAND...: mpirun, over TCP between two new network namespaces that it
# takes for two hosts. The ranks alternate between them. Needs user namespaces, and iproute2.
set -eu
PATH=$PATH:/usr/sbin

case $1 in
--near) ;;
# mpirun's remote shell: --far PID HOST COMMAND...
--far)
	far=$2
	shift 3
	exec nsenter --net --uts --target "$far" sh -c "$*"
	;;
*) exec unshare --map-root-user --net --uts "$0" --near "$@" ;;
esac
shift

unshare --net --uts sh -c 'hostname far && exec sleep 3600' &
far=$!
trap 'kill $far' EXIT
until [ "$(cat /proc/$far/comm)" = sleep ]; do
	kill -0 $far
	sleep 0.1
done

hostname near
ip link add wire type veth peer name wire netns $far
up='ip link set lo up && ip link set wire up && ip address add dev wire'
sh -c "$up 192.0.2.1/24"
nsenter --net --target $far sh -c "$up 192.0.2.2/24"

mpirun --host "192.0.2.1:$1,192.0.2.2:$1" --map-by node --mca plm_rsh_agent "$0 --far $far" \
	--mca btl self,tcp --mca btl_tcp_if_include wire --mca oob_tcp_if_include wire -n "$@" </dev/null
awk '$1 == "wire:" { print $2, "bytes came from the far network" }' /proc/net/dev >&2
