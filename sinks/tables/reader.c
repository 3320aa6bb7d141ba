#include "sinks/tables/reader.h"

#include <inttypes.h>

#include "common/base/escape.h"
#include "common/base/text.h"

enum { SHOWN_COLUMNS = 4, SHOWN_BYTES = 40 }; /* of a row without a key */

void digest_begin(struct digest *digest)
{
    buffer_clear(&digest->key);
    digest->hash = HASH_START;
}

void digest_add_value(struct digest *digest, const void *bytes, size_t length)
{
    uint64_t prefix = bytes ? length : UINT64_MAX;
    digest->hash =
        hash_bytes(hash_bytes(digest->hash, &prefix, sizeof prefix), bytes, bytes ? length : 0);
}

bool digest_shows(size_t number, size_t key_count)
{
    return number < (key_count ? key_count : SHOWN_COLUMNS);
}

void digest_show_value(struct digest *digest, size_t key_count, const char *name,
                       struct buffer *text, bool is_numeric)
{
    struct buffer *key = &digest->key;
    buffer_add_char(key, key->length ? ',' : '{');
    add_json_string(key, name);
    buffer_add_char(key, ':');
    const char *shown = text ? buffer_text(text) : "null";
    if (!text || (is_numeric && *shown && !shown[strspn(shown, "-.0123456789")]))
        return buffer_add_text(key, shown);
    buffer_add_char(key, '"');
    add_json_escaped(key, shown, key_count ? text->length : utf8_prefix(shown, SHOWN_BYTES));
    buffer_add_char(key, '"');
}

void digest_end(struct digest *digest, size_t key_count)
{
    if (!key_count)
        buffer_printf(&digest->key, ",\"#\":\"%016" PRIx64 "\"", digest->hash);
    buffer_add_char(&digest->key, '}');
}
