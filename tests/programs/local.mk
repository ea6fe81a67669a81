check_PROGRAMS += tests/programs/balance_mpi_test
dist_check_SCRIPTS += tests/programs/examples_test.py tests/programs/rows_test.py \
	tests/programs/sparse_test.py tests/programs/traffic_test.py
dist_check_SCRIPTS += tests/programs/examples_test.py tests/programs/sparse_test.py tests/programs/traffic_test.py
dist_check_SCRIPTS += tests/programs/elementwise_test.py
dist_check_SCRIPTS += tests/programs/sums_test.py

# With -rpath, libtool makes a shared object of it though it is never installed.
check_LTLIBRARIES += tests/programs/pmpi.la
tests_programs_pmpi_la_LDFLAGS = -module -shared -avoid-version -rpath $(libdir)
dist_check_SCRIPTS += tests/programs/gather_gradient_test.py
dist_check_SCRIPTS += tests/programs/minimize_test.py
dist_check_SCRIPTS += tests/programs/language_test.py
dist_check_SCRIPTS += tests/programs/aggregate_test.py tests/programs/tables_test.py
dist_check_SCRIPTS += tests/programs/touched_rows_test.py
dist_check_SCRIPTS += tests/programs/masks_test.py
dist_check_SCRIPTS += tests/programs/queries_test.py
dist_check_SCRIPTS += tests/programs/graph_examples_test.py tests/programs/aggregate_examples_test.py
dist_check_SCRIPTS += tests/programs/product_order_test.py tests/programs/reorder_test.py
dist_check_SCRIPTS += tests/programs/hot_rows_test.py
