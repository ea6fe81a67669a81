# shellcheck shell=bash
# Lets Open MPI start quickly, as root too, and with more ranks than cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_ess_singleton_isolated=1
export OPENBLAS_NUM_THREADS=1

# Where scripts/test installs the Python packages that Debian lacks.
export SPMX_TEST_PACKAGES=${XDG_CACHE_HOME:-$HOME/.cache}/spmx/test-packages
