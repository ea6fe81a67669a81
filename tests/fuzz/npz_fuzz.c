/* NumPy's archives and SciPy's sparse matrices. */
#include "tests/fuzz/reader.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Offsets in the records of a ZIP file. */
enum { LOCAL_NAME_SIZE = 26, LOCAL_EXTRA_SIZE = 28, LOCAL_END = 30 };
enum { CENTRAL_METHOD = 10, CENTRAL_CRC = 16, CENTRAL_SIZE = 24, CENTRAL_START = 42, CENTRAL_END = 46 };

static const reading readings[] = {{"f.npz", NULL, NULL},
                                   {"f.npz", DENSE(I32, 2), NULL},
                                   {"f.npz:a", SPARSE(F32, 2), NULL},
                                   {"f.npz:a=1", NULL, NULL},
                                   {0}};

static size_t number_at(const uint8_t *at, size_t bytes) {
    size_t number = 0;
    memcpy(&number, at, bytes);
    return number;
}

/* Without this, hardly any change to a member would get past its checksum. */
static void mend_checksum(const uint8_t *archive, size_t size, uint8_t *central) {
    size_t start = number_at(central + CENTRAL_START, 4), length = number_at(central + CENTRAL_SIZE, 4);
    if (number_at(central + CENTRAL_METHOD, 2) != 0 || start + LOCAL_END > size)
        return;
    start += LOCAL_END + number_at(archive + start + LOCAL_NAME_SIZE, 2) +
             number_at(archive + start + LOCAL_EXTRA_SIZE, 2);
    if (start + length <= size)
        memcpy(central + CENTRAL_CRC, &(uint32_t){(uint32_t)crc32_z(0, archive + start, length)}, 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *archive = malloc(size + 1);
    if (!archive)
        abort();
    memcpy(archive, data, size);
    for (uint8_t *at = archive; (at = memmem(at, size - (size_t)(at - archive), "PK\1\2", 4)); at++)
        if ((size_t)(at - archive) + CENTRAL_END <= size)
            mend_checksum(archive, size, at);
    read_every_way(archive, size, readings);
    free(archive);
    return 0;
}
