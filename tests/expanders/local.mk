check_PROGRAMS += tests/expanders/dense_mpi_test
tests_expanders_dense_mpi_test_SOURCES = tests/expanders/dense_mpi_test.c tests/expanders/dense_trial.c tests/expanders/dense_trial.h
