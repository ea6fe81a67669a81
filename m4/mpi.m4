# SPMX_MPI chooses one MPI. It sets MPI_CFLAGS and MPI_LIBS, and the commands MPICC, MPICXX and MPIRUN.
# The wrapper is only asked for its flags, so any compiler can build spmx.
AC_DEFUN([SPMX_MPI], [
  AC_REQUIRE([SPMX_MPI_FUNCTIONS])
  AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi=WRAPPER|PREFIX],
    [the MPI, by its mpicc or its prefix @<:@that of CC if CC is a wrapper, else the mpicc on the PATH@:>@])])
  AC_ARG_VAR([MPI_CFLAGS], [C compiler flags for MPI, in place of the wrapper's])
  AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, in place of the wrapper's])
  AC_ARG_VAR([MPIRUN], [the launcher for the tests, if it is not the mpirun beside the wrapper])

  # A wrapper, or a compiler with MPI built in, needs no flags.
  SPMX_TRY_LIBRARY([], [mpi.h], [MPI_Init], [spmx_cc_has_mpi=yes], [spmx_cc_has_mpi=no])
  AS_CASE([$with_mpi],
    [no], [AC_MSG_ERROR([spmx cannot be built without MPI])],
    ['' | yes], [AS_IF([test $spmx_cc_has_mpi = yes], [MPICC=$CC], [MPICC=mpicc])],
    [AS_IF([test -d "$with_mpi"], [MPICC=$with_mpi/bin/mpicc], [MPICC=$with_mpi])])
  MPICC=$(spmx_in_full $MPICC)

  AS_IF([test -n "$MPI_LIBS"], [spmx_mpi_flags="$MPI_CFLAGS $MPI_LIBS"], [spmx_mpi_flags=$(spmx_shown_by $MPICC)])
  AS_IF([test $spmx_cc_has_mpi = yes &&
         test "$(spmx_mpi_header $spmx_mpi_flags)" != "$(spmx_mpi_header $(spmx_shown_by $CC))"],
    [AC_MSG_ERROR([CC=$CC has another MPI than ${MPI_LIBS:-$with_mpi}; name only one of them])])
  SPMX_TRY_LIBRARY([$spmx_mpi_flags], [mpi.h], [MPI_Init], [MPI_CFLAGS=$spmx_cflags MPI_LIBS=$spmx_libs],
    [AS_IF([test "${with_mpi:-yes}$MPI_LIBS" = yes],
      [SPMX_MISSING([MPI], [libopenmpi-dev], [openmpi or mpich])],
      [AC_MSG_ERROR([no MPI program links with ${MPI_LIBS:-the flags of $with_mpi}; see config.log])])])

  AC_SUBST([MPICC])
  AC_SUBST([MPICXX], [$(spmx_beside_mpicc mpicxx)])
  MPIRUN=$(spmx_in_full ${MPIRUN:-$(spmx_beside_mpicc mpirun)})
])

AC_DEFUN([SPMX_MPI_FUNCTIONS], [
# Prints a command with the whole path of its program, or nothing if there is no such program.
spmx_in_full() {
  spmx_program=$(command -v "$[]1") && test -x "$spmx_program" && shift &&
    echo "$(cd "$(dirname "$spmx_program")" && pwd)/${spmx_program@%:@@%:@*/}" "$[]@"
}

# Prints the flags that a wrapper adds. A compiler with MPI built in, as on a Cray, shows none and needs none.
spmx_shown_by() {
  test -n "$[]1" && "$[]@" -show 2>&AS_MESSAGE_LOG_FD | tr -d '"'
}

# Prints the mpi.h that these flags lead to.
spmx_mpi_header() {
  for spmx_flag; do
    AS_CASE([$spmx_flag], [-I*], [realpath -e "${spmx_flag@%:@-I}/mpi.h" 2>/dev/null && return])
  done
}

# Prints another command of the same MPI: mpicc.mpich has mpirun.mpich. Beside a wrapper with a name of another
# kind, it is the command on the PATH.
spmx_beside_mpicc() {
  spmx_wrapper=$(spmx_in_full $(for spmx_word in $MPICC; do echo $spmx_word; done | grep -E '(^|/)mpicc[[^/]]*$'))
  spmx_in_full "$(echo "${spmx_wrapper:-mpicc}" | sed "s|mpicc\([[^/]]*\)\$|$[]1\1|")"
}
])
