# shellcheck shell=bash
# Lets mpirun start as root, and with more ranks than cores. Launchers have few options in common, but each
# ignores the variables of the others: OMPI_ is for Open MPI, PRTE_ for the launcher of Open MPI 5, and MPIR_ for
# MPICH, which needs no permission.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

# Open MPI starts sooner if it does not look for fast networks, or start a daemon for a lone rank.
export OMPI_MCA_pml=ob1 OMPI_MCA_ess_singleton_isolated=1
