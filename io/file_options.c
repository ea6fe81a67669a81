#include "io/file_options.h"

#include "core/number.h"
#include "io/formats/cell.h"

#include <string.h>

/* NAME=VALUE. Without the equals sign, `value.at` is NULL. */
typedef struct item {
    spmx_span name, value;
} item;

static bool is_alphanumeric(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Returns where the item ends: at a comma, a colon or the end of the text. A shell takes the quotes off
 * sep="::" and sep=",", so a separator may hold colons, and start with a comma, without them. */
static const char *take_item(const char *at, item *taken) {
    size_t length = strcspn(at, "=,:");
    *taken = (item){.name = spmx_cell_trim((spmx_span){at, at + length})};
    at += length;
    if (*at != '=')
        return at;
    at++;
    const char *quote = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    if (quote && (quote[1] == ',' || !quote[1])) {
        taken->value = (spmx_span){at + 1, quote};
        return quote + 1;
    }
    length = *at && spmx_cell_is(taken->name, "sep") ? 1 + strcspn(at + 1, ",") : strcspn(at, ",:");
    taken->value = (spmx_span){at, at + length};
    return at + length;
}

static bool is_name(spmx_span name) {
    for (const char *at = name.at; at < name.end; at++)
        if (!is_alphanumeric(*at) && *at != '_')
            return false;
    return name.at < name.end;
}

const char *spmx_file_options_find(const char *text) {
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
        item first, other;
        const char *at = take_item(colon + 1, &first);
        while (*at == ',')
            at = take_item(at + 1, &other);
        if (!*at && first.value.at && is_name(first.name))
            return colon + 1;
    }
    return NULL;
}

bool spmx_file_options_name_format(const char *text) {
    for (item it;; text++) {
        text = take_item(text, &it);
        if (it.value.at && spmx_cell_is(it.name, "format"))
            return true;
        if (!*text)
            return false;
    }
}

static bool read_flag(spmx_span value, void *member) {
    value = spmx_cell_trim(value);
    *(bool *)member = spmx_cell_is(value, "true");
    return *(bool *)member || spmx_cell_is(value, "false");
}

static bool read_count(spmx_span value, void *member) {
    int64_t count = 0;
    value = spmx_cell_trim(value);
    if (spmx_parse_integer(value.at, value.end, &count) != value.end || count < 0 || count > INT32_MAX)
        return false;
    *(int *)member = (int)count;
    return true;
}

static bool read_word(spmx_span value, void *member) {
    value = spmx_cell_trim(value);
    if (value.at == value.end || value.end - value.at >= SPMX_WORD_SIZE)
        return false;
    memcpy(member, value.at, (size_t)(value.end - value.at));
    return true;
}

static bool read_separator(spmx_span value, void *member) {
    char *separator = member;
    int size = 0;
    for (const char *at = value.at; at < value.end; at++) {
        bool is_tab = at + 1 < value.end && at[0] == '\\' && at[1] == 't';
        if (size == SPMX_WORD_SIZE - 1 || is_alphanumeric(*at) || strchr("\"\r\n", *at))
            return false;
        separator[size++] = (char)(is_tab ? '\t' : *at);
        at += is_tab;
    }
    return size > 0;
}

#define AT(member) offsetof(spmx_file_options, member)
#define FLAG read_flag, "true or false"
#define COUNT read_count, "a whole number from 0, below 2^31"

/* In the order of their bits. */
static const struct rule {
    const char *name;
    size_t member;
    bool (*read)(spmx_span value, void *member);
    const char *wanted;
} rules[] = {
    {"format", AT(format), read_word, "an extension, such as csv"},
    {"header", AT(header), FLAG},
    {"skip", AT(skip), COUNT},
    {"sep", AT(separator), read_separator,
     "a few characters other than letters, digits and quotes, such as \"::\", or \\t for a tab"},
    {"quotes", AT(quotes), FLAG},
    {"base", AT(base), COUNT},
    {"symmetric", AT(symmetric), FLAG},
    {"values", AT(values), FLAG},
    {"renumber", AT(renumber), FLAG},
};
enum { RULE_COUNT = sizeof rules / sizeof *rules };

static spmx_status set_option(const item *it, spmx_file_options *options) {
    int r = 0;
    while (r < RULE_COUNT && !spmx_cell_is(it->name, rules[r].name))
        r++;
    if (it->name.at == it->name.end && !*options->unknown)
        return spmx_fail(SPMX_INVALID, "an option has no name; write OPTION=VALUE, parted by commas");
    if (r == RULE_COUNT) {
        if (!*options->unknown)
            memcpy(options->unknown, it->name.at,
                   (size_t)spmx_min(it->name.end - it->name.at, SPMX_WORD_SIZE - 1));
        return SPMX_OK;
    }
    const struct rule *rule = &rules[r];
    if (options->given >> r & 1)
        return spmx_fail(SPMX_INVALID, "the option %s is given twice", rule->name);
    options->given |= 1U << r;
    if (!it->value.at)
        return spmx_fail(SPMX_INVALID, "the option %s needs a value after =: %s", rule->name, rule->wanted);
    if (!rule->read(it->value, (char *)options + rule->member))
        return spmx_fail(SPMX_INVALID, "the option %s takes %s, not %s", rule->name, rule->wanted,
                         spmx_cell_text(it->value).text);
    return SPMX_OK;
}

spmx_status spmx_file_options_parse(const char *text, spmx_file_options *options) {
    *options = (spmx_file_options){.quotes = true, .values = true};
    for (item it; text; text = *text ? text + 1 : NULL) {
        text = take_item(text, &it);
        SPMX_TRY(set_option(&it, options));
    }
    return SPMX_OK;
}

spmx_status spmx_file_options_check(const spmx_file_options *options, unsigned applicable, const char *what) {
    unsigned misplaced = options->given & ~applicable;
    spmx_label names = {""};
    if (!misplaced && !*options->unknown)
        return SPMX_OK;
    for (int r = 0; r < RULE_COUNT; r++)
        if (applicable >> r & 1)
            spmx_label_add(&names, "%s%s", *names.text ? ", " : "", rules[r].name);
    if (*options->unknown)
        return spmx_fail(SPMX_INVALID, "unknown option '%s'; the options of %s are: %s", options->unknown,
                         what, names.text);
    return spmx_fail(SPMX_INVALID, "the option %s does not apply to %s, whose options are: %s%s",
                     rules[__builtin_ctz(misplaced)].name, what, names.text,
                     misplaced & SPMX_EDGE_OPTIONS && applicable & SPMX_OPTION_SEP
                         ? "; format=edges reads an edge list"
                         : "");
}
