check_PROGRAMS += tests/checkpoint/folder_mpi_test
dist_check_SCRIPTS += tests/checkpoint/command_test.py
EXTRA_DIST += tests/checkpoint/version-1
