dist_check_SCRIPTS += tests/docs/examples_test
