tests_libsupport_la_SOURCES += tests/support/folder.c tests/support/folder.h
check_PROGRAMS += tests/io/digits_test tests/io/sources_mpi_test
tests_io_sources_mpi_test_SOURCES = tests/io/sources_mpi_test.c tests/io/groups.h tests/io/text.c tests/io/text.h
tests_io_sources_mpi_test_SOURCES += tests/io/archives.c tests/io/arrays.c tests/io/cuts.c tests/io/entries.c
tests_io_sources_mpi_test_SOURCES += tests/io/generators.c tests/io/nodes.c tests/io/options.c tests/io/tables.c
dist_check_SCRIPTS += tests/io/python_test tests/io/shared_disk_test.py
EXTRA_DIST += tests/io/shared_folder

check_PROGRAMS += tests/io/costs_mpi_test
tests_io_costs_mpi_test_SOURCES = tests/io/costs_mpi_test.c tests/io/text.c tests/io/text.h
tests_io_costs_mpi_test_LDFLAGS = -Wl,--wrap=strcmp,--wrap=towlower

check_LTLIBRARIES += tests/io/cluster_disk.la
tests_io_cluster_disk_la_LDFLAGS = $(AS_PLUGIN)
