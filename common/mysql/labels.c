#include "common/mysql/labels.h"

#include "common/base/escape.h"
#include "common/base/number.h"
#include "common/base/text.h"
#include "common/mysql/charsets.h"

/* Converts the label to the character set and back. A character that the set lacks comes back as
 * something else. */
static bool round_trip(struct source *source, const char *charset, const struct label *label,
                       struct buffer *out, struct error *err)
{
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT CONVERT(CONVERT(CONVERT(x'");
    add_hex(&sql, label->text, label->length);
    buffer_add_text(&sql, "' USING utf8mb4) USING ");
    add_quoted_text(&sql, charset);
    buffer_add_text(&sql, ") USING utf8mb4)");
    bool ok = source_revive(source, err) &&
              connection_fetch(source->control, buffer_text(&sql), out, err);
    buffer_free(&sql);
    return ok;
}

static bool respell(struct source *source, const char *name, const struct label *label,
                    struct buffer *out, struct error *err)
{
    const struct charset *charset = charsets_get(source, name, err);
    if (!charset)
        return false;
    if (label->state == LABEL_AS_BYTES)
        charset_convert(charset, (const uint8_t *)label->text, label->length, out);
    else if (charset_is_astral(name) ||
             (charset->keeps_ascii && is_ascii(label->text, label->length)))
        buffer_add(out, label->text, label->length);
    else if (!round_trip(source, name, label, out, err))
        return false;
    while (out->length && out->data[out->length - 1] == ' ')
        out->length--;
    return true;
}

static bool settle(struct source *source, const char *charset, struct label *label,
                   struct error *err)
{
    struct buffer text = {0};
    bool ok = true, is_new = label->state == LABEL_AS_WRITTEN || label->state == LABEL_AS_BYTES;
    if (is_new && text_equal(charset, "binary"))
        label->state = LABEL_EXACT;
    else if (is_new && (ok = respell(source, charset, label, &text, err)))
        label_set(label, text.data, text.length, LABEL_EXACT);
    if (!is_utf8_text(label->text, label->length)) /* no string in JSON can stand for it */
        label_set(label, "?", 1, LABEL_GARBLED);
    buffer_free(&text);
    return ok;
}

bool labels_settle(struct source *source, struct table *table, struct error *err)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        for (size_t label = 0; label < column->label_count; label++)
            if (!settle(source, column->collation.charset, &column->labels[label], err))
                return false;
        column_finish(column);
    }
    return true;
}

/* The rows hold a label's number from 1, and its text. */
static bool take_labels(MYSQL_RES *rows, struct column *column)
{
    if (!rows)
        return false;
    uint64_t number;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        size_t length = mysql_fetch_lengths(rows)[1];
        if (parse_unsigned(row[0], &number) && number - 1 < column->label_count && row[1] &&
            is_utf8_text(row[1], length))
            label_set(&column->labels[number - 1], row[1], length, LABEL_EXACT);
    }
    mysql_free_result(rows);
    return true;
}

struct lookup {
    struct connection *connection;
    const char *table, *name; /* quoted */
    struct column *column;
};

/* A recursive query's columns take their types from its first parts, so storing each number in one
 * makes the server spell it. Without the leading NULL, MySQL would widen the type to VARCHAR. */
static bool by_recursion(const struct lookup *lookup, struct error *err)
{
    struct column *column = lookup->column;
    return connection_run(lookup->connection, err,
                          "SET sql_big_selects = 1 /*!80003 , cte_max_recursion_depth = 70000 */"
                          " /*M!100202 , max_recursive_iterations = 70000 */") &&
           take_labels(
               connection_query(lookup->connection, err,
                                "WITH RECURSIVE labels (n, label) AS (SELECT 0, NULL UNION ALL "
                                "SELECT 0, %s FROM %s"
                                " WHERE FALSE UNION ALL SELECT n + 1, %s FROM labels WHERE n < %zu)"
                                " SELECT n, label FROM labels",
                                lookup->name, lookup->table,
                                column->form == FORM_SET ? "1 << n" : "n + 1", column->label_count),
               column);
}

/* The temporary table has the real one's name, which it hides from this session alone. */
static bool by_temporary_table(const struct lookup *lookup, struct error *err)
{
    struct connection *connection = lookup->connection;
    struct column *column = lookup->column;
    if (!connection_run(connection, err,
                        "CREATE TEMPORARY TABLE %s SELECT 0 AS n, %s AS label FROM %s LIMIT 0",
                        lookup->table, lookup->name, lookup->table))
        return false;
    struct buffer values = {0};
    for (size_t i = 0; i < column->label_count; i++)
        buffer_printf(&values,
                      column->form == FORM_SET ? "%s(%zu + 1, 1 << %zu)" : "%s(%zu + 1, %zu + 1)",
                      i ? ", " : "", i, i);
    bool ok =
        connection_run(connection, err, "INSERT INTO %s VALUES %s", lookup->table,
                       buffer_text(&values)) &&
        take_labels(connection_query(connection, err, "SELECT n, label FROM %s", lookup->table),
                    column);
    buffer_free(&values);
    return connection_run(connection, err, "DROP TEMPORARY TABLE %s", lookup->table) && ok;
}

/* Finds only the labels that some row holds. */
static bool from_rows(const struct lookup *lookup, struct error *err)
{
    const char *name = lookup->name;
    struct column *column = lookup->column;
    if (column->form == FORM_ENUM)
        return take_labels(connection_query(lookup->connection, err,
                                            "SELECT DISTINCT %s + 0, %s FROM %s", name, name,
                                            lookup->table),
                           column);
    for (size_t i = 0; i < column->label_count; i++)
        if (column->labels[i].state == LABEL_GARBLED &&
            !take_labels(connection_query(lookup->connection, err,
                                          "SELECT %zu, SUBSTRING_INDEX(SUBSTRING_INDEX(%s, ',', "
                                          "BIT_COUNT(%s << %zu)), ',', -1)"
                                          " FROM %s WHERE %s >> %zu & 1 LIMIT 1",
                                          i + 1, name, name, 63 - i, lookup->table, name, i),
                         column))
            return false;
    return true;
}

static bool look_up(struct source *source, const struct lookup *lookup, struct error *err)
{
    if (source->server.mariadb || source->server.version >= 80000)
        return by_recursion(lookup, err);
    /* On a connection of its own, so that the temporary table cannot outlive a failure. */
    struct lookup apart = *lookup;
    bool ok = (apart.connection = source_connect(source, err)) && by_temporary_table(&apart, err);
    connection_close(apart.connection);
    return ok || (err->kind == ERROR_FATAL && from_rows(lookup, err));
}

bool labels_look_up(struct source *source, struct table *table, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        if (!column->has_garbled_labels)
            continue;
        struct buffer name = {0};
        add_quoted_name(&name, column->name);
        struct lookup lookup = {source->control, table->id, buffer_text(&name), column};
        /* If DDL has just removed the column, the binlog will show that this reading is void. */
        ok = look_up(source, &lookup, err) || connection_found_nothing(source->control) ||
             error_wrap(err, "cannot read the labels of %s.%s, column %s", table->db, table->name,
                        column->name);
        column_finish(column);
        buffer_free(&name);
    }
    return ok;
}

static bool prints_as(const char *exact, const char *printed)
{
    for (size_t length; (length = utf8_char_length(exact)); exact += length) {
        if (length == 4 ? *printed != '?' : strncmp(exact, printed, length) != 0)
            return false;
        printed += length == 4 ? 1 : length;
    }
    return !*printed;
}

static bool can_repair(const struct column *column, const struct column *other, bool is_same)
{
    if (!other || other->label_count < column->label_count)
        return false;
    for (size_t n = 0; !is_same && n < column->label_count; n++)
        if (!prints_as(other->labels[n].text, column->labels[n].text) &&
            !text_equal(other->labels[n].text, column->labels[n].text))
            return false;
    return true;
}

static void repair(struct column *column, const struct column *other)
{
    for (size_t n = 0; n < column->label_count; n++)
        if (column->labels[n].state == LABEL_GARBLED)
            label_set(&column->labels[n], other->labels[n].text, other->labels[n].length,
                      other->labels[n].state);
    column_finish(column);
}

void labels_repair(struct table *table, const struct table *other, bool is_same)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        const struct column *same = table_find_column(other, column->name);
        if (column->has_garbled_labels && can_repair(column, same, is_same))
            repair(column, same);
    }
}

static bool spell_alike(const struct column *a, const struct column *b, size_t count)
{
    for (size_t n = 0; n < count; n++)
        if (!text_equal(a->labels[n].text, b->labels[n].text))
            return false;
    return true;
}

static const struct column *only_model(const struct table *table, const struct column *column,
                                       const struct table_registry *registry)
{
    const struct map *maps[] = {&registry->tables, &registry->uncaptured};
    const struct column *model = NULL;
    for (size_t which = 0; which < COUNT_OF(maps); which++) {
        MAP_EACH(entry, maps[which]) {
            const struct table *other = ((const struct table_state *)entry->value)->definition;
            const struct column *same = other ? table_find_column(other, column->name) : NULL;
            if (!same || !can_repair(column, same, false) || text_equal(entry->key, table->id))
                continue;
            if (model && !spell_alike(model, same, column->label_count))
                return NULL;
            model = model ? model : same;
        }
    }
    return model;
}

void labels_borrow(struct table *table, const struct table_registry *registry)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        const struct column *model =
            column->has_garbled_labels ? only_model(table, column, registry) : NULL;
        if (model)
            repair(column, model);
    }
}
