check_PROGRAMS += tests/plan/memory_mpi_test tests/plan/plan_mpi_test
