#include "io/formats/element.h"

#include "io/convert.h"

#include <iconv.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are written as memory holds them");

enum { UCS4_BYTES = 4 };

spmx_element spmx_element_of(spmx_dtype dtype) {
    spmx_kind kind = dtype == SPMX_BF16           ? SPMX_KIND_BFLOAT
                     : spmx_dtype_is_float(dtype) ? SPMX_KIND_FLOAT
                     : dtype == SPMX_U8           ? SPMX_KIND_UNSIGNED
                                                  : SPMX_KIND_SIGNED;
    return (spmx_element){.kind = kind, .size = (int64_t)spmx_dtype_size(dtype)};
}

spmx_dtype spmx_element_dtype(const spmx_element *element) {
    switch (element->kind) {
    case SPMX_KIND_BOOL:
        return SPMX_U8;
    case SPMX_KIND_SIGNED:
        return element->size == 1 ? SPMX_I8 : element->size <= 4 ? SPMX_I32 : SPMX_I64;
    case SPMX_KIND_UNSIGNED:
        return element->size == 1 ? SPMX_U8 : element->size == 2 ? SPMX_I32 : SPMX_I64;
    case SPMX_KIND_FLOAT:
        return element->size == 2 ? SPMX_F16 : element->size == 4 ? SPMX_F32 : SPMX_F64;
    case SPMX_KIND_BFLOAT:
        return SPMX_BF16;
    default:
        return SPMX_STR;
    }
}

bool spmx_element_is(const spmx_element *element, spmx_dtype dtype) {
    spmx_element native = spmx_element_of(dtype);
    return dtype != SPMX_STR && element->kind == native.kind && element->size == native.size &&
           !element->big_endian;
}

static void swap_bytes(void *raw, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count; i++)
        if (size == 2)
            ((uint16_t *)raw)[i] = __builtin_bswap16(((uint16_t *)raw)[i]);
        else if (size == 4)
            ((uint32_t *)raw)[i] = __builtin_bswap32(((uint32_t *)raw)[i]);
        else if (size == 8)
            ((uint64_t *)raw)[i] = __builtin_bswap64(((uint64_t *)raw)[i]);
}

static size_t unpadded_size(const char *bytes, int64_t size) {
    while (size > 0 && !bytes[size - 1])
        size--;
    return (size_t)size;
}

static spmx_status keep_string(const char *bytes, size_t size, spmx_pool *text, spmx_string *string) {
    string->size = (int64_t)size;
    return spmx_pool_copy(text, &string->bytes, bytes, size);
}

static spmx_status decode_unicode(char *raw, int64_t count, int64_t size, spmx_string *strings,
                                  spmx_pool *text) {
    char *utf8 = NULL;
    SPMX_TRY(spmx_allocate(&utf8, 2, (size_t)size));
    iconv_t converter = iconv_open("UTF-8", "UTF-32LE");
    bool opened = (intptr_t)converter != -1;
    spmx_status status = opened ? SPMX_OK : spmx_fail(SPMX_UNSUPPORTED, "cannot convert UTF-32 to UTF-8");
    for (int64_t i = 0; i < count && status == SPMX_OK; i++) {
        char *from = raw + i * size, *to = utf8;
        size_t left = (unpadded_size(from, size) + UCS4_BYTES - 1) / UCS4_BYTES * UCS4_BYTES;
        size_t room = 2 * (size_t)size;
        if (iconv(converter, &from, &left, &to, &room) == (size_t)-1)
            status = spmx_fail(SPMX_INVALID, "a string holds a code that is no Unicode character");
        else
            status = keep_string(utf8, (size_t)(to - utf8), text, &strings[i]);
    }
    if (opened)
        iconv_close(converter);
    spmx_free(utf8);
    return status;
}

/* For the integers that no dtype matches. */
static spmx_status decode_integer(const spmx_element *element, const void *raw, int64_t index,
                                  spmx_dtype dtype, void *values) {
    if (element->kind == SPMX_KIND_BOOL)
        return spmx_convert_integer(dtype, values, index, ((const uint8_t *)raw)[index] != 0);
    if (element->kind == SPMX_KIND_SIGNED)
        return spmx_convert_integer(dtype, values, index, ((const int16_t *)raw)[index]);
    uint64_t value = element->size == 2   ? ((const uint16_t *)raw)[index]
                     : element->size == 4 ? ((const uint32_t *)raw)[index]
                                          : ((const uint64_t *)raw)[index];
    if (value <= INT64_MAX)
        return spmx_convert_integer(dtype, values, index, (int64_t)value);
    if (spmx_dtype_is_integer(dtype))
        return spmx_fail(SPMX_INVALID, "%s cannot hold the value %" PRIu64, spmx_dtype_name(dtype), value);
    /* Halving with a sticky last bit, and doubling afterwards, rounds only once. */
    spmx_store_integer(dtype, values, index, (int64_t)(value >> 1 | (value & 1)));
    return spmx_convert_real(dtype, values, index, 2 * spmx_load_real(dtype, values, index));
}

spmx_status spmx_elements_decode(const spmx_element *element, void *raw, int64_t count, spmx_dtype dtype,
                                 void *values, spmx_pool *text) {
    spmx_element plain = {element->kind, element->size, false};
    int64_t unit = plain.kind == SPMX_KIND_UNICODE ? UCS4_BYTES : plain.size;
    if (element->big_endian && plain.kind != SPMX_KIND_BYTES)
        swap_bytes(raw, count * plain.size / unit, unit);
    if (plain.kind == SPMX_KIND_UNICODE)
        return decode_unicode(raw, count, plain.size, values, text);
    spmx_dtype stored = spmx_element_dtype(&plain);
    if (spmx_element_is(&plain, stored))
        return spmx_convert_values(dtype, values, stored, raw, count);
    for (int64_t i = 0; i < count; i++) {
        const char *bytes = (const char *)raw + i * plain.size;
        SPMX_TRY(stored == SPMX_STR
                     ? keep_string(bytes, unpadded_size(bytes, plain.size), text, (spmx_string *)values + i)
                     : decode_integer(&plain, raw, i, dtype, values));
    }
    return SPMX_OK;
}
