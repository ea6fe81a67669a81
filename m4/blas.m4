# SPMX_BLAS links one CBLAS, and defines HAVE_OPENBLAS if that has the calls of OpenBLAS.
AC_DEFUN([SPMX_BLAS], [
  AC_ARG_WITH([blas], [AS_HELP_STRING([--with-blas=NAME|FLAGS],
    [the CBLAS, by its pkg-config module, its library or its flags @<:@OpenBLAS, else the first found@:>@])])
  AS_CASE([$with_blas],
    [no], [AC_MSG_ERROR([spmx cannot be built without a CBLAS])],
    ['' | yes], [
      SPMX_MODULE_FLAGS([OPENBLAS], [openblas], [openblas])
      SPMX_FIRST_BLAS(["$OPENBLAS_CFLAGS $OPENBLAS_LIBS" flexiblas blis cblas blas],
        [SPMX_MISSING([a CBLAS], [libopenblas-dev], [openblas])])],
    [SPMX_FIRST_BLAS(["$with_blas"],
      [AC_MSG_ERROR([no program that includes cblas.h links with --with-blas=$with_blas; see config.log])])])
  SPMX_TRY_LIBRARY([], [cblas.h], [openblas_get_corename],
    [AC_DEFINE([HAVE_OPENBLAS], [1], [Defined if the CBLAS is OpenBLAS.])])
])

# SPMX_FIRST_BLAS(CHOICES, IF-NONE-LINKS)
AC_DEFUN([SPMX_FIRST_BLAS], [
  for spmx_blas in $1; do
    AS_CASE([$spmx_blas],
      [-* | */* | *' '*], [],
      [spmx_blas=$($PKG_CONFIG --cflags --libs "$spmx_blas" 2>&AS_MESSAGE_LOG_FD || echo "-l$spmx_blas")])
    SPMX_TRY_LIBRARY([$spmx_blas], [cblas.h], [cblas_sgemm], [break])
  done
  AS_IF([test $spmx_links = no], [$2])
])
