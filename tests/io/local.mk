tests_libsupport_la_SOURCES += tests/support/folder.c tests/support/folder.h
check_PROGRAMS += tests/io/digits_test tests/io/sources_mpi_test
tests_io_sources_mpi_test_SOURCES = tests/io/sources_mpi_test.c tests/io/groups.h tests/io/text.c tests/io/text.h
tests_io_sources_mpi_test_SOURCES += tests/io/archives.c tests/io/arrays.c tests/io/cuts.c tests/io/entries.c
tests_io_sources_mpi_test_SOURCES += tests/io/generators.c tests/io/tables.c
dist_check_SCRIPTS += tests/io/python_test
