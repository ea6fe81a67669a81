check_PROGRAMS += tests/runtime/faults_mpi_test tests/runtime/library_mpi_test
check_PROGRAMS += tests/runtime/limits_mpi_test tests/runtime/threads_mpi_test

runtime_client = tests/runtime/client.c tests/runtime/client.h
runtime_model = $(runtime_client) tests/runtime/model.c tests/runtime/model.h
tests_runtime_faults_mpi_test_SOURCES = tests/runtime/faults_mpi_test.c $(runtime_model)
tests_runtime_faults_mpi_test_LDFLAGS = -Wl,--wrap=posix_memalign,--wrap=pwrite
tests_runtime_library_mpi_test_SOURCES = tests/runtime/library_mpi_test.c tests/runtime/library.h $(runtime_client)
tests_runtime_library_mpi_test_SOURCES += tests/runtime/contexts.c tests/runtime/tensors.c
tests_runtime_library_mpi_test_SOURCES += tests/runtime/functions.c tests/runtime/variables.c
tests_runtime_library_mpi_test_SOURCES += tests/runtime/arguments.c tests/runtime/bindings.c tests/runtime/nulls.c
tests_runtime_limits_mpi_test_SOURCES = tests/runtime/limits_mpi_test.c $(runtime_model)
tests_runtime_limits_mpi_test_LDFLAGS = -Wl,--wrap=fopen
tests_runtime_threads_mpi_test_SOURCES = tests/runtime/threads_mpi_test.c $(runtime_client)
check_PROGRAMS += tests/runtime/reorder_mpi_test
tests_runtime_reorder_mpi_test_SOURCES = tests/runtime/reorder_mpi_test.c $(runtime_client)
