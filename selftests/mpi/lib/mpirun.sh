# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
# Open MPI's settings for more ranks than cores. It also leaks, and is slow to look for networks.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_plm_rsh_agent=false
export OMPI_MCA_pml=ob1 OMPI_MCA_btl='^openib,ofi,uct' OMPI_MCA_osc='^ucx' ASAN_OPTIONS=detect_leaks=0

# on RANKS COMMAND...
on() {
	mpirun -n "$@" </dev/null
}
