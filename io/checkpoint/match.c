/* Which tensors a checkpoint can hold, and whether it holds them. */
#include "io/checkpoint/folder.h"
#include "io/formats/safetensors.h"
#include "io/json.h"

#include <string.h>
#include <xxhash.h>

spmx_status spmx_folder_check_tensors(spmx_mesh *mesh, const spmx_named_tensor *tensors, int count) {
    uint64_t digest = 0;
    for (const spmx_named_tensor *named = tensors; named < tensors + count; named++) {
        const spmx_tensor *tensor = named->tensor;
        SPMX_TRY(spmx_json_check_text(named->name));
        SPMX_TRY(spmx_safetensors_check_key(named->name));
        if (tensor->type.dtype == SPMX_STR)
            return spmx_fail(SPMX_INVALID, "%s is %s, but a checkpoint holds numbers only", named->name,
                             spmx_type_text(&tensor->type).text);
        digest = XXH3_64bits_withSeed(named->name, strlen(named->name), digest);
        digest += spmx_layout_hash(mesh, &tensor->type, &tensor->layout);
    }
    return spmx_check_same(mesh, digest, "the list of variables");
}

/* The contents hold all of the tensors, and more. */
static spmx_status refuse_surplus(const spmx_contents *contents, const spmx_named_tensor *tensors,
                                  int count) {
    bool *wanted = NULL;
    int64_t surplus = 0;
    SPMX_TRY(SPMX_NEW(wanted, contents->tensor_count));
    for (int i = 0; i < count; i++)
        wanted[spmx_names_find(&contents->names, tensors[i].name)] = true;
    while (wanted[surplus])
        surplus++;
    spmx_free(wanted);
    return spmx_fail(SPMX_INVALID, "it does not match: it holds %s, which this job does not have",
                     contents->tensors[surplus].name);
}

spmx_status spmx_folder_match(const spmx_contents *contents, const spmx_named_tensor *tensors, int count,
                              bool all) {
    for (const spmx_named_tensor *named = tensors; named < tensors + count; named++) {
        const spmx_saved_tensor *saved = spmx_contents_find(contents, named->name);
        if (!saved)
            return spmx_fail(SPMX_INVALID, "it does not match: %s is not in it", named->name);
        if (!spmx_same_type(&saved->type, &named->tensor->type))
            return spmx_fail(SPMX_INVALID, "it does not match: %s was saved as %s, but is now %s",
                             named->name, spmx_type_text(&saved->type).text,
                             spmx_type_text(&named->tensor->type).text);
    }
    return !all || contents->tensor_count == count ? SPMX_OK : refuse_surplus(contents, tensors, count);
}
