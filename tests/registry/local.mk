check_PROGRAMS += tests/registry/registry_test
