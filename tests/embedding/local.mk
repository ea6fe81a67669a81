check_PROGRAMS += tests/embedding/engine_mpi_test tests/embedding/parameters_mpi_test
check_PROGRAMS += tests/embedding/placement_test tests/embedding/training_test
tests_embedding_training_test_SOURCES = \
  tests/embedding/training_test.c \
  tests/embedding/reference.c tests/embedding/reference.h \
  tests/embedding/trial.c tests/embedding/trial.h
dist_check_SCRIPTS += tests/embedding/example_test.py
