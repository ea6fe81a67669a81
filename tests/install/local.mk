dist_check_SCRIPTS += tests/install/configure_test.py tests/install/install_test

check_PROGRAMS += tests/install/without_farmhash_mpi_test
tests_install_without_farmhash_mpi_test_SOURCES = \
  tests/install/without_farmhash_mpi_test.c kernels/fingerprint.cpp $(runtime_client)
tests_install_without_farmhash_mpi_test_CPPFLAGS = $(AM_CPPFLAGS) -UHAVE_FARMHASH
