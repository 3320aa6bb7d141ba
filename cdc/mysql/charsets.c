#include "cdc/mysql/charsets.h"

#include "cdc/base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789"

static bool is_utf8(const char *name)
{
    return text_after(name, "utf8") != NULL;
}

static bool convert_on_server(struct connection *connection, const char *charset, const void *text,
                              size_t length, struct buffer *out, struct error *err)
{
    struct buffer sql = {0};
    /* An introducer takes the bytes as they are, where CONVERT would refuse an unassigned one. */
    buffer_printf(&sql, "SELECT CONVERT(_%.*s x'", (int)strspn(charset, NAME_CHARACTERS), charset);
    add_hex(&sql, text, length);
    buffer_add_text(&sql, "' USING utf8mb4)");
    bool ok = connection_fetch(connection, buffer_text(&sql), out, err);
    buffer_free(&sql);
    return ok;
}

static bool load_charset(struct connection *connection, const char *name, struct charset **charset,
                         struct error *err)
{
    uint8_t bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)i;
    struct buffer sql = {0}, width = {0}, utf8 = {0};
    buffer_add_text(&sql, "SELECT MAXLEN FROM information_schema.CHARACTER_SETS"
                          " WHERE CHARACTER_SET_NAME = ");
    add_quoted_text(&sql, name);
    bool ok = connection_fetch(connection, buffer_text(&sql), &width, err);
    if (ok && text_equal(buffer_text(&width), "1"))
        ok = convert_on_server(connection, name, bytes, sizeof bytes, &utf8, err);
    *charset = charset_from_bytes(utf8.data, utf8.length);
    buffer_free(&sql);
    buffer_free(&width);
    buffer_free(&utf8);
    return ok;
}

bool charsets_bind(struct source *source, struct table *table, struct error *err)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].charset_name;
        if (table->columns[i].form != FORM_TEXT || !name)
            continue;
        struct charset *charset = map_get(&source->charsets, name);
        if (!charset && is_utf8(name))
            charset = charset_utf8();
        else if (!charset && !load_charset(source->control, name, &charset, err))
            return false;
        map_put(&source->charsets, name, charset);
        table->columns[i].charset = charset;
    }
    return true;
}

bool charsets_convert(struct source *source, unsigned collation_id, const void *text, size_t length,
                      struct buffer *out, struct error *err)
{
    struct buffer sql = {0}, name = {0};
    buffer_printf(&sql,
                  "SELECT CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE ID = %u",
                  collation_id);
    bool ok = source_revive(source, err) && connection_fetch(source->control, sql.data, &name, err);
    if (ok && name.length && !is_utf8(buffer_text(&name)) && !text_equal(name.data, "binary"))
        ok = convert_on_server(source->control, name.data, text, length, out, err);
    else
        buffer_add(out, text, length);
    buffer_free(&sql);
    buffer_free(&name);
    return ok;
}
