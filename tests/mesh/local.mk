check_PROGRAMS += tests/mesh/axis_collective_test
check_PROGRAMS += tests/mesh/mesh_mpi_test
check_PROGRAMS += tests/mesh/simulated_test
check_PROGRAMS += tests/mesh/partition_mpi_test
