dist_check_SCRIPTS += tests/cli/faults_test.py tests/cli/threads_test.py tests/cli/usage_test.py
EXTRA_DIST += tests/cli/command.py
