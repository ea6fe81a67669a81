/* What reading costs, in bytes read, comparisons and memory. */
#include "io/checkpoint/manifest.h"
#include "spmx/spmx.h"
#include "tests/io/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <wctype.h>
#include <xxhash.h>

enum { KEYS = 600, MEBIBYTE = 1 << 20 };
static const spmx_type scalar = {SPMX_I64, false, 0, {0}};
static int64_t comparisons;

// NOLINTBEGIN(bugprone-reserved-identifier)
int __real_strcmp(const char *a, const char *b), __wrap_strcmp(const char *a, const char *b);
wint_t __real_towlower(wint_t character), __wrap_towlower(wint_t character);

int __wrap_strcmp(const char *a, const char *b) {
    comparisons++;
    return __real_strcmp(a, b);
}

wint_t __wrap_towlower(wint_t character) {
    comparisons++;
    return __real_towlower(character);
}
// NOLINTEND(bugprone-reserved-identifier)

static int64_t kernel_figure(const char *path, const char *name) {
    char text[4096] = "";
    FILE *file = fopen(path, "r");
    assert_true(file && fread(text, 1, sizeof text - 1, file) && fclose(file) == 0 && strstr(text, name));
    return strtoll(strstr(text, name) + strlen(name), NULL, 10);
}

static int64_t bytes_read(void) {
    return kernel_figure("/proc/thread-self/io", "rchar:");
}

static int64_t peak_memory(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

static spmx_label numbered(const char *start, int number) {
    spmx_label text = {""};
    spmx_label_add(&text, "%s%d", start, number);
    return text;
}

/* `start`, `count` times `unit`, and `end`; the caller frees it. */
static char *repeat(const char *start, const char *unit, int count, const char *end) {
    char *text = malloc(strlen(start) + (size_t)count * strlen(unit) + strlen(end) + 1);
    assert_non_null(text);
    char *at = stpcpy(text, start);
    for (int i = 0; i < count; i++)
        at = stpcpy(at, unit);
    stpcpy(at, end);
    return text;
}

static spmx_tensor *load_scalar(spmx_context *context, const char *source) {
    spmx_tensor *tensor = NULL;
    assert_ok(spmx_tensor_load(context, source, &scalar, NULL, &tensor));
    return tensor;
}

static void assert_scalar(spmx_tensor *tensor, int64_t value) {
    assert_int_equal(*(int64_t *)tensor->block.values, value);
    spmx_tensor_release(tensor);
}

/* This test comes first, while the peak is low. */
static void json_takes_memory_in_proportion_to_its_text(void **state) {
    (void)state;
    static const char *const headers[][4] = {
        {"........{\"a\":[", "{},", "{}]}", "needs a dtype"},
        {"........{\"__metadata__\":{\"a\":[", "[],", "0]}}", "no tensors"},
        {"........{", "\"\":0,", "\"\":0}", "too short for its"},
        {"........{\"a\":", "[[[", "", "nested too deeply"}};
    int64_t before = peak_memory();
    spmx_tensor *tensor = NULL;
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        char *bytes = repeat(headers[i][0], headers[i][1], MEBIBYTE, headers[i][2]);
        size_t size = strlen(bytes);
        put_file("a.safetensors", memcpy(bytes, &(uint64_t){size - 8}, 8), size);
        free(bytes);
        assert_fails(load_source("a.safetensors", NULL, NULL, &tensor), headers[i][3]);
    }
    char *text = repeat(
        "{\"format\":\"spmx-checkpoint\",\"version\":1,\"id\":\"0123456789abcdef\",\"step\":1,\"shards\":[",
        "{},", MEBIBYTE, "{}],\"xxh3\":\"0123456789abcdef\"}\n");
    size_t size = strlen(text);
    snprintf(text + size - 19, 20, "%016" PRIx64 "\"}\n", (uint64_t)XXH3_64bits(text, size - 19));
    spmx_contents contents = {0};
    assert_fails(spmx_contents_parse((spmx_string){text, (int64_t)size}, &contents),
                 "\"shards\" is missing or wrong");
    spmx_contents_release(&contents);
    free(text);
    assert_in_range(peak_memory() - before, 0, 100 * MEBIBYTE);
}

static void a_checkpoint_of_many_tensors_is_read_once(void **state) {
    (void)state;
    spmx_context *context = NULL;
    spmx_checkpoint *checkpoint = NULL;
    spmx_variable *variables[KEYS];
    int64_t step = 0;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    assert_ok(spmx_checkpoint_open(context, "c", &checkpoint));
    comparisons = 0;
    for (int k = 0; k < KEYS; k++) {
        spmx_tensor *tensor = load_scalar(context, numbered("fill:", k).text);
        assert_ok(spmx_variable_create(tensor, &variables[k]));
        assert_ok(spmx_checkpoint_track(checkpoint, numbered("w", k).text, variables[k]));
        spmx_tensor_release(tensor);
    }
    assert_ok(spmx_checkpoint_save(checkpoint, 1));
    int64_t before = bytes_read();
    assert_ok(spmx_checkpoint_resume(checkpoint, &step));
    assert_in_range(bytes_read() - before, 1, 400 * KEYS);
    assert_in_range(comparisons, KEYS, 150 * KEYS);
    for (int k = 0; k < KEYS; k++) {
        spmx_tensor *tensor = NULL;
        assert_ok(spmx_variable_read(variables[k], &tensor));
        assert_scalar(tensor, k);
        spmx_variable_release(variables[k]);
    }
    spmx_checkpoint_close(checkpoint);
    spmx_context_destroy(context);
}

/* The keys are long, so that the index outweighs the ends of the file, which ranks compare for each key. */
static void check_many_keys(spmx_context *context, const char *file, int first_value) {
    static spmx_label sources[KEYS];
    spmx_target targets[KEYS];
    for (int k = 0; k < KEYS; k++) {
        snprintf(sources[k].text, sizeof sources[k].text, "%s:%0200d", file, (k + first_value) % KEYS);
        targets[k] =
            (spmx_target){.tensor = load_scalar(context, numbered("fill:", k).text), .file = sources[k].text};
    }
    comparisons = 0;
    assert_ok(spmx_tensor_save(context, targets, KEYS));
    int64_t before = bytes_read();
    for (int k = 0; k < KEYS; k++) {
        assert_scalar(load_scalar(context, sources[k].text), k);
        spmx_tensor_release((spmx_tensor *)targets[k].tensor);
    }
    assert_in_range(bytes_read() - before, 1, (40 << 10) * KEYS);
    assert_in_range(comparisons, KEYS, 100 * KEYS);
}

static void a_file_s_index_is_read_once_until_the_file_changes(void **state) {
    (void)state;
    spmx_context *context = NULL;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    check_many_keys(context, "a.safetensors", 0);
    check_many_keys(context, "a.npz", 0);
    for (int value = 1; value < 3; value++) { /* in place, and with the same size */
        char bytes[] =
            "\x38\0\0\0\0\0\0\0{\"?\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1]}}    ?";
        bytes[10] = (char)('0' + value);
        bytes[sizeof bytes - 2] = (char)value;
        put_file("b.safetensors", bytes, sizeof bytes - 1);
        assert_scalar(load_scalar(context, numbered("b.safetensors:", value).text), value);
    }
    spmx_context_destroy(context);
}

static void columns_are_found_without_comparing_all_pairs(void **state) {
    (void)state;
    static char source[8 * KEYS] = "a.csv:", text[16 * KEYS];
    char *key = source + strlen("a.csv:"), *at = text;
    for (int k = 0; k < KEYS; k++) {
        key += sprintf(key, "%sC%d", k ? "," : "", KEYS - 1 - k);
        at += sprintf(at, "c%d%c", k, k + 1 < KEYS ? ',' : '\n');
    }
    for (int k = 0; k < KEYS; k++)
        at += sprintf(at, "%d%c", k, k + 1 < KEYS ? ',' : '\n');
    put_text("a.csv", text, strlen(text));
    spmx_tensor *tensor = NULL;
    comparisons = 0;
    assert_ok(load_source(source, NULL, &(spmx_layout){0}, &tensor));
    assert_in_range(comparisons, KEYS, 400 * KEYS);
    for (int k = 0; k < KEYS; k++)
        assert_int_equal(((int64_t *)tensor->block.values)[k], KEYS - 1 - k);
    spmx_tensor_release(tensor);
}

/* Lines of random digits, which gzip cannot shrink to nothing. */
static void put_long_text(const char *path, char separator) {
    enum { LINES = 2 * MEBIBYTE };
    char *text = repeat("", "0 0 0\n", LINES, "");
    uint64_t seed = 1;
    for (char *line = text; *line; line += 6) {
        line[0] = (char)('1' + random_below(&seed, 9));
        line[2] = (char)('1' + random_below(&seed, 9));
        line[1] = line[3] = separator;
    }
    put_text(path, text, strlen(text));
    free(text);
}

static void a_text_that_outgrows_its_declaration_is_not_read_on(void **state) {
    (void)state;
    static const sample samples[] = {
        {"a.csv", "f32[10, 3]", NULL, "a.csv: this holds f32["},
        {"a.csv", "f32[70000, 3]", NULL, "a.csv: this holds f32["},
        {"a.csv", "f32[_, 2]", NULL, "a.csv: this holds f32["},
        {"a.csv", "f32[_]", NULL, "a.csv: this holds a tensor of shape ["},
        {"a.csv:#2", "str[10]", NULL, "a.csv:#2: this holds str["},
        {"a.csv", "sparse f32[_, 5]", NULL,
         "a.csv: this holds sparse f32[10, 10] or more, which does not fit"},
        {"a.csv.gz:#1", "f32[10]", NULL, "a.csv.gz:#1: this holds f32["},
        {"a.tns", "f32[8, _]", NULL, "a.tns: this holds f32[9, 9] or more, which does not fit"},
        {"a.edges.gz", "sparse f32[5, 5]", NULL, "a.edges.gz: this holds sparse f32[10, 10] or more"},
        {"a.edges.gz", "sparse f32[_, _, _]", NULL,
         "a.edges.gz: this holds a tensor of shape [10, 10] or more"}};
    put_long_text("a.csv", ',');
    put_long_text("a.csv.gz", ',');
    put_long_text("a.tns", ' ');
    put_long_text("a.edges.gz", ' ');
    for (const sample *s = samples; s < samples + sizeof samples / sizeof *samples; s++) {
        int64_t before = bytes_read();
        assert_result(s);
        assert_in_range(bytes_read() - before, 1, MEBIBYTE);
    }
}

int main(void) {
    const struct CMUnitTest costs[] = {
        test_in_folder(json_takes_memory_in_proportion_to_its_text),
        test_in_folder(a_checkpoint_of_many_tensors_is_read_once),
        test_in_folder(a_file_s_index_is_read_once_until_the_file_changes),
        test_in_folder(columns_are_found_without_comparing_all_pairs),
        test_in_folder(a_text_that_outgrows_its_declaration_is_not_read_on),
    };
    return run_on_ranks(costs);
}
