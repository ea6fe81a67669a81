/* CSV and TSV, as programs and spreadsheets save them. */
#include "tests/io/groups.h"
#include "tests/io/text.h"

#define MATRIX "f64[_, _]"
#define EDGES "sparse f32[_, _]"
#define CLEAN "f64[2, 2] 1 2.5 3 4"

// clang-format off
static const sample same_as_clean[] = {
    {"a.csv", MATRIX, "1,2.5\n3,4\n", CLEAN},
    {"a.csv", NULL, "\xef\xbb\xbf" "1,2.5\r\n\r\n3,4", CLEAN},
    {"a.CSV.gz", MATRIX, "a,b\r1,2.5\r3,4\r", CLEAN},
    {"a.csv", MATRIX, "a;b\n 1 ;\t2.5\n\"3\"; \" 4\" \n;\n", CLEAN},
    {"a.csv", MATRIX, "1\t0.25D+01\n3\t4\n", CLEAN},
    {"a.tsv", MATRIX, "1,2.5,\n3,4,\n", CLEAN},
    {"a.csv", MATRIX, "Sales\n\nby month,\na,b\n1,2.5\n3,4\n", CLEAN},
    {"a.csv", MATRIX, "id,2020\n1,2.5\n3,4\n", CLEAN},
    {"a.csv", MATRIX, "sep=;\r\n1;2.5\r\n3;4\r\n", CLEAN},
    {"a.csv", MATRIX, "# Saved: today\n# by, for, with\n# units\n1,2.5\n3,4\n", CLEAN},
    {"a.csv:a,b", MATRIX, "Report,a\n2020\nB,x,\" A \"\n2.5,\"p,\n\"\"q\",1\n4,5\" disk,3\n", CLEAN},
    {"a.csv:gr\u00f6\u00dfe,\"x,y\"", MATRIX, "GR\u00d6\u00dfE;x,y\n1;2.5\n3;4\n", CLEAN},
    {"a.csv:a,A", MATRIX, "A,a\n2.5,1\n4,3\n", CLEAN},
    {"a.csv:a,b", MATRIX, "a,name,b,name\n1,Jos\xe9,2.5,\n3,,4,\n", CLEAN},
    {"a.tsv:#4,#1", MATRIX, "2.5\tx\t\t1\n4\ty\t\t3\n", CLEAN},
    {"a.csv:#2-3", MATRIX, "# note\n9,1,2.5\n9,3,4\n", CLEAN},
    {"a.csv", MATRIX, "1,\n3,4\n", CLEAN, "2.5"},
};

static const sample tables[] = {
    {"a.csv:b", "i64[_]", "a,b\nx,9007199254740993\ny,-1.0\n", "i64[2] 9007199254740993 -1"},
    {"a.csv", "f32[_]", "1\n\n2\n", "f32[2] 1 2"},
    {"a.csv", NULL, "1,2\n", "i64[1, 2] 1 2"},
    {"a.csv", NULL, "#id,name\n1,x\n2,y\n", "str[2, 2] <1> <x> <2> <y>"},
    {"a.csv:a", NULL, "a\n1\n2\n3\n4.5\n", "f64[4] 1 2 3 4.5"},
    {"a.csv:a,b", MATRIX, "a,b\n", "f64[0, 2]"},
    {"a.csv", "i32[_, _]", ",\n1,\n,\n", "i32[3, 2] -1 -1 1 -1 -1 -1", "-1"},
    {"a.csv:#1", "str[_]", "1,5;2\n3,5;4\n", "str[2] <1> <3>"},
    {"a.tsv:#1", "str[_]", "1,5\t2\n3,5\t4\n", "str[2] <1,5> <3,5>"},
    {"a.csv:s", "str[_]", "s\n a b \n\" c\"\"\r\n\"\n\"\"\n#\u00e9\n", "str[4] <a b> < c\"\r\n> <> <#\u00e9>"},
    {"a.csv:s,t", "str[_, _]", "s,t\nx,\n,\n", "str[2, 2] <x> <> <> <>"},
    {"a.csv:s", "str[_]", "n,s\n1,x\n,\n2,\n,\n", "str[2] <x> <>"},
    {"a.csv:n", "i32[_]", "n,s\n1,x\n,\n2,\n,\n", "i32[2] 1 2"},
    {"a.csv", EDGES, "# note\n0,1\n% note\n2,0\n0,1\n", "sparse f32[3, 2] 0,1=2 2,0=1"},
    {"a.tsv.gz", EDGES, "src\tdst\tweight\n0\t1\t0.5\n", "sparse f32[1, 2] 0,1=0.5"},
    {"a.csv:to,from,w", EDGES, "W,note,From,To\n3,x,0,1\n,y,1,1\n", "sparse f32[2, 2] 1,0=3 1,1=7", "7"},
    {"a.csv:#3,#1", "sparse i32[4, 4]", "1,x,2\n", "sparse i32[4, 4] 2,1=1"},
    {"a.csv", "sparse str[_, _]", "r,c,s\n1,0,x\n", "sparse str[2, 1] 1,0=<x>"},
};

static const sample faults[] = {
    {"a.csv", MATRIX, "\n", "a.csv: the file is empty"},
    {"a.csv", MATRIX, "a,b\n1,2\n3,\n", "a.csv:3: column 'b': the cell is empty; --missing"},
    {"a.csv", "i32[_, _]", "1,2\n3,\n", "a.csv:2: column #2: --missing: i32 cannot hold the value 'nan'", "nan"},
    {"a.csv", MATRIX, "n/a,2\n3,4\n", "a.csv:1: column #1: 'n/a' is not a number"},
    {"a.csv", MATRIX, "#DIV/0!,2\n3,4\n", "a.csv:1: column #1: '#DIV/0!' is not a number"},
    {"a.csv", MATRIX, "1,2.5%\n3,4\n", "a.csv:1: column #2: '2.5%' is not a number"},
    {"a.csv", MATRIX, "\uff11,2\n3,4\n", "a.csv:1: column #1: '\\xef\\xbc\\x91' is not a number"},
    {"a.csv", MATRIX, "sep=,\na,b\n1,2\n3\n", "a.csv:4: this row has 1 cell, but the header has 2"},
    {"a.csv", MATRIX, "a;b\n1,5;2\n", "a.csv:2: column 'a': '1,5' is not a number; write numbers with a decimal point"},
    {"a.csv", MATRIX, "1,5;2,5\n3,5;4,5\n", "a.csv:1: column #2: '5;2' is not a number; write numbers with a decimal"},
    {"a.csv", MATRIX, "price\n1,5\n", "a.csv:2: this row has 2 cells, but the header has 1; a cell that holds a comma"},
    {"a.csv:a", "f32[_]", "s,a\n\"x\ny\",1\nz,?\n", "a.csv:4: column 'a': '?' is not a number"},
    {"a.csv:a", "f32[_]", "title\na,b,a\n1,2,3\n", "a.csv:2: duplicate column name: columns 1 and 3"},
    {"a.csv:a,c", MATRIX, "a,b\n1,2\n", "a.csv:1: no column is named 'c'; this row has 'a', 'b'"},
    {"a.csv:\u00e9", "f32[_]", "\xe9,b\n1,2\n", "a.csv:1: no column is named '\u00e9': '\\xe9' is in an encoding other"},
    {"a.csv:s", "str[_]", "s\nx\nJos\xe9\n", "a.csv:3: column 's': 'Jos\\xe9' is in an encoding other than UTF-8"},
    {"a.csv:s", "str[_]", "s\nx\n\"y\nz\n", "a.csv:3: a quote in this row is never closed"},
    {"a.csv.gz:s", "str[_]", "s\nx\n\"y\nz\n", "a.csv.gz:3: a quote in this row is never closed"},
    {"a.csv:s", "str[_]", "s\nx\n\"y\"z\n", "a.csv:3: text follows a closing quote"},
    {"a.csv:#3", "f32[_]", "1,2\n", "a.csv:1: there is no column #3"},
    {"a.csv:#2-1", "f32[_]", "1,2\n", "a.csv:1: '#2-1' is not a position"},
    {"a.csv:a,,b", MATRIX, "a,b\n", "a.csv:a,,b: the key has an empty column name"},
    {"a.csv", EDGES, "0,1,2,3\n", "a.csv: a sparse tensor is read from 2 columns of indices"},
    {"a.csv", EDGES, "0,1\n0,1.5\n", "a.csv:2: column #2: '1.5' is not an index"},
};
// clang-format on

static void saved_tables_give_the_clean_result(void **state) {
    (void)state;
    assert_all(same_as_clean);
}

static void columns_become_numbers_strings_and_entries(void **state) {
    (void)state;
    assert_all(tables);
}

static void faults_are_named_with_their_line_and_column(void **state) {
    (void)state;
    assert_all(faults);
}

int test_tables(void) {
    const struct CMUnitTest csv[] = {
        test_in_folder(saved_tables_give_the_clean_result),
        test_in_folder(columns_become_numbers_strings_and_entries),
        test_in_folder(faults_are_named_with_their_line_and_column),
    };
    return run_on_ranks(csv);
}
