check_PROGRAMS += tests/gather/lists_test tests/gather/ops_mpi_test
check_PROGRAMS += tests/gather/arrangement_test tests/gather/push_test
