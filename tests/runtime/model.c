#include "tests/runtime/model.h"

#include <xxhash.h>

static const char text[] = "const adj: sparse f64[n, n]\n"
                           "const w: f64[f, 3] on [_, x]\n"
                           "input feat: f64[n, f] on [x, _]\n"
                           "input links: sparse f64[n, n] on [_, x]\n"
                           "input tags: str[batch] on [x]\n"
                           "input ids: i64[batch] on [x]\n"
                           "var table: f64[11, 3] on [x, _]\n"
                           "hidden = softmax(relu((adj + eye(n, \"f64\")) @ (feat @ w)))\n"
                           "back = transpose(links) @ hidden on [_, _]\n"
                           "paths = links @ adj + links\n"
                           "scores = sampled_matmul(links, feat, feat, transpose_b=true)\n"
                           "bags = embedding_bag(table, hash_bucket(split(tags), 11))\n"
                           "both = concat(bags, embedding_lookup(table, ids), axis=1)\n"
                           "total = reduce_sum(both * both)\n"
                           "update table = scatter_add(table, ids, bags)\n"
                           "output back, paths, scores, both, total, table";

static void put_text(const char *path, const char *contents) {
    put_file(path, contents, strlen(contents));
}

static void put_matrix(const char *path, const spmx_type *type) {
    spmx_tensor *tensor = known_matrix(type, 1, NULL);
    assert_ok(spmx_tensor_save(context, &(spmx_target){tensor, path, "w"}, 1));
    spmx_tensor_release(tensor);
}

void put_model_files(void) {
    put_matrix("adj.mtx.gz", SPARSE(9, 9));
    put_matrix("links.npz", SPARSE(9, 9));
    put_matrix("w.safetensors", MATRIX(4, 3));
    put_matrix("feat.npy", MATRIX(9, 4));
    put_text("batch0.csv", "id,tags\n1,a|b\n10,\n-1,c\n1,\"d|e|a\"\n7,f\n");
    put_text("batch1.csv", "id,tags\n3,b|g\n0,h\n");
}

spmx_status compile_model(spmx_function **function) {
    return compile_text(text, function,
                        BINDINGS(SOURCE("adj", "adj.mtx.gz"), SOURCE("w", "w.safetensors"),
                                 SOURCE("feat", "feat.npy"), SOURCE("links", "links.npz"),
                                 SOURCE("tags", "batch{step}.csv:tags"), SOURCE("ids", "batch{step}.csv:id"),
                                 SOURCE("table", "random:")));
}

uint64_t hash_results(program p) {
    uint64_t digest = 0;
    for (int r = 0; r < MODEL_RESULTS; r++) {
        const spmx_block *block = spmx_tensor_block(result_of(p, r));
        digest = XXH3_64bits_withSeed(block->values, (size_t)block->count * sizeof(double), digest);
        if (block->sparse)
            digest = XXH3_64bits_withSeed(block->columns, (size_t)block->count * sizeof(int64_t), digest);
    }
    return digest;
}
