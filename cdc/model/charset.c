#include "cdc/model/charset.h"

struct charset *charset_utf8(void)
{
    struct charset *charset = memory_zeroed(1, sizeof *charset);
    charset->is_utf8 = charset->keeps_ascii = true;
    return charset;
}

struct charset *charset_from_bytes(const char *utf8, size_t length)
{
    struct charset *charset = memory_zeroed(1, sizeof *charset);
    charset->keeps_ascii = true;
    size_t at = 0, byte = 0;
    for (; byte < 256 && at < length; byte++) {
        uint8_t lead = (uint8_t)utf8[at], size = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : 3;
        if (size > length - at)
            break;
        charset->of_byte[byte].length = size;
        memcpy(charset->of_byte[byte].utf8, utf8 + at, size);
        charset->keeps_ascii &= byte >= 0x80 || lead == byte;
        at += size;
    }
    if (byte == 256 && at == length)
        return charset;
    free(charset);
    return NULL;
}

void charset_free(void *charset)
{
    free(charset);
}

void charset_convert(const struct charset *charset, const uint8_t *bytes, size_t length,
                     struct buffer *out)
{
    if (charset->is_utf8) {
        buffer_add(out, bytes, length);
        return;
    }
    char *end = buffer_reserve(out, 3 * length);
    for (size_t i = 0; i < length; i++) {
        memcpy(end, charset->of_byte[bytes[i]].utf8, 3);
        end += charset->of_byte[bytes[i]].length;
    }
    buffer_advance(out, end);
}
