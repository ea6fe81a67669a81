# 0.1.0/ has the headers, example programs and plugins of that release. Nothing in it ever changes.
dist_check_SCRIPTS += tests/released/released_test.py
EXTRA_DIST += tests/released/0.1.0/include tests/released/0.1.0/pooling.spmx tests/released/0.1.0/.clang-format
AS_RELEASED = -D_GNU_SOURCE -I$(srcdir)/tests/released/0.1.0/include $(DEPENDENCY_CFLAGS)

released_programs = tests/released/csr_rows$(EXEEXT) tests/released/host$(EXEEXT) tests/released/movielens$(EXEEXT)
EXTRA_PROGRAMS += tests/released/csr_rows tests/released/host tests/released/movielens
check_SCRIPTS += $(released_programs)
CLEANFILES += $(released_programs)
tests_released_csr_rows_SOURCES = tests/released/0.1.0/csr_rows.c
tests_released_csr_rows_CPPFLAGS = $(AS_RELEASED)
tests_released_csr_rows_LDADD = libspmx.la -lm
tests_released_host_SOURCES = tests/released/0.1.0/host.c
tests_released_host_CPPFLAGS = $(AS_RELEASED)
tests_released_host_LDADD = libspmx.la -lm
tests_released_movielens_SOURCES = tests/released/0.1.0/movielens.c
tests_released_movielens_CPPFLAGS = $(AS_RELEASED)
tests_released_movielens_LDADD = libspmx.la -lm

check_LTLIBRARIES += tests/released/diagonal.la tests/released/momentum.la tests/released/neighbour_max.la
tests_released_diagonal_la_SOURCES = tests/released/0.1.0/diagonal.c
tests_released_diagonal_la_CPPFLAGS = $(AS_RELEASED)
tests_released_diagonal_la_LDFLAGS = $(AS_PLUGIN)
tests_released_momentum_la_SOURCES = tests/released/0.1.0/momentum.c
tests_released_momentum_la_CPPFLAGS = $(AS_RELEASED)
tests_released_momentum_la_LDFLAGS = $(AS_PLUGIN)
tests_released_neighbour_max_la_SOURCES = tests/released/0.1.0/neighbour_max.c
tests_released_neighbour_max_la_CPPFLAGS = $(AS_RELEASED)
tests_released_neighbour_max_la_LDFLAGS = $(AS_PLUGIN)
