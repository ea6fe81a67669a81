# SPMX_MISSING(WHAT, DEBIAN-PACKAGE)
AC_DEFUN([SPMX_MISSING], [AC_MSG_ERROR([$1 is missing; on Debian, install $2])])

# SPMX_NEED_MODULE(VARIABLE, PKG-CONFIG-MODULE, DEBIAN-PACKAGE)
# Headers of dependencies count as system headers, so that their warnings are not ours.
AC_DEFUN([SPMX_NEED_MODULE], [
  PKG_CHECK_MODULES([$1], [$2], [], [SPMX_MISSING([$2], [$3])])
  DEPENDENCY_CFLAGS="$DEPENDENCY_CFLAGS $(echo " $$1_CFLAGS" | sed 's/ -I/ -isystem /g')"
  DEPENDENCY_LIBS="$DEPENDENCY_LIBS $$1_LIBS"
])

# SPMX_NEED_LIBRARY(HEADER, LIBRARY, DEBIAN-PACKAGE), for a library without a pkg-config module.
AC_DEFUN([SPMX_NEED_LIBRARY], [
  AC_CHECK_HEADER([$1], [], [SPMX_MISSING([$1], [$3])])
  DEPENDENCY_LIBS="$DEPENDENCY_LIBS -l$2"
])
