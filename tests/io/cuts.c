/* Text that is cut between ranks and between reads at every place, text at the limits, and text written. */
#include "io/formats/text.h"
#include "tests/io/groups.h"
#include "tests/io/text.h"

#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

/* The body follows the `|`. */
// clang-format off
static const sample awkward[] = {
    {"a.mtx", NULL, "%%MatrixMarket matrix array real symmetric\n2 2\n|1.5\r\n% 7\n\n22\n3e0\n", "f64[2, 2] 1.5 22 22 3"},
    {"a.tns", NULL, "|1 1 1e99\n1 1 -1e99\r\n1 1 5\n", "sparse f64[1, 1] 0,0=5"},
    {"a.csv:s,t", "str[_, _]", "s,t\n|\"a\nb,c\n\",\"\"\"\n\"\"\"\r\nd\",\"\n\"\n", "str[2, 2] <a\nb,c\n> <\"\n\"> <d\"> <\n>"},
    {"a.csv:s,t:sep=::", "str[_, _]", "s::t\n|\"a::\n\"::b:\"\nc::\"\n\"\n", "str[2, 2] <a::\n> <b:\"> <c> <\n>"},
    {"a.svm", NULL, "|1 2:3\n#\n2\n3 1:4\n", "sparse f64[3, 2] 0,1=3 2,0=4"},
    {"a.edges:renumber=true", NULL, "|7 b\n7 10\n", "sparse f64[3, 3] 1,0=1 1,2=1"},
    {"a.csv:n", "f32[_]", "s,n\n|\"\n1,\n\",2\n\nx,y\nz,z\n", "a.csv:7: column 'n': 'y' is not a number"},
};
// clang-format on

/* Writes the sample with its body from byte `start` of what follows the header, between blank lines. */
static void put_padded(const sample *s, size_t start, size_t size) {
    const char *body = strchr(s->content, '|') + 1;
    size_t head = (size_t)(body - 1 - s->content);
    char *text = malloc(head + size), *padding = mempcpy(text, s->content, head);
    memset(padding, ' ', size);
    padding[start - 1] = '\n';
    memcpy(padding + start, body, (size_t)(strchr(body, 0) - body));
    put_text(s->source, text, head + size);
    free(text);
}

static void ranks_may_cut_at_any_byte(void **state) {
    (void)state;
    enum { SHARE = 64 };
    for (const sample *s = awkward; s < awkward + sizeof awkward / sizeof *awkward; s++)
        for (size_t before = 0; before < strlen(strchr(s->content, '|')); before++) {
            put_padded(s, SHARE - before, SHARE * (size_t)spmx_max(world->size, 2));
            assert_result(s);
        }
}

static void reads_may_end_at_any_byte(void **state) {
    (void)state;
    for (size_t i = 1; i < 3; i++) {
        sample s = awkward[i];
        s.source = world->size == 1 ? s.source : i == 1 ? "a.tns.gz" : "a.csv.gz:s,t";
        for (size_t before = 0; before < strlen(s.content); before++) {
            put_padded(&s, SPMX_TEXT_PIECE - before, SPMX_TEXT_PIECE + 64);
            assert_result(&s);
        }
    }
}

static void a_line_may_span_reads_and_ranks_up_to_the_limit(void **state) {
    (void)state;
    sample s = {"a.tns", NULL, "|1 1 5\n", "sparse f64[1, 1] 0,0=5"};
    put_padded(&s, 3 * (size_t)SPMX_TEXT_PIECE, 3 * (size_t)SPMX_TEXT_PIECE + 8);
    assert_result(&s);
    if (world->size != 3)
        return;
    s = (sample){"a.tns", NULL, "1 1 1\n|", "a.tns:2: this line is longer than the limit of 64.0 MiB"};
    put_padded(&s, SPMX_LONGEST_RECORD + 1, SPMX_LONGEST_RECORD + 1);
    assert_result(&s);
}

static void a_row_has_a_limit_of_cells(void **state) {
    (void)state;
    enum { MOST_CELLS = 1 << 24 };
    if (world->size != 1)
        return;
    char *commas = memset(malloc(MOST_CELLS), ',', MOST_CELLS);
    put_text("a.csv", commas, MOST_CELLS);
    free(commas);
    assert_result(&(sample){"a.csv", .result = "a.csv: this row has more than the limit of 16777216 cells"});
}

static void damaged_compression_is_refused(void **state) {
    (void)state;
    size_t size = 0;
    put_text("a.tns.gz", "1 1 5\n", 6);
    char *bytes = get_file("a.tns.gz", &size);
    put_file("a.tns.gz", bytes, size - 1);
    assert_result(&(sample){"a.tns.gz", .result = "a.tns.gz: the compressed data is cut short"});
    bytes[size - 5] ^= 1;
    put_file("a.tns.gz", bytes, size);
    assert_result(&(sample){"a.tns.gz", .result = "a.tns.gz: the compressed data is damaged"});
    free(bytes);
}

static void every_member_of_a_compressed_file_counts(void **state) {
    (void)state;
    size_t size = 0;
    put_text("a.tns.gz", "1 1 5\n", 6);
    char *member = get_file("a.tns.gz", &size), *bytes = calloc(3, size);
    memcpy(mempcpy(bytes, member, size), member, size);
    put_file("a.tns.gz", bytes, 3 * size);
    assert_result(&(sample){"a.tns.gz", .result = "sparse f64[1, 1] 0,0=10"});
    for (size_t damaged = 0; damaged < 3; damaged++) {
        bytes[size + damaged] ^= 0x1f;
        put_file("a.tns.gz", bytes, 2 * size);
        assert_result(&(sample){"a.tns.gz", .result = "a.tns.gz: the compressed data is damaged"});
        bytes[size + damaged] ^= 0x1f;
    }
    put_file("a.tns.gz", bytes, size + 1);
    assert_result(&(sample){"a.tns.gz", .result = "a.tns.gz: the compressed data is cut short"});
    free(member);
    free(bytes);
}

static void assert_same_block(const spmx_block *a, const spmx_block *b) {
    assert_int_equal(a->count, b->count);
    assert_true(!a->sparse || spmx_block_same_pattern(a, b));
    if (a->count)
        assert_memory_equal(a->values, b->values, (size_t)a->count * spmx_dtype_size(a->dtype));
}

static void assert_round_trip(uint64_t *seed, const char *generator, const spmx_type *type,
                              const char *file) {
    spmx_pool pool = {0};
    spmx_tensor *saved = NULL, *loaded = NULL;
    random_mesh(seed, world);
    spmx_layout layout = random_layout(seed, world, type, &pool);
    assert_ok(load_source(generator, type, &layout, &saved));
    assert_ok(save_tensor(saved, file));
    assert_ok(load_source(file, type, &layout, &loaded));
    assert_same_block(&saved->block, &loaded->block);
    spmx_tensor_release(saved);
    spmx_tensor_release(loaded);
    spmx_pool_release(&pool);
}

static void what_any_layout_writes_reads_back_exactly(void **state) {
    (void)state;
    static const char *const files[2][5] = {{"a.mtx", "a.csv", "a.tsv.gz", "a.tns", "a.mtx.gz"},
                                            {"a.mtx", "a.npz", "a.edges", "a.tns", "a.tns.gz"}};
    for (uint64_t round = 0, seed = 1; round < 40; round++) {
        spmx_type type = {(spmx_dtype)random_below(&seed, SPMX_STR),
                          round % 2,
                          2,
                          {1 + random_below(&seed, 20), 1 + random_below(&seed, 20)}};
        const char *file = files[type.sparse][round % 5];
        if (strstr(file, ".npz"))
            type.dtype = SPMX_F32;
        assert_round_trip(&seed, type.sparse ? "random:high=100,density=0.2" : "random:high=100", &type,
                          file);
    }
}

static void compressed_text_of_many_pieces_reads_back(void **state) {
    (void)state;
    uint64_t seed = 2;
    assert_round_trip(&seed, "random:density=0.001", &(spmx_type){SPMX_F64, true, 2, {5000, 9000}},
                      "a.mtx.gz");
    assert_round_trip(&seed, "random:", &(spmx_type){SPMX_F64, false, 2, {9000, 5}}, "a.csv.gz");
}

/* Turkish has a decimal comma, and its capital I is not that of i. */
static void the_callers_locale_changes_nothing(void **state) {
    (void)state;
    static const sample samples[] = {
        {"a.csv:id", "f64[_]", "ID;b\n1.5;2\n", "f64[1] 1.5"},
        {"a.mtx", NULL, "%%MATRIXMARKET MATRIX ARRAY REAL GENERAL\n1 1\n2.5D-1\n", "f64[1, 1] 0.25"},
    };
    uint64_t seed = 3;
    if (access("/usr/share/i18n/locales/tr_TR", R_OK) != 0) /* which only root can install */
        skip();
    assert_true(world->rank != 0 || system("localedef -i tr_TR -f ISO-8859-9 ./comma") == 0);
    wait_for_ranks();
    assert_true(setenv("LOCPATH", ".", 1) == 0 && setlocale(LC_ALL, "comma") && unsetenv("LOCPATH") == 0);
    assert_all(samples);
    assert_round_trip(&seed, "random:low=0.5", &(spmx_type){SPMX_F64, false, 2, {3, 2}}, "a.csv");
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
}

int test_cuts(void) {
    const struct CMUnitTest cuts[] = {
        test_in_folder(ranks_may_cut_at_any_byte),
        test_in_folder(reads_may_end_at_any_byte),
        test_in_folder(a_line_may_span_reads_and_ranks_up_to_the_limit),
        test_in_folder(a_row_has_a_limit_of_cells),
        test_in_folder(damaged_compression_is_refused),
        test_in_folder(every_member_of_a_compressed_file_counts),
        test_in_folder(what_any_layout_writes_reads_back_exactly),
        test_in_folder(compressed_text_of_many_pieces_reads_back),
        test_in_folder(the_callers_locale_changes_nothing),
    };
    return run_on_ranks(cuts);
}
