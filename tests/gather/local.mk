check_PROGRAMS += tests/gather/segments_test tests/gather/ops_mpi_test
check_PROGRAMS += tests/gather/halo_mpi_test tests/gather/tiling_test tests/gather/push_test
