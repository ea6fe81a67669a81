check_PROGRAMS += tests/plugin/plugin_mpi_test
tests_plugin_plugin_mpi_test_SOURCES = tests/plugin/plugin_mpi_test.c tests/plugin/probe.c tests/plugin/probe.h
tests_plugin_plugin_mpi_test_SOURCES += tests/plugin/examples.c tests/plugin/expanders.c tests/plugin/kernels.c
tests_plugin_plugin_mpi_test_SOURCES += tests/plugin/loading.c tests/plugin/exchange.c tests/plugin/mistakes.c tests/plugin/opaque.c tests/plugin/variables.c
tests_plugin_plugin_mpi_test_SOURCES += tests/plugin/divergence.c tests/plugin/emitting.c tests/plugin/threads.c
tests_plugin_plugin_mpi_test_SOURCES += $(runtime_client)
tests_plugin_plugin_mpi_test_LDFLAGS = -export-dynamic -Wl,--wrap=posix_memalign
EXTRA_tests_plugin_plugin_mpi_test_DEPENDENCIES = $(EXAMPLE_PLUGINS) $(REFUSED_PLUGINS)

REFUSED_PLUGINS = tests/plugin/later_release.la tests/plugin/other_abi.la
check_LTLIBRARIES += $(REFUSED_PLUGINS)
tests_plugin_later_release_la_LDFLAGS = $(AS_PLUGIN)
tests_plugin_other_abi_la_LDFLAGS = $(AS_PLUGIN)
