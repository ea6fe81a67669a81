#include "tests/io/text.h"

#include "core/entries.h"
#include "core/number.h"
#include "io/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

static const int64_t unbound = -1;

void put_text(const char *source, const char *content, size_t size) {
    spmx_label path = {""};
    spmx_label_add(&path, "%.*s", (int)strcspn(source, ":"), source);
    if (!strcasestr(path.text, ".gz")) {
        put_file(path.text, content, size);
        return;
    }
    wait_for_ranks();
    if (world->rank == 0) {
        gzFile file = gzopen(path.text, "wb1");
        assert_true(file && gzfwrite(content, 1, size, file) == size && gzclose(file) == Z_OK);
    }
    wait_for_ranks();
}

static spmx_type parse_type(const char *text) {
    spmx_type type = {.sparse = strstr(text, "sparse ")};
    text += type.sparse ? strlen("sparse ") : 0;
    while (strncmp(text, spmx_dtype_name(type.dtype), strcspn(text, "[")) != 0)
        type.dtype++;
    for (; (text = strpbrk(text, "[,")); text++)
        type.shape[type.rank++] = text[strspn(text, "[, ")] == '_' ? unbound : strtoll(text + 1, NULL, 10);
    return type;
}

static char warnings[4 * SPMX_MESSAGE_SIZE];

static void note_warning(void *unused, const char *message) {
    (void)unused;
    snprintf(warnings + strlen(warnings), sizeof warnings - strlen(warnings), "%s\n", message);
}

static spmx_status load_sample(const sample *s, spmx_tensor **tensor) {
    spmx_type declared = s->as ? parse_type(s->as) : (spmx_type){0};
    spmx_source *source = NULL;
    SPMX_TRY(spmx_source_open(world, s->source, s->as ? &declared : NULL,
                              &(spmx_source_options){.missing = s->missing, .warn = note_warning}, &source));
    spmx_type type = spmx_source_shape_of(source)->type;
    for (int d = 0; d < declared.rank; d++)
        type.shape[d] = declared.shape[d] == unbound ? type.shape[d] : declared.shape[d];
    for (int d = 0; d < type.rank; d++)
        if (!s->as || declared.shape[d] == unbound)
            spmx_source_sets_size(source, d);
    spmx_status status = spmx_source_load(source, &type, NULL, tensor);
    spmx_source_close(source);
    return status;
}

static void add_value(spmx_label *words, const spmx_block *block, int64_t index) {
    char number[SPMX_NUMBER_SIZE];
    if (block->dtype == SPMX_STR) {
        const spmx_string *string = (const spmx_string *)block->values + index;
        spmx_label_add(words, "<%.*s>", (int)string->size, string->size ? string->bytes : "");
    } else if (spmx_dtype_is_integer(block->dtype)) {
        spmx_label_add(words, "%" PRId64, spmx_load_integer(block->dtype, block->values, index));
    } else {
        *spmx_print_real(number, spmx_load_real(block->dtype, block->values, index)) = '\0';
        spmx_label_add(words, "%s", number);
    }
}

static spmx_label words_for(spmx_tensor *tensor) {
    spmx_label words = spmx_type_text(&tensor->type);
    spmx_tensor *whole = NULL;
    spmx_scratch scratch = {0};
    spmx_entries entries = {0};
    assert_ok(spmx_tensor_move(tensor, &(spmx_layout){0}, &whole));
    if (whole->type.sparse)
        assert_ok(spmx_block_entries(&whole->block, &scratch, &entries));
    for (int64_t i = 0; i < whole->block.count; i++) {
        spmx_label_add(&words, " ");
        for (int d = 0; d < entries.rank; d++)
            spmx_label_add(&words, "%" PRId64 "%c", entries.coords[i * entries.rank + d],
                           d + 1 < entries.rank ? ',' : '=');
        add_value(&words, &whole->block, i);
    }
    spmx_scratch_release(&scratch);
    spmx_tensor_release(whole);
    return words;
}

void assert_result(const sample *s) {
    spmx_tensor *tensor = NULL;
    *warnings = '\0';
    bool loaded = spmx_conclude(world, load_sample(s, &tensor)) == SPMX_OK;
    spmx_label words = loaded ? words_for(tensor) : (spmx_label){""};
    const char *got = loaded ? words.text : spmx_error_message();
    spmx_tensor_release(tensor);
    if (s->warning && (*s->warning ? !strstr(warnings, s->warning) : *warnings != '\0')) {
        print_error("%s, holding\n%.300s\nshould warn: %s\nbut warns:   %s\n", s->source, s->content,
                    s->warning, warnings);
        fail();
    }
    if (strncmp(got, s->result, strlen(s->result) + loaded) == 0)
        return;
    print_error("%s, holding\n%.300s\nshould give: %s\nbut gives:   %s\n", s->source,
                s->content ? s->content : "...", s->result, got);
    fail();
}

void assert_samples(const sample *samples, size_t count) {
    for (const sample *s = samples; s < samples + count; s++) {
        put_text(s->source, s->content, strlen(s->content));
        assert_result(s);
    }
}
