/* Dense tensors as numpy.savez writes them, and a sparse one as scipy.sparse.save_npz writes COO, which
 * unlike CSR has nothing as long as a dimension and lets every rank write its entries where they are. */
#include "io/formats/npz.h"

#include "io/convert.h"
#include "io/json.h"

enum { CHUNK = 1 << 16 };

typedef enum coo_array { ROWS, COLUMNS, VALUES } coo_array;

spmx_status spmx_npz_check(const spmx_type *type) {
    if (!type->sparse)
        return spmx_npy_check(type);
    if (type->dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "SciPy's sparse matrices hold no strings; write .npy, which is dense");
    if (type->rank != 2)
        return spmx_fail(SPMX_INVALID, "a sparse .npz holds a matrix; write .tns for rank %d", type->rank);
    return SPMX_OK;
}

static spmx_status write_dense(spmx_zip_writer *writer, const spmx_member *member) {
    const spmx_type *type = &member->tensor->type;
    spmx_element element;
    int64_t offset = 0;
    SPMX_TRY(spmx_json_check_text(member->key));
    SPMX_TRY(spmx_npy_choose_element(member->tensor, &element));
    SPMX_TRY(spmx_zip_begin_array(writer, member->key, &element, type->rank, type->shape, &offset));
    SPMX_TRY(spmx_array_write(member->tensor, &element, writer->sink, offset, &writer->crc));
    return spmx_zip_end_array(writer);
}

static spmx_status write_bytes(spmx_zip_writer *writer, int64_t offset, const void *bytes, int64_t size) {
    spmx_crc_add(&writer->crc, offset, bytes, size);
    return spmx_sink_write_at(writer->sink, offset, bytes, (size_t)size);
}

static spmx_status write_small(spmx_zip_writer *writer, const char *key, spmx_element element, int rank,
                               int64_t length, const void *bytes) {
    int64_t offset = 0;
    SPMX_TRY(spmx_zip_begin_array(writer, key, &element, rank, &length, &offset));
    if (writer->mesh->rank == 0)
        SPMX_TRY(write_bytes(writer, offset, bytes, length * element.size));
    return spmx_zip_end_array(writer);
}

/* SciPy's sparse matrices have no 16-bit floats; f32 holds them exactly. */
static spmx_dtype written_dtype(const spmx_type *type, coo_array which) {
    if (which == VALUES)
        return type->dtype == SPMX_F16 || type->dtype == SPMX_BF16 ? SPMX_F32 : type->dtype;
    return spmx_max(type->shape[0], type->shape[1]) <= INT32_MAX ? SPMX_I32 : SPMX_I64;
}

static spmx_status fill_chunk(const spmx_block *block, coo_array which, int64_t first, int64_t count,
                              spmx_dtype dtype, void *chunk) {
    if (which == COLUMNS)
        return spmx_convert_values(dtype, chunk, SPMX_I64, block->columns + first, count);
    if (which == VALUES)
        return spmx_convert_values(dtype, chunk, block->dtype,
                                   (char *)block->values + (size_t)first * spmx_dtype_size(block->dtype),
                                   count);
    int64_t row = spmx_lower_bound(block->row_start + 1, block->rows, first + 1);
    for (int64_t i = 0; i < count; i++) {
        row += first + i == block->row_start[row + 1];
        spmx_store_integer(dtype, chunk, i, block->row_coords[row]);
    }
    return SPMX_OK;
}

static spmx_status write_entries(spmx_zip_writer *writer, const spmx_tensor *tensor, void *chunk) {
    static const char *const keys[] = {"row", "col", "data"};
    int64_t mine = spmx_layout_is_first_replica(tensor->mesh, &tensor->layout) ? tensor->block.count : 0;
    int64_t before = 0, total = 0, offset = 0;
    SPMX_TRY(spmx_prefix_sum(tensor->mesh, mine, &before, &total));
    for (coo_array which = ROWS; which <= VALUES; which++) {
        spmx_dtype dtype = written_dtype(&tensor->type, which);
        spmx_element element = spmx_element_of(dtype);
        SPMX_TRY(spmx_zip_begin_array(writer, keys[which], &element, 1, &total, &offset));
        for (int64_t first = 0; first < mine; first += CHUNK) {
            int64_t count = spmx_min(CHUNK, mine - first);
            SPMX_TRY(fill_chunk(&tensor->block, which, first, count, dtype, chunk));
            SPMX_TRY(
                write_bytes(writer, offset + (before + first) * element.size, chunk, count * element.size));
        }
        SPMX_TRY(spmx_zip_end_array(writer));
    }
    return SPMX_OK;
}

static spmx_status write_sparse(spmx_zip_writer *writer, const spmx_tensor *tensor) {
    int64_t *chunk = NULL;
    SPMX_TRY(write_small(writer, "format", (spmx_element){SPMX_KIND_BYTES, 3, false}, 0, 1, "coo"));
    SPMX_TRY(write_small(writer, "shape", spmx_element_of(SPMX_I64), 1, 2, tensor->type.shape));
    SPMX_TRY(spmx_allocate(&chunk, spmx_min(CHUNK, tensor->block.count), sizeof *chunk));
    spmx_status status = write_entries(writer, tensor, chunk);
    spmx_free(chunk);
    return status;
}

static spmx_status write_archive(spmx_zip_writer *writer, const spmx_member *members, int count) {
    for (int i = 0; i < count && count > 1; i++)
        if (members[i].tensor->type.sparse)
            return spmx_fail(SPMX_INVALID,
                             "two outputs go to this file, but the sparse %s needs one of its own",
                             members[i].key);
    for (int i = 0; i < count; i++)
        SPMX_TRY(members[i].tensor->type.sparse ? write_sparse(writer, members[i].tensor)
                                                : write_dense(writer, &members[i]));
    return spmx_zip_finish(writer);
}

spmx_status spmx_npz_write(const spmx_member *members, int count, spmx_sink *sink) {
    spmx_zip_writer writer = {.mesh = members->tensor->mesh, .sink = sink};
    spmx_status status = write_archive(&writer, members, count);
    spmx_zip_writer_release(&writer);
    return status;
}
