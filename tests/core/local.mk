check_PROGRAMS += tests/core/arrays_test tests/core/number_test
