# The examples are built here only for the tests and for the compiler's warnings. Users build them against an
# installed spmx, as tests/install/check does.
check_PROGRAMS += examples/csr_rows
EXAMPLE_PLUGINS = examples/plugins/diagonal.la examples/plugins/momentum.la examples/plugins/neighbour_max.la
check_LTLIBRARIES += $(EXAMPLE_PLUGINS)

examples_plugins_diagonal_la_LDFLAGS = $(AS_PLUGIN)
examples_plugins_momentum_la_LDFLAGS = $(AS_PLUGIN)
examples_plugins_neighbour_max_la_LDFLAGS = $(AS_PLUGIN)
check_PROGRAMS += examples/movielens
