dist_check_SCRIPTS += tests/python/package_test
