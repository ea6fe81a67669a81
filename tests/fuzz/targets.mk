# Read after the Makefile of a build that scripts/fuzz configured.
%_fuzz: tests/fuzz/%_fuzz.c libinternal.la
	$(AM_V_CCLD)$(LIBTOOL) --silent --tag=CC --mode=link $(COMPILE) -Xcompiler -fsanitize=fuzzer -o $@ $^ -lstdc++ -lm
