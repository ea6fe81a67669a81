/* Files as they are published: the options of a source, and the warnings that name them. */
#include "tests/io/groups.h"
#include "tests/io/text.h"

#define MATRIX "f64[_, _]"
#define GRAPH "sparse f64[_, _]"
#define CLEAN "f64[2, 2] 1 2.5 3 4"
#define QUIET .warning = ""

// clang-format off
static const sample addresses[] = {
    {"day_0:#2-3:format=tsv", MATRIX, "0\t1\t2.5\n0\t3\t4\n", CLEAN, QUIET},
    {"day_0.gz:FORMAT=.Tsv", MATRIX, "1\t2.5\n3\t4\n", CLEAN, QUIET},
    {"a.npy:format=csv, header=True", MATRIX, "7,8\n1,2.5\n3,4\n", CLEAN, QUIET},
    {"a.gz.part:format=csv.gz", MATRIX, "1,2.5\n3,4\n", CLEAN},
    {"a.dat:format=csv,sep=\"::\"", MATRIX, "1::2.5\n\"3\" :: 4\n", CLEAN},
    {"a.dat:#1,#3:sep=::,format=csv", MATRIX, "1::\"x::\ny\"::2.5\n3::a:b::4\n", CLEAN, QUIET},
    {"a.tsv:sep=,,skip=2", MATRIX, "\"\n9,9\n1,2.5\n3,4\n", CLEAN},
    {"a.csv:sep=\\t", "str[_, _]", "1,5\t2\n", "str[0, 2]"},
    {"a.csv:sep=' | ',header=false", "str[_, _]", "a|b | c\n", "str[1, 2] <a|b> <c>"},
    {"a.csv:header=true", "f64[_]", "x,header=true\n1,2\n", "f64[1] 2"},
    {"a.csv:format=tsv", "f64[_]", "x,format=tsv\n1,2\n", "f64[1] 2"},
    {"a.csv:k=1:skip=1", "f64[_]", "k=1,x\nx,k=1\n1,2\n", "f64[1] 2"},
    {"a.csv:b..c,a", MATRIX, "a,b,x,C\n1,2,3,4\n", "f64[1, 4] 2 3 4 1"},
    {"a.csv:a..c", MATRIX, "a,b,c,a..c\n1,2,3,4\n", "f64[1, 1] 4"},
    {"a.mtx:skip=1", NULL, "1\n%%MatrixMarket matrix array float general\n1 1\n2\n", "f64[1, 1] 2"},
    {"a.tns:skip=1", NULL, "2\n1 1 5\n1 1\n", "a.tns:3: this line has 2 fields"},
    {"a.csv:c..a", MATRIX, "a,b,c\n1,2,3\n", "a.csv:1: the range 'c..a' runs backward"},
    {"a.csv:a..d", MATRIX, "a,b,c\n1,2,3\n", "a.csv:1: no column is named 'd'"},
    {"a.csv:a,skip=1", MATRIX, "a\n1\n", "a.csv:1: no column is named 'skip=1'; this row has 'a'; options come last"},
    {"a.csv:a:header=false", MATRIX, "a\n1\n", "a.csv:a: with header=false, columns have no names"},
    {"a.csv:heder=true", MATRIX, "1\n", "a.csv: unknown option 'heder'; the options of a dense .csv file are: format, header, skip, sep, quotes"},
    {"a.csv:delimiter=,", MATRIX, "1\n", "a.csv: unknown option 'delimiter'"},
    {"a.csv:base=1", MATRIX, "1\n", "a.csv: the option base does not apply to a dense .csv file, whose options are: format, header"},
    {"a.npy:skip=1", NULL, "", "a.npy: the option skip does not apply to a .npy file, whose options are: format"},
    {"a.csv:header=yes", NULL, "1\n", "a.csv:header=yes: the option header takes true or false, not 'yes'"},
    {"a.csv:skip=-1", NULL, "1\n", "a.csv:skip=-1: the option skip takes a whole number from 0"},
    {"a.csv:skip=1,skip=1", NULL, "1\n", "a.csv:skip=1,skip=1: the option skip is given twice"},
    {"a.csv:skip=1,header", NULL, "1\n", "a.csv:skip=1,header: the option header needs a value"},
    {"a.csv:sep=tab", NULL, "1\n", "a.csv:sep=tab: the option sep takes a few characters other than letters"},
    {"a.csv:skip=2", NULL, "1\n", "a.csv: skip=2 passes the end of the file, which has 1 line"},
    {"a:format=xml", NULL, "", "a:format=xml: unknown format 'xml'; format= takes one of .mtx"},
    {"a.dat", NULL, "", "a.dat: unknown format; give one, as in FILE:format=csv"},
    {"a.snappy.parquet", NULL, "", "a.snappy.parquet: unknown format; load it in Python"},
    {"a.svm.bz2", NULL, "", "a.svm.bz2: unknown format; unpack it first"},
};

static const sample headers[] = {
    {"a.csv", MATRIX, "a,b\n1,2.5\n3,4\n", CLEAN, QUIET},
    {"a.csv", "str[_, _]", "name,age\nx,\ny,3\n", "str[2, 2] <x> <> <y> <3>", QUIET},
    {"a.csv", MATRIX, "id,2020\n1,2.5\n3,4\n", CLEAN, .warning = "a.csv:1: the first row, 'id,2020', is taken for a header"},
    {"a.csv", MATRIX, "-,-\n1,2.5\n3,4\n", CLEAN, .warning = "header=false"},
    {"a.csv", "str[_]", "pear\n3\nfig\n", "str[2] <3> <fig>", .warning = "header=false"},
    {"a.csv:header=false", "str[_]", "pear\nfig\n", "str[2] <pear> <fig>", QUIET},
    {"a.csv:header=true", "str[_]", "pear\nfig\n", "str[1] <fig>", QUIET},
    {"a.csv:#1", "str[_]", "name,age\nx,3\n", "str[2] <name> <x>", .warning = "header=true"},
    {"a.csv:#2:header=true", "i32[_]", "name,age\nx,3\n", "i32[1] 3", QUIET},
    {"a.csv", MATRIX, "0,1\n0.5,2\n", "f64[2, 2] 0 1 0.5 2", .warning = "header=true"},
    {"a.csv", MATRIX, "0,1\n5,2\n", "f64[2, 2] 0 1 5 2", QUIET},
    {"a.csv", MATRIX, "NA,NA\n1,2\n", "a.csv:1: column #1: 'NA' is not a number"},
    {"a.csv", NULL, "NA,NA\n1,2\n", "a.csv:1: column #1: 'NA' is not a number"},
    {"a.csv", "str[_, _]", "NA,NA\n1,2\n", "str[2, 2] <NA> <NA> <1> <2>"},
    /* With and without a declaration, the rows are the same. */
    {"a.csv", "str[_, _]", "1,2020-01-01\n2,2020-01-02\n", "str[1, 2] <2> <2020-01-02>", .warning = "header=false"},
    {"a.csv", NULL, "1,2020-01-01\n2,2020-01-02\n", "str[1, 2] <2> <2020-01-02>", .warning = "header=false"},
    {"a.csv", "str[_, _]", "Staff\nname;age\nx;3\n", "str[1, 2] <x> <3>", QUIET},
    {"a.csv", NULL, "Staff\nname;age\nx;3\n", "str[1, 2] <x> <3>", QUIET},
    /* Row labels */
    {"a.csv", MATRIX, ",a,b\n0,1,2.5\n1,3,4\n", CLEAN, .warning = "row labels"},
    {"a.csv", NULL, "\"\",\"a\",\"b\"\n\"x\",1,2.5\n\"y\",3,4\n", CLEAN, .warning = "row labels"},
    {"a.csv", "f64[_, 2]", ",0,1\n0,1,2.5\n1,3,4\n", CLEAN, .warning = "row labels"},
    {"a.csv", "f64[_]", ",a\n0,7\n", "f64[1] 7", .warning = "row labels"},
    {"a.csv", "f64[_, 2]", ",a\n1,2.5\n3,4\n", CLEAN, QUIET},
    {"a.csv:a..b", MATRIX, ",a,b\n0,1,2.5\n1,3,4\n", CLEAN, QUIET},
    {"a.csv:#2-3:header=true", MATRIX, ",a,b\n0,1,2.5\n1,3,4\n", CLEAN, QUIET},
    {"a.csv", MATRIX, ",2.5\n3,4\n", CLEAN, "1", QUIET},
    {"a.csv", GRAPH, ",src,dst\n0,1,0\n", "a.csv:1: the header has the nodes in columns 2 and 3, not in the first two, and the first has no name"},
    {"a.csv", GRAPH, ",u,v\n0,1,0\n1,0,1\n", "sparse f64[2, 2] 0,1=1 1,0=1", .warning = "row labels"},
    /* Quotes */
    {"a.tsv:#2", "i32[_]", "a\t1\n\"\t2\nb\t3\n\"\t4\n", "i32[2] 1 4", .warning = "a.tsv:2: a quote joins"},
    {"a.tsv.gz:#2:quotes=true", "i32[_]", "a\t1\n\"\t2\nb\t3\n\"\t4\n", "i32[2] 1 4", QUIET},
    {"a.tsv:#1:quotes=false", "str[_]", "\"\t2\n\"b\"c\t3\n", "str[2] <\"> <\"b\"c>", QUIET},
    {"a.tsv:n", "i32[_]", "\"a\nb\"\tn\nx\t1\n", "i32[1] 1", .warning = "quotes=false"},
    {"a.csv:#2", "i32[_]", "\"a\nb\",1\n", "i32[1] 1", QUIET},
};

static const sample plain_tables[] = {
    {"a.txt:format=table", MATRIX, "# a b\n\n # c\n 1  2.5\r\n3\t4 \n", CLEAN, QUIET},
    {"a.txt:format=table", GRAPH, "0 1\n0.5 0\n", "sparse f64[2, 2] 0,1=1 1,0=0.5", QUIET},
    {"a.txt:#1:format=table", "str[_]", "the 1\n\" 2\n# 3\n, 4\n% 5\n", "str[5] <the> <\"> <#> <,> <%>", QUIET},
    {"a.vec:#2-3:format=table,skip=1", NULL, "2 2\nx 1 2.5\ny 3 4\n", CLEAN, QUIET},
    {"a.txt:b:format=table", "i32[_]", "# b a\na b\n1 2\n", "i32[1] 2"},
    {"a.txt:format=table,header=true", MATRIX, "a b\n1 2.5\n3 4\n", CLEAN, QUIET},
    {"a.txt:format=table", MATRIX, "a b\n1 2\n", "a.txt:1: column #1: 'a' is not a number"},
    {"a.txt:format=table", MATRIX, "1 2\n# x\n", "a.txt:2: column #1: '#' is not a number"},
    {"a.txt:format=table", MATRIX, "1 2\n3\n", "a.txt:2: this row has 1 cell, but the first row has 2"},
    {"a.txt", "i32[_, _]", "0 1\n1 1\n", "i32[2, 2] 0 1 0 1", .warning = "format=table"},
    {"a.txt:format=edges", "i32[_, _]", "0 1\n1 1\n", "i32[2, 2] 0 1 0 1", QUIET},
};

#define BANNER "%%MatrixMarket matrix coordinate real general\n"
#define BOTH_WAYS "sparse f64[2, 2] 0,1=1 1,0=1"
static const sample edge_lists[] = {
    {"out.a:format=edges,base=1,symmetric=true", NULL, "% sym positive\n1 2\t3\n2 2 5\n", "sparse f64[2, 2] 0,1=3 1,0=3 1,1=5", QUIET},
    {"a.csv:base=1,symmetric=true", GRAPH, "a,b\n1,2\n", BOTH_WAYS, QUIET},
    {"a.csv:symmetric=true", NULL, "0,1\n", BOTH_WAYS},
    {"a.csv:format=edges", NULL, "src,dst\n0,1\n1,0\n", BOTH_WAYS, QUIET},
    {"a.csv:format=edges", "i32[_, _]", "0 1\n", "i32[1, 2] 0 1"},
    {"a.dat:format=edges", NULL, "src;dst\n0;1\n1;0\n", BOTH_WAYS, QUIET},
    {"a.edges:sep=::", NULL, "0::1\n1::0\n", BOTH_WAYS},
    {"a.edges:header=true", NULL, "from to\n0 1\n1 0\n", BOTH_WAYS, QUIET},
    {"a.edges:header=true", NULL, "# from to\n1 1\n0 1\n1 0\n", BOTH_WAYS, .warning = "a header in a comment"},
    {"a.edges:#2,#1,#3", NULL, "% note\n0 1\t7 1082040961\n", "sparse f64[2, 1] 1,0=7"},
    {"a.edges:src,dst", NULL, "# src dst\n0 1 2\n", "a.edges:2: no column is named 'src'"},
    {"a.edges:values=false,symmetric=true", "sparse i32[_, _]", "0 1 5 x\n1 0\n0 1 {'w': 1}\n", "sparse i32[2, 2] 0,1=1 1,0=1"},
    {"a.csv:values=false", GRAPH, "0,1,friend\n1,0\n0,1,,,x\n", BOTH_WAYS, QUIET},
    {"a.edges", NULL, "0 1 {}\n1 0\n", BOTH_WAYS, QUIET},
    {"a.csv", GRAPH, "0,1,{}\n1,0,{}\n", BOTH_WAYS, QUIET},
    {"a.txt", MATRIX, "\n" BANNER "2 1 1\n1 1 5\n", "f64[2, 1] 5 0", QUIET},
    {"a.txt:base=1", NULL, BANNER "2 1 1\n1 1 5\n", "a.txt: the option base does not apply to a .mtx file"},
    {"a.edges", NULL, BANNER "1 1 1\n1 1 5\n", "sparse f64[2, 2] 1,1=6", .warning = "format=mtx"},
    {"a.edges", "sparse f64[2, 2]", "% sym unweighted\n1 1\n", "sparse f64[2, 2] 1,1=1", .warning = "base=1,symmetric=true"},
    {"a.tsv", "sparse f64[2, 2]", "% bip unweighted\n1\t1\n", "sparse f64[2, 2] 1,1=1", .warning = "base=1, and"},
    {"a.edges", NULL, "1 2\n3 4\n5 6\n7 8\n9 9\n", "sparse f64[10, 10] 1,2=1 3,4=1 5,6=1 7,8=1 9,9=1", .warning = "10 nodes, of which 10%"},
    {"a.edges", NULL, "1 2\n3 4\n5 6\n7 8\n9 10\n", "sparse f64[10, 11] 1,2=1 3,4=1 5,6=1 7,8=1 9,10=1", QUIET},
    {"a.csv", GRAPH, "0,4000000000000\n", "sparse f64[1, 4000000000001] 0,4000000000000=1", .warning = "renumber=true"},
    {"a.edges", "sparse f64[5, 5]", "0 4\n", "sparse f64[5, 5] 0,4=1", QUIET},
    {"a.edges:renumber=false", NULL, "0 4\n", "sparse f64[1, 5] 0,4=1", QUIET},
    {"a.csv", GRAPH, "id,Source,Target\n0,1,2\n", "a.csv:1: the header has the nodes in columns 2 and 3, not in the first two; pick the columns by a key, as in FILE:Source,Target"},
    {"a.edges:header=true", GRAPH, "from w to\n0 1 2\n", "a.edges:1: the header has the nodes in columns 1 and 3"},
    {"a.csv", GRAPH, "to,from\n0,1\n1,0\n", BOTH_WAYS, .warning = "the first column, 'to', gives the rows"},
    {"a.edges:base=1", NULL, "1 1\n0 1\n", "a.edges:2: index 0 is out of range: this format counts from 1; base=N"},
    {"a.csv:symmetric=true", "sparse f64[_, _, _]", "0,1,2\n", "a.csv: the option symmetric applies to a matrix"},
};

static const sample labels[] = {
    {"a.edges:renumber=true", NULL, "10 9 2\n-3 010 3\n9.0 10 4\n", "sparse f64[3, 3] 0,2=3 1,2=4 2,1=2", QUIET},
    {"a.edges:renumber=true", "i64[_]", "10 9 x\n-3 010\n", "i64[3] -3 9 10"},
    {"a.edges:renumber=true", "str[_]", "10 9\n", "str[2] <9> <10>"},
    {"a.edges.gz:renumber=true", "str[_]", "10 9\n010 B\n\u00e9 a\n", "str[6] <010> <10> <9> <B> <a> <\u00e9>", QUIET},
    {"a.edges:renumber=true", "str[_]", "116374117927631468606 9\n", "str[2] <9> <116374117927631468606>"},
    {"a.edges:renumber=true,symmetric=true,values=false", "i32[_, _]", "b a\na b\n", "i32[2, 2] 0 1 1 0"},
    {"a.edges:renumber=true", GRAPH, "# none\n", "sparse f64[0, 0]"},
    {"a.edges:renumber=true", "i64[_]", "", "i64[0]"},
    {"a.csv:to,from:renumber=true", GRAPH, "from,to\n\"x, y\",b\n", "sparse f64[2, 2] 0,1=1", QUIET},
    {"a.csv:to,from:renumber=true", "str[_]", "from,to\n\"x, y\",b\n", "str[2] <b> <x, y>", QUIET},
    {"a.csv:renumber=true", "sparse f64[_, _]", "b,a,2\n", "sparse f64[2, 2] 1,0=2", QUIET},
    {"a.csv:renumber=true", "str[_]", "b,a,2\n", "str[2] <a> <b>", QUIET},
    {"a.edges:renumber=true,sep=\\t", "str[_]", "New York\tBoston\n", "str[2] <Boston> <New York>", QUIET},
    {"a.edges:renumber=true", "str[_]", "u v\n1 2\n", "str[4] <1> <2> <u> <v>", .warning = "header=true"},
    {"a.edges:renumber=true", "str[_]", "New York\tBoston\n", "a.edges:1: this line has two kinds of separator"},
    {"a.edges:renumber=true", "str[_]", "\"a\" \"b\"\n", "str[2] <\"a\"> <\"b\">", .warning = "quotes=true"},
    {"a.edges:renumber=true,quotes=true", "str[_]", "\"a c\" \"b\"\n", "str[2] <a c> <b>", QUIET},
    {"a.edges:renumber=true", "i64[_]", "a 1\n", "a.edges: some labels are words, which i64 cannot hold"},
    {"a.edges:renumber=true", "i8[_]", "300 1\n", "a.edges: i8 cannot hold the value 300"},
    {"a.edges:renumber=true", "sparse f64[3, 3]", "7 8\n", "a.edges: this holds sparse f64[2, 2], which does not fit"},
    {"a.csv:renumber=true", GRAPH, "1,2\n,3\n", "a.csv:2: column #1: a node's label is empty"},
};

#define SVM "# note\n+1 1:0.5 3:2\n\n-1\n2 qid:7 2:4.0D0\t2:1 # last\n0\n"
static const sample svm_files[] = {
    {"a.svm", NULL, SVM, "sparse f64[4, 3] 0,0=0.5 0,2=2 2,1=5", QUIET},
    {"a.libsvm.gz", "sparse f32[_, 9]", SVM, "sparse f32[4, 9] 0,0=0.5 0,2=2 2,1=5"},
    {"a9a:labels:format=svm", NULL, SVM, "i64[4] 1 -1 2 0"},
    {"a.svm:labels", "f32[_, _]", SVM, "f32[4, 1] 1 -1 2 0"},
    {"a.svm:labels", NULL, "1\n2.5\n", "f64[2] 1 2.5"},
    {"a.svm:base=0,skip=1", "i32[_, _]", "2 2 3\n0,2 0:7\n 1:8\n", "i32[2, 2] 7 0 0 8"},
    {"a.svm", NULL, "1 1:1\n1 0:1\n", "a.svm:2: index 0 is out of range: this format counts from 1; base=0"},
    {"a.svm", NULL, "1,2,3\n", "sparse f64[1, 0]", .warning = "format=csv"},
    {"a.svm", NULL, "2 2 3\n", "a.svm:1: '2' is not COLUMN:VALUE; skip=N"},
    {"a.svm", NULL, "Title\n1 1:1\n", "a.svm:1: the label 'Title' is not a number"},
    {"a.svm", NULL, "1 1:0,5\n", "a.svm:1: '0,5' is not a number"},
    {"a.svm", NULL, "1 1: 2\n", "a.svm:1: '' is not a number"},
    {"a.svm:labels", NULL, "1\n0,2 1:1\n", "a.svm:2: this row starts with '0,2', and not with one label"},
    {"a.svm", "sparse f32[9, _]", SVM, "a.svm: this holds sparse f32[4, 3], which does not fit"},
    {"a.svm:y", NULL, SVM, "a.svm:y: a libsvm file has the one key labels"},
};
// clang-format on

static void options_and_keys_are_told_apart(void **state) {
    (void)state;
    assert_all(addresses);
}

static void a_guess_at_the_header_is_sure_or_warns(void **state) {
    (void)state;
    assert_all(headers);
}

static void plain_tables_have_no_header_or_quoting(void **state) {
    (void)state;
    assert_all(plain_tables);
}

static void edge_lists_follow_their_options(void **state) {
    (void)state;
    assert_all(edge_lists);
}

static void labels_become_numbers_in_rising_order(void **state) {
    (void)state;
    assert_all(labels);
}

static void libsvm_files_give_a_matrix_and_labels(void **state) {
    (void)state;
    assert_all(svm_files);
}

static void ranks_must_bring_the_same_options(void **state) {
    (void)state;
    put_text("a.edges", "0 1\n", 4);
    if (world->size > 1)
        assert_result(&(sample){world->rank ? "a.edges" : "a.edges:renumber=true",
                                .result = "a.edges:renumber=true: an option differs between ranks"});
}

int test_options(void) {
    const struct CMUnitTest options[] = {
        test_in_folder(options_and_keys_are_told_apart),
        test_in_folder(a_guess_at_the_header_is_sure_or_warns),
        test_in_folder(plain_tables_have_no_header_or_quoting),
        test_in_folder(edge_lists_follow_their_options),
        test_in_folder(labels_become_numbers_in_rising_order),
        test_in_folder(libsvm_files_give_a_matrix_and_labels),
        test_in_folder(ranks_must_bring_the_same_options),
    };
    return run_on_ranks(options);
}
