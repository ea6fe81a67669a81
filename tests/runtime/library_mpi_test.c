#include "tests/runtime/library.h"

#define LIST_TEST(name) test_with_context(name),

int main(void) {
    const struct CMUnitTest tests[] = {LIBRARY_TESTS(LIST_TEST)};
    return run_on_ranks(tests);
}
