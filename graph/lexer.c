#include "graph/lexer.h"

#include "core/number.h"
#include "graph/syntax.h"

#include <string.h>

/* NUL past the end. */
static char peek(const spmx_lexer *lexer, int ahead) {
    return (char)(ahead < lexer->end - lexer->next ? lexer->next[ahead] : 0);
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool skip(spmx_lexer *lexer, const char *text) {
    size_t size = strlen(text);
    if (size > (size_t)(lexer->end - lexer->next) || memcmp(lexer->next, text, size) != 0)
        return false;
    lexer->next += size;
    return true;
}

static bool at_line_end(const spmx_lexer *lexer) {
    return lexer->next == lexer->end || *lexer->next == '\n' || *lexer->next == '\r';
}

static bool skip_line_break(spmx_lexer *lexer) {
    bool found = skip(lexer, "\n") || skip(lexer, "\r\n") || skip(lexer, "\r");
    lexer->line += found;
    return found;
}

static bool skip_continuation(spmx_lexer *lexer) {
    return is_one_of(peek(lexer, 1), "\r\n") && skip(lexer, "\\") && skip_line_break(lexer);
}

static void skip_blanks(spmx_lexer *lexer) {
    for (;;) {
        if (is_one_of(peek(lexer, 0), " \t\f"))
            lexer->next++;
        else if (peek(lexer, 0) == '#')
            while (!at_line_end(lexer))
                lexer->next++;
        else if (!skip_continuation(lexer) && !(lexer->open_brackets && skip_line_break(lexer)))
            return;
    }
}

static spmx_status finish_token(spmx_lexer *lexer, spmx_token_kind kind, const char *start) {
    lexer->token.kind = kind;
    return spmx_pool_copy(lexer->pool, &lexer->token.text, start, (size_t)(lexer->next - start));
}

/* 16 for what is no digit in any base. */
static int digit_value(char c) {
    if (spmx_is_digit(c))
        return c - '0';
    return is_one_of(c, "abcdefABCDEF") ? (c | ' ') - 'a' + 10 : 16;
}

/* Digits with single underscores between them. Returns whether there were any. */
static bool read_digits(spmx_lexer *lexer, int base, uint64_t *value) {
    const char *start = lexer->next;
    for (; digit_value(peek(lexer, 0)) < base; lexer->next++) {
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit_value(*lexer->next), value))
            *value = UINT64_MAX;
        lexer->next += peek(lexer, 1) == '_' && digit_value(peek(lexer, 2)) < base;
    }
    return lexer->next > start;
}

static int read_base(spmx_lexer *lexer) {
    if (peek(lexer, 0) != '0' || !is_one_of(peek(lexer, 1), "xXoObB"))
        return 10;
    char letter = peek(lexer, 1);
    lexer->next += 2;
    skip(lexer, "_");
    return is_one_of(letter, "xX") ? 16 : is_one_of(letter, "oO") ? 8 : 2;
}

static spmx_status convert_real(spmx_lexer *lexer) {
    char *plain = NULL;
    size_t size = 0;
    SPMX_TRY(SPMX_POOL_NEW(lexer->pool, plain, (int64_t)strlen(lexer->token.text)));
    for (const char *c = lexer->token.text; *c; c++)
        if (*c != '_')
            plain[size++] = *c;
    spmx_parse_real(plain, plain + size, &lexer->token.real);
    return SPMX_OK;
}

static spmx_status read_number(spmx_lexer *lexer) {
    const char *start = lexer->next;
    int base = read_base(lexer);
    bool valid = read_digits(lexer, base, &lexer->token.magnitude), real = false;
    uint64_t unused = 0;
    if (base == 10 && skip(lexer, ".")) {
        real = true;
        valid |= read_digits(lexer, 10, &unused);
    }
    if (base == 10 && (skip(lexer, "e") || skip(lexer, "E"))) {
        real = true;
        lexer->next += is_one_of(peek(lexer, 0), "+-");
        valid = read_digits(lexer, 10, &unused);
    }
    for (; spmx_is_name_character(peek(lexer, 0)) || peek(lexer, 0) == '.'; lexer->next++)
        valid = false;
    SPMX_TRY(finish_token(lexer, real ? SPMX_TOKEN_REAL : SPMX_TOKEN_INTEGER, start));
    if (!valid)
        return spmx_fail(SPMX_INVALID, "'%s' is not a number", lexer->token.text);
    if (!real && base == 10 && *start == '0' && lexer->token.magnitude)
        return spmx_fail(SPMX_INVALID, "the integer '%s' has a leading zero; octal starts with 0o",
                         lexer->token.text);
    return real ? convert_real(lexer) : SPMX_OK;
}

/* The bytes in the next character; 0 if they are not laid out as UTF-8's are. */
static int character_size(const spmx_lexer *lexer) {
    unsigned char first = (unsigned char)*lexer->next;
    int size = first < 0x80   ? 1
               : first < 0xc2 ? 0
               : first < 0xe0 ? 2
               : first < 0xf0 ? 3
               : first < 0xf5 ? 4
                              : 0;
    for (int i = 1; i < size; i++)
        if ((peek(lexer, i) & 0xc0) != 0x80)
            return 0;
    return size;
}

static spmx_status refuse_character(const spmx_lexer *lexer) {
    int size = character_size(lexer), first = (unsigned char)*lexer->next;
    if (!size)
        return spmx_fail(SPMX_INVALID, "the byte 0x%02x is not UTF-8; save the program as UTF-8", first);
    if (size == 1)
        return spmx_fail(SPMX_INVALID, "unexpected control character 0x%02x", first);
    return spmx_fail(SPMX_INVALID,
                     "unexpected character '%.*s'; outside strings and comments a program is ASCII", size,
                     lexer->next);
}

static void put_code_point(char **out, uint32_t code) {
    int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *(*out)++ = (char)((following ? 0xff80U >> following : 0) | code >> 6 * following);
    while (following--)
        *(*out)++ = (char)(0x80 | (code >> 6 * following & 0x3f));
}

/* What follows a backslash. */
static spmx_status read_escape(spmx_lexer *lexer, char **out) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    const char *start = lexer->next;
    if (is_one_of(*start, letters)) {
        *(*out)++ = meanings[strchr(letters, *lexer->next++) - letters];
        return SPMX_OK;
    }
    bool unicode = is_one_of(*start, "uU"), hex = unicode || *start == 'x';
    int base = hex ? 16 : 8, most = !hex ? 3 : *start == 'x' ? 2 : *start == 'u' ? 4 : 8, digits = 0;
    uint32_t code = 0;
    for (lexer->next += hex; digits < most && digit_value(peek(lexer, 0)) < base; digits++)
        code = code * (uint32_t)base + (uint32_t)digit_value(*lexer->next++);
    if (digits < (hex ? most : 1) || code > (unicode ? 0x10ffffU : 0xffU) ||
        (code >= 0xd800 && code < 0xe000))
        return spmx_fail(SPMX_INVALID, "'\\%.*s' is not an escape; a backslash itself is written \\\\",
                         lexer->next > start ? (int)(lexer->next - start) : character_size(lexer), start);
    if (unicode)
        put_code_point(out, code);
    else
        *(*out)++ = (char)code;
    return SPMX_OK;
}

static spmx_status read_string(spmx_lexer *lexer) {
    char quote = *lexer->next++, *out = NULL;
    spmx_lexer scout = *lexer;
    while (!at_line_end(&scout) && *scout.next != quote)
        if (!skip_continuation(&scout))
            scout.next += *scout.next == '\\' && scout.end - scout.next > 1 ? 2 : 1;
    if (at_line_end(&scout))
        return spmx_fail(SPMX_INVALID, "a string has no closing %c on its line", quote);
    /* An escape never expands, so the string's length in the source is room enough. */
    SPMX_TRY(SPMX_POOL_NEW(lexer->pool, out, scout.next - lexer->next + 1));
    lexer->token.text = out;
    while (lexer->next < scout.next) {
        int size = character_size(lexer);
        if (!size)
            return refuse_character(lexer);
        if (skip_continuation(lexer))
            continue;
        if (skip(lexer, "\\"))
            SPMX_TRY(read_escape(lexer, &out));
        else
            while (size--)
                *out++ = *lexer->next++;
    }
    lexer->next++;
    lexer->token.kind = SPMX_TOKEN_STRING;
    lexer->token.size = out - lexer->token.text;
    return SPMX_OK;
}

/* Python's other operators are tokens too, so that messages can quote them whole. */
static spmx_status read_symbol(spmx_lexer *lexer) {
    const char *start = lexer->next++;
    if ((is_one_of(*start, "*/<>") && peek(lexer, 0) == *start) ||
        (is_one_of(*start, "+-*/%@<>=!") && peek(lexer, 0) == '='))
        lexer->next++;
    SPMX_TRY(finish_token(lexer, SPMX_TOKEN_SYMBOL, start));
    if (is_one_of(*start, "([") && lexer->open_brackets++ == 0)
        lexer->outermost_bracket = lexer->token;
    if (is_one_of(*start, ")]") && lexer->open_brackets)
        lexer->open_brackets--;
    return SPMX_OK;
}

spmx_status spmx_lexer_advance(spmx_lexer *lexer) {
    if (!lexer->line_start || lexer->token.kind == SPMX_TOKEN_NEWLINE)
        lexer->line_start = lexer->next;
    skip_blanks(lexer);
    lexer->token = (spmx_token){.kind = SPMX_TOKEN_END, .line = lexer->line, .text = ""};
    if (at_line_end(lexer)) {
        if (skip_line_break(lexer))
            lexer->token.kind = SPMX_TOKEN_NEWLINE;
        return SPMX_OK;
    }
    const char *start = lexer->next;
    if (spmx_is_digit(*start) || (*start == '.' && spmx_is_digit(peek(lexer, 1))))
        return read_number(lexer);
    if (*start == '"' || *start == '\'')
        return read_string(lexer);
    while (spmx_is_name_character(peek(lexer, 0)))
        lexer->next++;
    if (lexer->next > start)
        return finish_token(lexer, SPMX_TOKEN_NAME, start);
    return *start > ' ' && *start <= '~' ? read_symbol(lexer) : refuse_character(lexer);
}

spmx_indent spmx_lexer_indent(const spmx_lexer *lexer) {
    spmx_indent indent = {lexer->line_start, 0};
    while (indent.text + indent.size < lexer->end && is_one_of(indent.text[indent.size], " \t"))
        indent.size++;
    return indent;
}

spmx_status spmx_lexer_start(spmx_lexer *lexer, spmx_pool *pool, const char *text, size_t size, int line) {
    *lexer = (spmx_lexer){.pool = pool, .next = text, .end = text, .line = line, .token.line = line};
    if (size > SPMX_MAX_PROGRAM_BYTES)
        return spmx_fail(SPMX_UNSUPPORTED, "the program is longer than %d MiB", SPMX_MAX_PROGRAM_BYTES >> 20);
    lexer->end += size;
    if (skip(lexer, "\xff\xfe") || skip(lexer, "\xfe\xff") || (size >= 2 && (!text[0] || !text[1])))
        return spmx_fail(SPMX_INVALID, "the program looks like UTF-16 or UTF-32; save it as UTF-8");
    skip(lexer, "\xef\xbb\xbf");
    return spmx_lexer_advance(lexer);
}
