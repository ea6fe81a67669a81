dist_check_SCRIPTS += tests/property/property_test.py
