check_PROGRAMS += tests/plan/plan_mpi_test
