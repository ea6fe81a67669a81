# Read after the Makefile of a build that scripts/fuzz configured. The targets need few of the library's folders,
# and an archive lets each take only the objects that it uses.
fuzzed_objects = $(patsubst %.lo,%.o,$(filter core/% graph/% io/% mesh/%,$(libinternal_la_OBJECTS)))

libfuzzed.a: $(fuzzed_objects:.o=.lo) tests/fuzz/reader.o
	rm -f $@ && $(AR) rcs $@ $(fuzzed_objects) tests/fuzz/reader.o

tests/fuzz/reader.o: tests/fuzz/reader.c $(fuzzed_objects:.o=.lo)
	$(MKDIR_P) $(@D) && $(COMPILE) -c -o $@ $<

%_fuzz: tests/fuzz/%_fuzz.c libfuzzed.a
	$(COMPILE) -fsanitize=fuzzer -o $@ $^ $(LIBS) -lstdc++ -lm
