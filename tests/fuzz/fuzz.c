#include "tests/fuzz/fuzz.h"

#include "common/base/json.h"
#include "common/base/map.h"

#include <stdlib.h>

struct part part_take(struct cursor *in)
{
    uint64_t length = cursor_uint(in, 4);
    struct cursor bytes = cursor_part(in, length < in->left ? length : in->left);
    uint8_t *block = memory_zeroed(bytes.left, 1);
    memcpy(block, bytes.next, bytes.left);
    return (struct part){block, cursor_over(block, bytes.left)};
}

void part_free(struct part *part)
{
    free(part->block);
}

struct dialect dialect_take(struct cursor *in)
{
    static const uint32_t versions[] = {50720, 80033, 90600, 101106};
    uint64_t bits = cursor_uint(in, 1);
    return (struct dialect){
        .version = versions[bits & 3],
        .mariadb = (bits & 3) == 3,
        .sql_mode = (bits & 4 ? MODE_ANSI_QUOTES | MODE_ORACLE | MODE_MSSQL : 0) |
                    (bits & 8 ? MODE_NO_BACKSLASH_ESCAPES | MODE_STRICT : 0),
        .fold_names = bits & 16,
        .charset = bits & 32 ? charset_named("sjis") : NULL,
        .is_printed = bits & 64,
        .binary_client = bits & 128,
    };
}

const struct charset *charset_named(const char *name)
{
    static const uint32_t codes[] = {'a', 0xE9, 0x8360, 0x835C, 0x8FA1A1, 0x81308130};
    static struct map known;
    /* All one-byte sets behave alike, and the input can name any number of them. */
    name = charset_widest(name) > 1 ? name : "latin1";
    struct charset *charset = map_get(&known, name);
    if (charset)
        return charset;
    map_put(&known, name, charset = charset_new(name));
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        charset_teach(charset, codes[i], "é", strlen("é"));
    return charset;
}

bool table_bind(struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        table->columns[i].charset = charset_named(table->columns[i].collation.charset);
    return table_check_supported(table, &(struct error){0});
}

void require_json(struct buffer *text)
{
    /* cJSON refuses the escape of a lone surrogate, which JSON allows. */
    for (char *escape = buffer_text(text); (escape = strstr(escape, "\\ud"));)
        escape[2] = '1';
    cJSON *parsed = cJSON_ParseWithOpts(text->data, NULL, true);
    if (!parsed)
        abort();
    cJSON_Delete(parsed);
}
