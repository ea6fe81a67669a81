dist_check_SCRIPTS += \
  tests/programs/aggregate_examples_test.py \
  tests/programs/aggregate_test.py \
  tests/programs/elementwise_test.py \
  tests/programs/examples_test.py \
  tests/programs/gather_gradient_test.py \
  tests/programs/graph_examples_test.py \
  tests/programs/language_test.py \
  tests/programs/large_operands_test.py \
  tests/programs/long_runs_test.py \
  tests/programs/masks_test.py \
  tests/programs/minimize_test.py \
  tests/programs/product_order_test.py \
  tests/programs/queries_test.py \
  tests/programs/reorder_test.py \
  tests/programs/rows_test.py \
  tests/programs/sparse_test.py \
  tests/programs/sums_test.py \
  tests/programs/tables_test.py \
  tests/programs/touched_rows_test.py \
  tests/programs/traffic_test.py
check_PROGRAMS += tests/programs/balance_mpi_test

# With -rpath, libtool makes a shared object of it though it is never installed.
check_LTLIBRARIES += tests/programs/pmpi.la
tests_programs_pmpi_la_LDFLAGS = -module -shared -avoid-version -rpath $(libdir)
