# shellcheck shell=bash
# Lets many ranks share few cores, on any MPI.
# shellcheck source=../scripts/mpi.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/mpi.sh"
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
export OMPI_MCA_btl=self,vader OMPI_MCA_odls_base_sigkill_timeout=0
# A rank that waits gives up its core. MPICH would otherwise spin through its whole time slice.
export OMPI_MCA_mpi_yield_when_idle=1
export MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=1
export OPENBLAS_NUM_THREADS=1

# Where scripts/test installs the Python packages that Debian lacks.
export SPMX_TEST_PACKAGES=${XDG_CACHE_HOME:-$HOME/.cache}/spmx/test-packages
