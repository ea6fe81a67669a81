/* Matrix Market, .tns and edge lists: every form, and every fault with its line. */
#include "tests/io/groups.h"
#include "tests/io/text.h"

#define BANNER "%%MatrixMarket matrix "
#define REAL BANNER "coordinate real general\n"
#define INTEGER BANNER "coordinate integer general\n"

// clang-format off
static const sample matrix_forms[] = {
    {"a.mtx", NULL, REAL "2 3 3\n2 3 -1.5e-3\n1 2 0\n1 1 7\n", "sparse f64[2, 3] 0,0=7 0,1=0 1,2=-0.0015"},
    {"A.MTX.GZ", NULL, REAL "2 3 1\n2 3 4\n", "sparse f64[2, 3] 1,2=4"},
    {"a.mtx", NULL, REAL "0 5 0\n", "sparse f64[0, 5]"},
    {"a.mtx", NULL, REAL "1 1 3\n1 1 1e100\n1 1 -1e100\n1 1 1\n", "sparse f64[1, 1] 0,0=1"},
    {"a.mtx", NULL, REAL "1 5 5\n1 1 inf\n1 2 -Infinity\n1 3 NaN\n1 4 1e999\n1 5 +.5\n",
     "sparse f64[1, 5] 0,0=inf 0,1=-inf 0,2=nan 0,3=inf 0,4=0.5"},
    {"a.mtx", NULL, INTEGER "1 2 2\n1 1 9223372036854775807\n1 2 -9223372036854775808\n",
     "sparse i64[1, 2] 0,0=9223372036854775807 0,1=-9223372036854775808"},
    {"a.mtx", NULL, REAL "9000000000000000000 9000000000000000000 2\n9000000000000000000 1 2\n1 5000000000 3\n",
     "sparse f64[9000000000000000000, 9000000000000000000] 0,4999999999=3 8999999999999999999,0=2"},
    {"a.mtx", NULL, BANNER "coordinate pattern symmetric\n3 3 3\n2 1\n2 3\n1 1\n",
     "sparse f64[3, 3] 0,0=1 0,1=1 1,0=1 1,2=1 2,1=1"},
    {"a.mtx", NULL, BANNER "coordinate real hermitian\n2 2 1\n2 1 3\n", "sparse f64[2, 2] 0,1=3 1,0=3"},
    {"a.mtx", NULL, BANNER "coordinate integer skew-symmetric\n2 2 1\n2 1 3\n", "sparse i64[2, 2] 0,1=-3 1,0=3"},
    {"a.mtx", NULL, BANNER "array real general\n2 3\n1\n2\n3\n4\n5\n6\n", "f64[2, 3] 1 3 5 2 4 6"},
    {"a.mtx", NULL, BANNER "array integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n", "i64[3, 3] 1 2 3 2 4 5 3 5 6"},
    {"a.mtx", NULL, BANNER "array real skew-symmetric\n3 3\n1\n2\n3\n", "f64[3, 3] 0 -1 -2 1 0 -3 2 3 0"},
    {"a.mtx", NULL, BANNER "array real general\n0 3\n", "f64[0, 3]"},
    {"a.mtx", NULL, "\xef\xbb\xbf\r\n %matrixmarket MATRIX Coordinate DOUBLE General \r\n%\xe9\r\n\r\n 2\t2  2\r\n"
                    "\t1 1 1.0D+01 \r\n % note\r\n\r\n2.0 2e0 -2.5d-1 % note", "sparse f64[2, 2] 0,0=10 1,1=-0.25"},
    {"a.mtx", NULL, BANNER "coordinate real general\r1 2 2\r1 1 3\r1 2 4\r", "sparse f64[1, 2] 0,0=3 0,1=4"},
};

static const sample declarations[] = {
    {"a.mtx", "f32[_, _]", REAL "2 2 1\n2 1 0.1\n", "f32[2, 2] 0 0 0.10000000149011612 0"},
    {"a.mtx", "f16[_]", REAL "3 1 1\n2 1 2049\n", "f16[3] 0 2048 0"},
    {"a.mtx", "i32[_]", BANNER "array real general\n2 1\n1.0\n1.2e2\n", "i32[2] 1 120"},
    {"a.mtx", "sparse f32[_, _]", BANNER "array real general\n1 2\n0\n2\n", "sparse f32[1, 2] 0,1=2"},
    {"a.mtx", "sparse i32[_, _]", BANNER "array real general\n1 2\n0\n2\n", "sparse i32[1, 2] 0,0=0 0,1=2"},
    {"a.mtx", "sparse f32[_, _]", INTEGER "1 1 2\n1 1 2\n1 1 3\n", "sparse f32[1, 1] 0,0=5"},
    {"a.mtx", "i64[_, _]", REAL "1 1 1\n1 1 9007199254740993.0\n", "i64[1, 1] 9007199254740993"},
    {"a.mtx", "sparse i64[_, _]", REAL "2 2 2\n2 1 2\n2 1 3\n", "a.mtx: the entry at [1, 0] (counted from 0) is given twice"},
    {"a.mtx", "i64[_, _]", REAL "2 2 2\n2 1 2\n2 1 3\n", "a.mtx: the entry at [1, 0] (counted from 0) is given twice"},
    {"a.mtx", "i32[_, _]", REAL "1 1 1\n1 1 2.5\n", "a.mtx:3: i32 cannot hold the value '2.5'"},
    {"a.mtx", "u8[_, _]", INTEGER "1 1 1\n1 1 256\n", "a.mtx:3: u8 cannot hold the value 256"},
    {"a.mtx", "i8[_, _]", BANNER "coordinate integer skew-symmetric\n2 2 1\n2 1 -128\n", "a.mtx:3: the matrix is skew"},
    {"a.mtx", "f32[_]", REAL "1 2 0\n", "a.mtx: this holds a tensor of shape [1, 2], but the declaration has rank 1"},
    {"a.mtx", "f32[3, 2]", REAL "1 2 0\n", "a.mtx: this holds f32[1, 2], which does not fit f32[3, 2]"},
    {"a.mtx", "str[_, _]", REAL "1 2 0\n", "a.mtx: this holds numbers, which cannot be read as str"},
    {"a.mtx", "f32[_, _]", REAL "4000000000 4000000000 0\n", "a.mtx: not enough memory"},
};

static const sample matrix_faults[] = {
    {"a.mtx", NULL, "", "a.mtx: the file is empty"},
    {"a.mtx", NULL, "% note\n1 1 1\n", "a.mtx:2: no %%MatrixMarket banner"},
    {"a.mtx", NULL, BANNER "coordinate complex general\n", "a.mtx:1: the matrix is complex"},
    {"a.mtx", NULL, BANNER "coordinate real\n", "a.mtx:1: the banner must have five words"},
    {"a.mtx", NULL, BANNER "packed real general\n", "a.mtx:1: the banner has 'packed' where"},
    {"a.mtx", NULL, BANNER "array pattern general\n", "a.mtx:1: an array has values"},
    {"a.mtx", NULL, REAL, "a.mtx: the file ends before the line of sizes"},
    {"a.mtx", NULL, REAL "2 2\n", "a.mtx:2: expected the numbers of rows, columns and entries"},
    {"a.mtx", NULL, REAL "2 -2 0\n", "a.mtx:2: '-2' is not a size"},
    {"a.mtx", NULL, BANNER "coordinate real symmetric\n2 3 0\n", "a.mtx:2: the banner states a symmetry"},
    {"a.mtx", NULL, REAL "2 2 4000000000000\n1 1 1\n", "a.mtx:2: the header states 4000000000000 entries, but"},
    {"a.mtx.gz", NULL, BANNER "array real general\n4000000 4000000\n", "a.mtx.gz:2: the header states"},
    {"a.mtx", NULL, REAL "2 2 3\n1 1 1.00000\n2 2 1.00000\n", "a.mtx: the file ends after 2 of the 3 entries"},
    {"a.mtx", NULL, REAL "2 2 2\n1 1 1\n2 2 1\n\n1 2 1\n2 1 1\n", "a.mtx:6: there are more entries"},
    {"a.mtx.gz", NULL, REAL "2 2 1\n1 1 1\n2 2 1\n", "a.mtx.gz:4: there are more entries"},
    {"a.mtx", NULL, REAL "2 2 3\n1 1 1\n3 1 1\n1 x 1\n", "a.mtx:4: index 3 is out of range for a dimension of size 2"},
    {"a.mtx", NULL, REAL "2 2 1\n0 1 1\n", "a.mtx:3: index 0 is out of range: this format counts from 1"},
    {"a.mtx", NULL, REAL "2 2 1\n18446744073709551617 1 1\n", "a.mtx:3: '18446744073709551617' is not an index"},
    {"a.mtx", NULL, REAL "2 2 1\n1 1 1,5\n", "a.mtx:3: '1,5' is not a number; write numbers with a decimal point"},
    {"a.mtx", NULL, REAL "2 2 1\n1 1 1 0\n", "a.mtx:3: this line has 4 fields"},
    {"a.mtx", NULL, REAL "2 2 1\n1    1\n", "a.mtx:3: this line has 2 fields"},
    {"a.mtx", NULL, INTEGER "1 1 1\n1 1 9223372036854775808\n", "a.mtx:3: i64 cannot hold"},
    {"a.mtx", NULL, "\xff\xfe%", "a.mtx:1: the encoding is UTF-16"},
    {"a.mtx", NULL, "\x1f\x8b\x08", "a.mtx:1: this is compressed with gzip"},
    {"a.mtx:key", NULL, "", "a.mtx:key: a .mtx file holds one tensor"},
    {"a.npy.gz", NULL, "", "a.npy.gz: only text formats may end in .gz"},
    {"a.xlsx", NULL, "", "a.xlsx: unknown format"},
};

static const sample lists[] = {
    {"a.tns", NULL, "# note\n2 1 3 1.5\n1 2 1 2\n2 1 3 1\n", "sparse f64[2, 2, 3] 0,1,0=2 1,0,2=2.5"},
    {"a.tns.gz", NULL, "1 1 2\n1 1 3\n", "sparse f64[1, 1] 0,0=5"},
    {"a.tns", NULL, "1 1 1\n1 2 9007199254740993\n", "sparse i64[1, 2] 0,0=1 0,1=9007199254740993"},
    {"a.tns", "sparse i32[4, _, _, _, _]", "1 2 3 4 5 0", "sparse i32[4, 2, 3, 4, 5] 0,1,2,3,4=0"},
    {"a.tns", "f32[3]", "2 5\n", "f32[3] 0 5 0"},
    {"a.tns", "f32[_]", "2 1 5\n", "f32[2] 0 5"},
    {"a.tns", "sparse f32[2, _]", "", "sparse f32[2, 0]"},
    {"a.tns", NULL, "\n", "a.tns: the file has no entries"},
    {"a.tns", "sparse f32[1, _]", "2 1 5\n", "a.tns: this holds sparse f32[2, 1], which does not fit"},
    {"a.tns", "sparse f32[_, _]", "\n1 1 1 5\n", "a.tns:2: this line has 4 fields"},
    {"a.tns", NULL, "1 1 5\n1 0 5\n", "a.tns:2: index 0 is out of range"},
    {"a.edges", NULL, "% note\n0\t1\r\n2\t0\r\n0\t1", "sparse f64[3, 2] 0,1=2 2,0=1"},
    {"a.txt.gz", "sparse f32[3, 3]", "# From To\n0 1 0.5\n", "sparse f32[3, 3] 0,1=0.5"},
    {"a.edges", NULL, "0,1,2\n1, 0, 3\n", "sparse f64[2, 2] 0,1=2 1,0=3"},
    {"a.txt", "i32[_, _]", "1.000000e+00 0.000000e+00 7.000000e+00\n", "i32[2, 1] 0 7"},
    {"a.edges", NULL, "0 1 2\n1 0\n", "a.edges:2: this line has 2 fields"},
    {"a.edges", NULL, "0 1 2,5\n", "a.edges:1: '2,5' is not a number; write numbers with a decimal point"},
    {"a.edges", NULL, "0 -1\n", "a.edges:1: index -1 is out of range"},
    {"a.edges", NULL, "0 9223372036854775807\n", "a.edges:1: index 9223372036854775807 is out of range"},
};
// clang-format on

static void matrix_market_is_read_in_every_form(void **state) {
    (void)state;
    assert_all(matrix_forms);
}

static void values_and_shapes_follow_the_declaration(void **state) {
    (void)state;
    assert_all(declarations);
}

static void faults_are_named_with_their_line(void **state) {
    (void)state;
    assert_all(matrix_faults);
}

static void lists_take_the_smallest_shape(void **state) {
    (void)state;
    assert_all(lists);
}

int test_entries(void) {
    const struct CMUnitTest entries[] = {
        test_in_folder(matrix_market_is_read_in_every_form),
        test_in_folder(values_and_shapes_follow_the_declaration),
        test_in_folder(faults_are_named_with_their_line),
        test_in_folder(lists_take_the_smallest_shape),
    };
    return run_on_ranks(entries);
}
