#include "common/model/charset.h"

#include "common/base/cursor.h"
#include "common/base/text.h"

enum {
    CODES = 1 << 16,
    EUC_TRIPLE_LEAD = 0x8F,
    FIRST_ASTRAL = 0x10000,
    LAST_CODE_POINT = 0x10FFFF
};

struct shape {
    const char *name;
    enum charset_kind kind;
    unsigned narrowest, widest;
};

static struct shape shape_of(const char *name)
{
    static const struct shape multi_byte[] = {
        {"utf8mb4", CHARSET_UTF8, 1, 4},    {"utf8mb3", CHARSET_UTF8, 1, 3},
        {"ucs2", CHARSET_UCS2, 2, 2},       {"utf16", CHARSET_UTF16, 2, 4},
        {"utf16le", CHARSET_UTF16LE, 2, 4}, {"utf32", CHARSET_UTF32, 4, 4},
        {"big5", CHARSET_MAPPED, 1, 2},     {"cp932", CHARSET_MAPPED, 1, 2},
        {"euckr", CHARSET_MAPPED, 1, 2},    {"gb2312", CHARSET_MAPPED, 1, 2},
        {"gbk", CHARSET_MAPPED, 1, 2},      {"sjis", CHARSET_MAPPED, 1, 2},
        {"ujis", CHARSET_MAPPED, 1, 3},     {"eucjpms", CHARSET_MAPPED, 1, 3},
        {"gb18030", CHARSET_MAPPED, 1, 4},
    };
    for (size_t i = 0; i < COUNT_OF(multi_byte); i++)
        if (text_equal(name, multi_byte[i].name))
            return multi_byte[i];
    return (struct shape){name, CHARSET_MAPPED, 1, 1};
}

const struct charset charset_utf8 = {.kind = CHARSET_UTF8, .widest = 4, .keeps_ascii = true};

unsigned charset_widest(const char *name)
{
    return shape_of(name).widest;
}

unsigned charset_narrowest(const char *name)
{
    return shape_of(name).narrowest;
}

bool charset_is_utf8(const char *name)
{
    return name && text_after(name, "utf8");
}

bool charset_is_astral(const char *name)
{
    return charset_widest(name) == 4;
}

struct charset *charset_new(const char *name)
{
    struct shape shape = shape_of(name);
    struct charset *charset = memory_zeroed(1, sizeof *charset);
    charset->kind = shape.kind;
    charset->widest = shape.widest;
    charset->keeps_ascii = shape.narrowest == 1;
    for (size_t i = 0; i < COUNT_OF(charset->of_byte); i++)
        charset->of_byte[i] = (struct glyph){"?", 1};
    if (shape.kind == CHARSET_MAPPED && shape.widest > 1)
        charset->of_pair = memory_zeroed(CODES, sizeof(struct glyph));
    if (shape.kind == CHARSET_MAPPED && shape.widest > 2)
        charset->of_longer = memory_zeroed(CODES, sizeof(struct glyph));
    return charset;
}

void charset_free(void *released)
{
    struct charset *charset = released;
    free(charset->of_pair);
    free(charset->of_longer);
    free(charset);
}

void charset_save(const struct charset *charset, struct buffer *out)
{
    buffer_add_char(out, (char)charset->keeps_ascii);
    buffer_add(out, charset->of_byte, sizeof charset->of_byte);
    buffer_add(out, charset->of_pair, charset->of_pair ? CODES * sizeof(struct glyph) : 0);
    buffer_add(out, charset->of_longer, charset->of_longer ? CODES * sizeof(struct glyph) : 0);
}

static void load_glyphs(struct cursor *in, struct glyph *glyphs, size_t count)
{
    const uint8_t *bytes = cursor_bytes(in, glyphs ? count * sizeof *glyphs : 0);
    if (!glyphs || in->failed)
        return;
    memcpy(glyphs, bytes, count * sizeof *glyphs);
    for (size_t i = 0; i < count; i++)
        if (glyphs[i].length > sizeof glyphs->utf8)
            cursor_fail(in);
}

struct charset *charset_load(const char *name, const void *bytes, size_t length)
{
    struct charset *charset = charset_new(name);
    struct cursor in = cursor_over(bytes, length);
    charset->keeps_ascii = cursor_uint(&in, 1);
    load_glyphs(&in, charset->of_byte, COUNT_OF(charset->of_byte));
    load_glyphs(&in, charset->of_pair, CODES);
    load_glyphs(&in, charset->of_longer, CODES);
    if (!in.failed && !in.left)
        return charset;
    charset_free(charset);
    return NULL;
}

/* The place of a four-byte gb18030 character among all of them; UINT32_MAX if it is not one. */
static uint32_t quad_number(uint32_t code)
{
    uint32_t first = (code >> 24) - 0x81, second = (code >> 16 & 0xFF) - 0x30;
    uint32_t third = (code >> 8 & 0xFF) - 0x81, fourth = (code & 0xFF) - 0x30;
    if (first >= 126 || second >= 10 || third >= 126 || fourth >= 10)
        return UINT32_MAX;
    return ((first * 10 + second) * 126 + third) * 10 + fourth;
}

static struct glyph *glyph_for(struct charset *charset, uint32_t code)
{
    if (code < COUNT_OF(charset->of_byte))
        return &charset->of_byte[code];
    if (code < CODES)
        return charset->of_pair ? &charset->of_pair[code] : NULL;
    uint32_t number = charset->widest == 3 ? code % CODES : quad_number(code);
    return charset->of_longer && number < CODES ? &charset->of_longer[number] : NULL;
}

void charset_teach(struct charset *charset, uint32_t code, const char *utf8, size_t length)
{
    struct glyph *glyph = glyph_for(charset, code);
    if (!glyph || !length || length > sizeof glyph->utf8)
        return;
    glyph->length = (uint8_t)length;
    memcpy(glyph->utf8, utf8, length);
    if (code < 0x80 && (uint8_t)*utf8 != code)
        charset->keeps_ascii = false;
}

static inline size_t add_glyph(struct buffer *out, struct glyph glyph, size_t taken)
{
    memcpy(buffer_reserve(out, sizeof glyph.utf8), glyph.utf8, sizeof glyph.utf8);
    out->length += glyph.length;
    return taken;
}

/* Returns 0 unless the bytes start with a character of three or four. */
static size_t convert_longer(const struct charset *charset, struct cursor in, struct buffer *out)
{
    enum { FIRST_ASTRAL_QUAD = 189000 };
    uint32_t code = (uint32_t)cursor_big_endian(&in, charset->widest);
    if (charset->widest == 3) {
        struct glyph glyph = charset->of_longer[code % CODES];
        return code / CODES == EUC_TRIPLE_LEAD && glyph.length ? add_glyph(out, glyph, 3) : 0;
    }
    uint32_t number = quad_number(code), astral = number - FIRST_ASTRAL_QUAD;
    if (number == UINT32_MAX)
        return 0;
    if (number < GB18030_MAPPED_QUADS && charset->of_longer[number].length)
        return add_glyph(out, charset->of_longer[number], 4);
    add_utf8(out, astral <= LAST_CODE_POINT - FIRST_ASTRAL ? FIRST_ASTRAL + astral : '?');
    return 4;
}

static inline size_t convert_mapped(const struct charset *charset, const uint8_t *bytes,
                                    size_t length, struct buffer *out)
{
    if (charset->of_pair && *bytes >= 0x80 && length > 1) {
        struct glyph pair = charset->of_pair[bytes[0] << 8 | bytes[1]];
        if (pair.length)
            return add_glyph(out, pair, 2);
        size_t taken =
            charset->of_longer ? convert_longer(charset, cursor_over(bytes, length), out) : 0;
        if (taken)
            return taken;
    }
    return add_glyph(out, charset->of_byte[*bytes], 1);
}

size_t charset_convert_one(const struct charset *charset, const uint8_t *bytes, size_t length,
                           struct buffer *out)
{
    return convert_mapped(charset, bytes, length, out);
}

static size_t unit_bytes(enum charset_kind kind)
{
    return kind == CHARSET_UTF32 ? 4 : kind >= CHARSET_UCS2 ? 2 : 1;
}

static uint32_t read_unit(struct cursor *in, enum charset_kind kind)
{
    return (uint32_t)(kind == CHARSET_UTF16LE ? cursor_uint(in, 2)
                                              : cursor_big_endian(in, unit_bytes(kind)));
}

static uint32_t read_code_point(struct cursor *in, enum charset_kind kind)
{
    enum { SURROGATE_BITS = 0x3FF, HIGH = 0xD800, LOW = 0xDC00 };
    uint32_t unit = read_unit(in, kind);
    if ((kind == CHARSET_UTF16 || kind == CHARSET_UTF16LE) && (unit & ~SURROGATE_BITS) == HIGH) {
        uint32_t low = read_unit(in, kind);
        if ((low & ~SURROGATE_BITS) != LOW)
            return '?';
        unit = FIRST_ASTRAL + ((unit & SURROGATE_BITS) << 10 | (low & SURROGATE_BITS));
    }
    return in->failed || unit > LAST_CODE_POINT ? '?' : unit;
}

/* Stops before the last byte, and before any that may start a longer character than a pair. Returns
 * the bytes that it took. */
static size_t convert_narrow(const struct charset *charset, const uint8_t *bytes, size_t length,
                             struct buffer *out)
{
    enum { SLICE_BYTES = 16 << 10 };
    size_t at = 0, last = (length < SLICE_BYTES ? length : SLICE_BYTES) - 1;
    const struct glyph *pairs = charset->of_pair;
    char *end = buffer_reserve(out, sizeof(struct glyph) * (last + 1));
    while (at < last) {
        struct glyph glyph;
        if (pairs && bytes[at] >= 0x80) {
            if (!(glyph = pairs[bytes[at] << 8 | bytes[at + 1]]).length)
                break;
            at += 2;
        } else {
            glyph = charset->of_byte[bytes[at++]];
        }
        memcpy(end, &glyph, sizeof glyph);
        end += glyph.length;
    }
    buffer_advance(out, end);
    return at;
}

void charset_convert(const struct charset *charset, const uint8_t *bytes, size_t length,
                     struct buffer *out)
{
    if (charset->kind == CHARSET_UTF8) {
        buffer_add(out, bytes, length);
    } else if (charset->kind == CHARSET_MAPPED) {
        for (size_t at = 0; at < length;) {
            at += convert_narrow(charset, bytes + at, length - at, out);
            at += at < length ? convert_mapped(charset, bytes + at, length - at, out) : 0;
        }
    } else {
        for (struct cursor in = cursor_over(bytes, length); in.left;)
            add_utf8(out, read_code_point(&in, charset->kind));
    }
}

size_t charset_trim(const struct charset *charset, const uint8_t *bytes, size_t length)
{
    size_t unit = unit_bytes(charset->kind);
    for (; length >= unit; length -= unit) {
        struct cursor last = cursor_over(bytes + length - unit, unit);
        if (read_unit(&last, charset->kind) != ' ')
            break;
    }
    return length;
}

void collation_set(struct collation *collation, const char *charset, const char *name)
{
    /* Older servers spell utf8mb3 the short way. */
    struct collation copy = {string_copy(text_equal(charset, "utf8") ? "utf8mb3" : charset),
                             string_copy(name)};
    collation_free(collation);
    *collation = copy;
}

void collation_copy(struct collation *collation, const struct collation *from)
{
    collation_set(collation, from->charset, from->name);
}

void collation_free(struct collation *collation)
{
    free(collation->charset);
    free(collation->name);
    *collation = (struct collation){0};
}

void collation_delete(void *collation)
{
    if (collation)
        collation_free(collation);
    free(collation);
}
