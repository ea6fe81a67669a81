tests_libsupport_la_SOURCES += tests/support/folder.c tests/support/folder.h
check_PROGRAMS += tests/io/arrays_mpi_test tests/io/generators_mpi_test
tests_libsupport_la_SOURCES += tests/io/text.c tests/io/text.h
check_PROGRAMS += tests/io/cuts_mpi_test tests/io/digits_test tests/io/entries_mpi_test tests/io/tables_mpi_test
dist_check_SCRIPTS += tests/io/python_test
check_PROGRAMS += tests/io/archives_mpi_test
