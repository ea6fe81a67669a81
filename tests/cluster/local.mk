check_PROGRAMS += tests/cluster/platform_test
dist_check_SCRIPTS += tests/cluster/explain_test.py tests/cluster/scale_test.py
EXTRA_DIST += tests/cluster/network tests/cluster/slurm
