dist_check_SCRIPTS += tests/install/install_test
