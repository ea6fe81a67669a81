#include "io/json_read.h"

#include "core/number.h"

#include <jansson.h>
#include <string.h>

enum { DEEPEST = 2048 /* as in Jansson */, PLAIN_DIGITS = 18, SHORTEST_RECORD = 40, SPARE_RECORDS = 1000 };

static bool is_space(char c) {
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static const char *skip_spaces(const char *at, const char *end) {
    while (at < end && is_space(*at))
        at++;
    return at;
}

/* Where the string, number or literal at `at` ends. */
static const char *scalar_end(const char *at, const char *end) {
    if (at < end && *at == '"') {
        for (at++; at < end && *at != '"'; at++)
            at += *at == '\\' && at + 1 < end;
        return at + (at < end);
    }
    while (at < end && !is_space(*at) && *at != ',' && *at != ']' && *at != '}')
        at++;
    return at;
}

/* A short whole number, or printable ASCII in quotes: valid, and means what it spells. */
static bool is_plain(spmx_json scalar) {
    const char *at = scalar.at;
    int64_t size = scalar.end - at;
    if (size >= 2 && *at == '"') {
        for (at++; at < scalar.end - 1 && *at >= ' ' && *at <= '~' && *at != '\\';)
            at++;
        return at == scalar.end - 1 && *at == '"';
    }
    while (at < scalar.end && *at >= '0' && *at <= '9')
        at++;
    return at == scalar.end && size > 0 && size <= PLAIN_DIGITS && (size == 1 || *scalar.at != '0');
}

static json_t *decode(spmx_json scalar, json_error_t *error) {
    return json_loadb(scalar.at, (size_t)(scalar.end - scalar.at), JSON_DECODE_ANY | JSON_ALLOW_NUL, error);
}

/* Each of these three moves `rest` past what it accepts. */
static bool take(spmx_json *rest, char mark) {
    rest->at = skip_spaces(rest->at, rest->end);
    bool found = rest->at < rest->end && *rest->at == mark;
    rest->at += found;
    return found;
}

static spmx_status check_scalar(spmx_json *rest) {
    spmx_json scalar = {rest->at, scalar_end(rest->at, rest->end)};
    if (!is_plain(scalar)) {
        json_error_t error;
        json_t *value = decode(scalar, &error);
        if (!value)
            return spmx_fail(SPMX_INVALID, "%s", scalar.at < scalar.end ? error.text : "expected a value");
        json_decref(value);
    }
    rest->at = scalar.end;
    return SPMX_OK;
}

static spmx_status check_key(spmx_json *rest) {
    if (!take(rest, '"'))
        return spmx_fail(SPMX_INVALID, "expected a key");
    rest->at--;
    SPMX_TRY(check_scalar(rest));
    return take(rest, ':') ? SPMX_OK : spmx_fail(SPMX_INVALID, "expected ':'");
}

static spmx_status check_value(spmx_json *rest, int depth) {
    bool is_object = take(rest, '{');
    char closer = is_object ? '}' : ']';
    if (!is_object && !take(rest, '['))
        return check_scalar(rest);
    if (depth == DEEPEST)
        return spmx_fail(SPMX_INVALID, "brackets are nested too deeply");
    if (take(rest, closer))
        return SPMX_OK;
    do {
        if (is_object)
            SPMX_TRY(check_key(rest));
        SPMX_TRY(check_value(rest, depth + 1));
    } while (take(rest, ','));
    return take(rest, closer) ? SPMX_OK : spmx_fail(SPMX_INVALID, "expected ',' or '%c'", closer);
}

spmx_status spmx_json_open(spmx_string text, const char *what, spmx_json *object) {
    const char *end = text.bytes + text.size;
    spmx_json rest = *object = (spmx_json){skip_spaces(text.bytes, end), end};
    spmx_status status = check_value(&rest, 0);
    if (status == SPMX_OK && skip_spaces(rest.at, end) != end)
        status = spmx_fail(SPMX_INVALID, "expected the end");
    SPMX_TRY(spmx_fail_at(status, "%s is damaged: at its byte %td", what, rest.at - text.bytes));
    object->end = rest.at;
    return spmx_json_is_object(*object)
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID, "%s is damaged: it is no JSON object", what);
}

bool spmx_json_is_object(spmx_json value) {
    return value.at && *value.at == '{';
}

bool spmx_json_is_array(spmx_json value) {
    return value.at && *value.at == '[';
}

/* Takes a bracket, comma or colon off `rest`, then a value, and then spaces. */
static spmx_json take_value(spmx_json *rest) {
    const char *start = skip_spaces(rest->at + 1, rest->end), *at = start;
    if (*at != '{' && *at != '[')
        at = scalar_end(at, rest->end);
    else
        for (int depth = 0; depth || at == start; at = *at == '"' ? scalar_end(at, rest->end) : at + 1)
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    rest->at = skip_spaces(at, rest->end);
    return (spmx_json){start, at};
}

bool spmx_json_next(spmx_json *rest, spmx_json *key, spmx_json *value) {
    if (skip_spaces(rest->at + 1, rest->end) >= rest->end - 1)
        return false;
    if (key)
        *key = take_value(rest);
    *value = take_value(rest);
    return true;
}

int64_t spmx_json_count(spmx_json value) {
    bool is_object = spmx_json_is_object(value);
    int64_t count = 0;
    if (is_object || spmx_json_is_array(value))
        for (spmx_json key, item; spmx_json_next(&value, is_object ? &key : NULL, &item);)
            count++;
    return count;
}

int64_t spmx_json_most_records(spmx_json list) {
    return (list.end - list.at) / SHORTEST_RECORD + SPARE_RECORDS;
}

spmx_json spmx_json_get(spmx_json object, const char *key) {
    spmx_json found = {0};
    int count = 0;
    if (spmx_json_is_object(object))
        for (spmx_json name, value; spmx_json_next(&object, &name, &value);)
            if (strcmp(spmx_json_word(name).text, key) == 0) {
                found = value;
                count++;
            }
    return count == 1 ? found : (spmx_json){0};
}

/* Gives what a string means, or its spelling if that holds a NUL. `*decoded` is the caller's to drop. */
static spmx_status unquote(spmx_json string, json_t **decoded, spmx_string *text) {
    *text = (spmx_string){string.at + 1, string.end - string.at - 2};
    if (!memchr(text->bytes, '\\', (size_t)text->size))
        return SPMX_OK;
    if (!(*decoded = decode(string, NULL)))
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory for a JSON string");
    if (strlen(json_string_value(*decoded)) == json_string_length(*decoded))
        *text = (spmx_string){json_string_value(*decoded), (int64_t)json_string_length(*decoded)};
    return SPMX_OK;
}

spmx_status spmx_json_name(spmx_json key, spmx_pool *pool, const char **name) {
    json_t *decoded = NULL;
    spmx_string text;
    spmx_status status = unquote(key, &decoded, &text);
    if (status == SPMX_OK)
        status = spmx_pool_copy(pool, name, text.bytes, (size_t)text.size);
    json_decref(decoded);
    return status;
}

spmx_label spmx_json_word(spmx_json value) {
    spmx_label word = {""};
    json_t *decoded = NULL;
    spmx_string text;
    if (value.at && *value.at == '"' && value.end - value.at < (int64_t)sizeof word.text &&
        unquote(value, &decoded, &text) == SPMX_OK)
        memcpy(word.text, text.bytes, (size_t)text.size);
    json_decref(decoded);
    return word;
}

bool spmx_json_to_size(spmx_json value, int64_t *size) {
    return value.at && spmx_parse_integer(value.at, value.end, size) == value.end && *size >= 0;
}

int spmx_json_to_sizes(spmx_json array, int most, int64_t *sizes) {
    int count = 0;
    if (!spmx_json_is_array(array))
        return -1;
    for (spmx_json size; spmx_json_next(&array, NULL, &size); count++)
        if (count == most || !spmx_json_to_size(size, &sizes[count]))
            return -1;
    return count;
}
