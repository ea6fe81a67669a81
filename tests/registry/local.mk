check_PROGRAMS += tests/registry/descriptor_test tests/registry/registry_test
check_PROGRAMS += tests/registry/gradient_test
