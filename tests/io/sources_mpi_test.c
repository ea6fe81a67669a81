/* One program for all formats and generators, because starting ranks takes longer than most of their tests.
 */
#include "tests/io/groups.h"

int main(void) {
    return test_arrays() || test_archives() || test_entries() || test_options() || test_nodes() ||
           test_tables() || test_cuts() || test_generators();
}
