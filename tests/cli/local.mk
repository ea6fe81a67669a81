dist_check_SCRIPTS += tests/cli/faults_test.py tests/cli/threads_test.py tests/cli/usage_test.py
EXTRA_DIST += tests/cli/command.py
dist_check_SCRIPTS += tests/cli/environment_test.py tests/cli/state_test.py
dist_check_SCRIPTS += tests/cli/random_test.py tests/cli/training_test.py

# Built for the tests, but not one of them.
EXTRA_PROGRAMS = tests/cli/caller
check_SCRIPTS = tests/cli/caller$(EXEEXT)
CLEANFILES += tests/cli/caller$(EXEEXT)
dist_check_SCRIPTS += tests/cli/batches_test.py tests/cli/files_test.py
