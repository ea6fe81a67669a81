tests_libsupport_la_SOURCES += tests/support/folder.c tests/support/folder.h
check_PROGRAMS += tests/io/arrays_mpi_test tests/io/generators_mpi_test
