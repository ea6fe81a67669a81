/* Linked with kernels/fingerprint.cpp as a build without FarmHash compiles it. */
#include "spmx/embedding.h"
#include "tests/runtime/client.h"
#include "tests/support/ranks.h"

#define HASHING(hash) "input s: str[4]\nids = hash_bucket(s, 9, hash=\"" hash "\")\noutput ids\n"

static void the_language_says_what_is_missing(void **state) {
    (void)state;
    spmx_function *function = NULL;
    assert_fails(compile_text(HASHING("farmhash"), &function, NULL, 0),
                 "test.spmx:2: hash_bucket: this spmx was built without the FarmHash library");
    assert_ok(compile_text(HASHING("xxh3"), &function, NULL, 0));
    spmx_function_destroy(function);
}

static void the_engine_says_what_is_missing(void **state) {
    (void)state;
    spmx_embedding_table table = {sizeof table, "words", 9, 2, .hash = SPMX_HASH_FARMHASH};
    spmx_embedding_options options = {sizeof options, &table, .table_count = 1};
    spmx_embedding *engine = NULL;
    assert_fails(spmx_embedding_create(context, &options, &engine), "built without the FarmHash library");
    table.hash = SPMX_HASH_XXH3;
    assert_ok(spmx_embedding_create(context, &options, &engine));
    spmx_embedding_destroy(engine);
}

int main(void) {
    const struct CMUnitTest without_farmhash[] = {
        test_with_context(the_language_says_what_is_missing),
        test_with_context(the_engine_says_what_is_missing),
    };
    return run_on_ranks(without_farmhash);
}
