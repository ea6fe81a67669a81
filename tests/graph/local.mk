check_PROGRAMS += tests/graph/language_test
