# Finding libraries. Each adds its flags to DEPENDENCY_CFLAGS and LIBS, once a program has linked with them.

# SPMX_MISSING(WHAT, DEBIAN-PACKAGE, CONDA-FORGE-PACKAGE)
AC_DEFUN([SPMX_MISSING], [AC_MSG_ERROR([$1 is missing; install $2 on Debian, or $3 from conda-forge])])

# SPMX_SHELL_FUNCTIONS
AC_DEFUN([SPMX_SHELL_FUNCTIONS], [
# Sorts its arguments into spmx_cflags and spmx_libs, and drops those that concern no library. A folder of
# libraries that is not the system's becomes a run path too, so that programs start with no LD_LIBRARY_PATH.
spmx_sort_flags() {
  spmx_cflags= spmx_libs=
  for spmx_flag in $(echo " $[]*" | sed 's/ -Xlinker  */ -Wl,/g; s/ -Wl,-rpath  *-Wl,/ -Wl,-rpath,/g'); do
    AS_CASE([$spmx_flag],
      [-I/usr/include], [],
      [-I* | -D*], [spmx_cflags="$spmx_cflags $spmx_flag"],
      [-L/lib* | -L/usr/lib*], [spmx_libs="$spmx_libs $spmx_flag"],
      [-L/*], [spmx_libs="$spmx_libs $spmx_flag -Wl,-rpath,${spmx_flag@%:@-L}"],
      [-[[Ll]]* | -Wl,* | -pthread | -fopenmp | *.a | *.so | *.so.*], [spmx_libs="$spmx_libs $spmx_flag"])
  done
}
])

# SPMX_TRY_LIBRARY(FLAGS, HEADER, FUNCTION, IF-IT-LINKS, IF-NOT)
# The function's address is taken, so the header must declare it. Headers of dependencies count as system
# headers, so that their warnings are not ours.
AC_DEFUN([SPMX_TRY_LIBRARY], [
  AC_REQUIRE([SPMX_SHELL_FUNCTIONS])
  spmx_sort_flags $1
  AC_MSG_CHECKING([for $3${spmx_libs:+ in$spmx_libs}])
  spmx_includes="$DEPENDENCY_CFLAGS$(echo "$spmx_cflags" | sed 's/ -I/ -isystem /g')"
  spmx_old_CPPFLAGS=$CPPFLAGS spmx_old_LIBS=$LIBS
  CPPFLAGS="$spmx_includes $CPPFLAGS" LIBS="$LIBS$spmx_libs"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <$2>], [void *volatile address = (void *)&$3; return !address;])],
    [spmx_links=yes DEPENDENCY_CFLAGS=$spmx_includes], [spmx_links=no LIBS=$spmx_old_LIBS])
  CPPFLAGS=$spmx_old_CPPFLAGS
  AC_MSG_RESULT([$spmx_links])
  AS_IF([test $spmx_links = yes], [$4], [$5])
])

# SPMX_MODULE_FLAGS(VARIABLE, PKG-CONFIG-MODULE, LIBRARY) sets VARIABLE_CFLAGS and VARIABLE_LIBS, unless the user has.
AC_DEFUN([SPMX_MODULE_FLAGS], [PKG_CHECK_MODULES([$1], [$2], [], [$1_LIBS=${$1_LIBS:--l$3}])])

# SPMX_NEED_MODULE(VARIABLE, PKG-CONFIG-MODULE, LIBRARY, HEADER, FUNCTION, DEBIAN-PACKAGE, CONDA-FORGE-PACKAGE)
AC_DEFUN([SPMX_NEED_MODULE], [
  SPMX_MODULE_FLAGS([$1], [$2], [$3])
  SPMX_TRY_LIBRARY([$$1_CFLAGS $$1_LIBS], [$4], [$5], [], [SPMX_MISSING([$2], [$6], [$7])])
])
