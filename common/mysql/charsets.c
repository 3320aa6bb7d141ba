#include "common/mysql/charsets.h"

#include "common/base/number.h"
#include "common/base/text.h"

/* A table whose column n runs through the numbers of that many hexadecimal digits. */
static void add_numbers(struct buffer *sql, unsigned digits)
{
    buffer_add_text(sql, "(SELECT 0");
    for (unsigned place = 0; place < digits; place++)
        buffer_printf(sql, " + (d%u.n << %u)", place, 4 * place);
    buffer_add_text(sql, " AS n FROM ");
    for (unsigned place = 0; place < digits; place++) {
        buffer_add_text(sql, place ? ", (SELECT 0 AS n" : "(SELECT 0 AS n");
        for (unsigned digit = 1; digit < 16; digit++)
            buffer_printf(sql, " UNION ALL SELECT %u", digit);
        buffer_printf(sql, ") d%u", place);
    }
    buffer_add_text(sql, ") numbers");
}

/* Asks for every code of `width` bytes that the server takes for one character. */
static void add_query(struct buffer *sql, const char *name, unsigned width)
{
    static const char *const codes[] = {
        [1] = "n",
        [2] = "n",
        [3] = "(143 << 16) + n",
        [4] = ("((129 + n DIV 12600) << 24) + ((48 + n DIV 1260 % 10) << 16)"
               " + ((129 + n DIV 10 % 126) << 8) + 48 + n % 10"),
    };
    buffer_printf(
        sql, "SELECT code, CONVERT(text USING utf8mb4) FROM (SELECT %s AS code, CHAR(%s USING ",
        codes[width], codes[width]);
    add_quoted_text(sql, name);
    buffer_add_text(sql, ") AS text FROM ");
    add_numbers(sql, width == 1 ? 2 : 4);
    buffer_printf(
        sql, " WHERE n BETWEEN %d AND %d) codes WHERE LENGTH(text) = %u AND CHAR_LENGTH(text) = 1",
        width == 2 || width == 3 ? 0x8000 : 0, width == 4 ? GB18030_MAPPED_QUADS : 0xFFFF, width);
}

static bool learn(struct connection *connection, struct charset *charset, const char *name,
                  unsigned width, struct error *err)
{
    struct buffer sql = {0};
    add_query(&sql, name, width);
    MYSQL_RES *rows = connection_query(connection, err, "%s", buffer_text(&sql));
    buffer_free(&sql);
    if (!rows)
        return error_wrap(err, "cannot read the character set %s", name);
    uint64_t code;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));)
        if (parse_unsigned(row[0], &code))
            charset_teach(charset, (uint32_t)code, row[1], mysql_fetch_lengths(rows)[1]);
    mysql_free_result(rows);
    return true;
}

static bool learn_all(struct source *source, struct charset *charset, const char *name,
                      struct error *err)
{
    return source_revive(source, err) && learn(source->control, charset, name, 1, err) &&
           (charset->widest < 2 || learn(source->control, charset, name, 2, err)) &&
           (charset->widest < 3 || learn(source->control, charset, name, charset->widest, err));
}

const struct charset *charsets_get(struct source *source, const char *name, struct error *err)
{
    struct charset *charset = map_get(&source->charsets, name);
    if (charset)
        return charset;
    charset = charset_new(name);
    if (charset->kind == CHARSET_MAPPED && !learn_all(source, charset, name, err)) {
        charset_free(charset);
        return NULL;
    }
    map_put(&source->charsets, name, charset);
    return charset;
}

const struct collation *charsets_collation(struct source *source, unsigned id, struct error *err)
{
    char key[NUMBER_MAX_CHARS + 1];
    *put_unsigned(key, id) = '\0';
    struct collation *collation = map_get(&source->collations, key);
    if (collation)
        return collation;
    /* No one table of the catalog has every id on every server, but this setting takes any. */
    MYSQL_RES *rows = NULL;
    if (source_revive(source, err) &&
        connection_run(source->control, err, "SET SESSION collation_server = %u", id))
        rows = connection_query(source->control, err,
                                "SELECT @@character_set_server, @@collation_server");
    if (!rows)
        return NULL;
    MYSQL_ROW row = mysql_fetch_row(rows);
    collation = memory_zeroed(1, sizeof *collation);
    collation_set(collation, row[0], row[1]);
    mysql_free_result(rows);
    map_put(&source->collations, key, collation);
    return collation;
}

bool charsets_bind(struct source *source, struct table *table, struct error *err)
{
    if (!table_check_supported(table, err))
        return false;
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        const char *name = column->collation.charset ? column->collation.charset : "utf8mb4";
        if (column->form == FORM_TEXT && !column->charset &&
            !(column->charset = charsets_get(source, name, err)))
            return false;
    }
    return true;
}
