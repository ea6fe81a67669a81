check_PROGRAMS += tests/mesh/mesh_mpi_test
