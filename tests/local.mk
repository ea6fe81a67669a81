# A test is a cmocka program, tests/FOLDER/NAME_test.c, or an executable script. A program whose name ends in
# _mpi_test runs under mpirun on several numbers of ranks. Each folder of tests lists its own.
check_PROGRAMS =
check_LTLIBRARIES = tests/libsupport.la
dist_check_SCRIPTS =
TESTS = $(dist_check_SCRIPTS) $(check_PROGRAMS)
LOG_COMPILER = $(srcdir)/tests/launch
AM_TESTS_ENVIRONMENT = export SPMX_BUILD='$(abs_builddir)' SPMX_SOURCE='$(abs_srcdir)' \
  SPMX_FARMHASH=$(FARMHASH) PATH='$(abs_builddir)/mpi-bin':"$$PATH";
EXTRA_DIST += tests/environment.sh tests/fuzz tests/launch tests/leaks.supp

# Automake would drop its own rule for `check` if it saw the name here.
check_goal = check
$(check_goal): test-tools
.PHONY: test-tools
test-tools:
	@test -z '$(TESTS_LACK)' || { echo 'The tests need $(TESTS_LACK). Install that, and configure again.' >&2; exit 1; }

tests_libsupport_la_SOURCES = tests/support/ranks.c tests/support/ranks.h tests/support/test.c tests/support/test.h
# Without -rpath, libtool would not make a shared object of a library that is never installed.
AS_PLUGIN = -module -shared -avoid-version -rpath /nowhere
LDADD = tests/libsupport.la libinternal.la $(CMOCKA_LIBS) -lstdc++ -lm
# The two longest tests come first, so that a parallel run does not end with one of them alone.
include tests/property/local.mk
include tests/python/local.mk
include tests/core/local.mk
include tests/graph/local.mk
include tests/kernels/local.mk
include tests/io/local.mk
include tests/mesh/local.mk
include tests/checkpoint/local.mk
include tests/gather/local.mk
include tests/expanders/local.mk
tests_libsupport_la_SOURCES += tests/support/program.c tests/support/program.h
include tests/plan/local.mk
include tests/registry/local.mk
include tests/cluster/local.mk
include tests/programs/local.mk
include tests/install/local.mk
include tests/docs/local.mk
include tests/runtime/local.mk
include tests/cli/local.mk
include tests/plugin/local.mk
include tests/embedding/local.mk
include tests/released/local.mk
