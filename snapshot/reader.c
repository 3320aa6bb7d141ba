#include "snapshot/reader.h"

#include <stdlib.h>

#include "common/mysql/key.h"
#include "common/mysql/watchdog.h"
#include "snapshot/fields.h"
#include "snapshot/result.h"

struct reader {
    struct connection *connection;
    struct table *table;
    MYSQL_STMT *statement;
    struct field *fields;
    size_t count;
    bool has_unsound;
};

struct connection *reader_connect(const struct source *source, struct error *err)
{
    struct connection *connection = source_connect(source, err);
    if (!connection || (watchdog_watch(connection, err) &&
                        connection_run(connection, err, "SET character_set_results = binary")))
        return connection;
    connection_close(connection);
    return NULL;
}

static void add_selection(struct buffer *sql, const struct column *column)
{
    /* ENUM, SET and BIT are selected as numbers, which is how the binlog has them. */
    enum storage storage = column->type->storage;
    bool as_number = storage == STORAGE_ENUM || storage == STORAGE_SET || storage == STORAGE_BIT;
    /* No client library knows a VECTOR. */
    const char *cast = as_number ? "UNSIGNED" : storage == STORAGE_VECTOR ? "BINARY" : NULL;
    buffer_add_text(sql, cast ? "CAST(" : "");
    add_quoted_name(sql, column->name);
    if (cast)
        buffer_printf(sql, " AS %s)", cast);
}

/* Gives the description of its columns, for mysql_free_result; or NULL on failure. */
static MYSQL_RES *send_query(struct reader *reader, const char *sql, bool executes,
                             struct error *err)
{
    MYSQL_STMT *statement = reader->statement = mysql_stmt_init(reader->connection->mysql);
    MYSQL_RES *description = NULL;
    if (!statement)
        connection_fail(reader->connection, err);
    else if (mysql_stmt_prepare(statement, sql, strlen(sql)) ||
             (executes && mysql_stmt_execute(statement)))
        connection_fail_with(reader->connection, mysql_stmt_errno(statement),
                             mysql_stmt_error(statement), err);
    else if (!(description = mysql_stmt_result_metadata(statement)))
        error_set(err, ERROR_FATAL, "the server says that it has no columns, so it is no SELECT");
    return description;
}

/* Works out how to decode each column, and frees the description. On failure it closes the reader,
 * and returns NULL. */
static struct reader *plan_fields(struct reader *reader, MYSQL_RES *description, struct error *err)
{
    bool ok = description &&
              (mysql_num_fields(description) == reader->count ||
               error_set(err, ERROR_FATAL, "the server answered a query without its columns"));
    for (unsigned i = 0; ok && i < reader->count; i++)
        ok = field_plan(&reader->fields[i], mysql_fetch_field_direct(description, i)->type, err);
    mysql_free_result(description);
    if (ok)
        return reader;
    reader_close(reader);
    return NULL;
}

struct table *reader_describe(struct connection *connection, const char *db, const char *name,
                              const char *sql, struct error *err)
{
    struct reader *reader = memory_zeroed(1, sizeof *reader);
    reader->connection = connection;
    MYSQL_RES *description = send_query(reader, sql, false, err);
    struct table *table = description ? result_define(db, name, description) : NULL;
    mysql_free_result(description);
    reader_close(reader);
    return table;
}

struct reader *reader_open_query(struct connection *connection, struct table *expected,
                                 const char *sql, struct error *err)
{
    struct reader *reader = memory_zeroed(1, sizeof *reader);
    reader->connection = connection;
    MYSQL_RES *description = send_query(reader, sql, true, err);
    struct table *actual =
        description ? result_define(expected->db, expected->name, description) : NULL;
    reader->table = table_retain(actual && !result_is_alike(actual, expected) ? actual : expected);
    table_release(actual);
    reader->fields =
        memory_zeroed(reader->count = reader->table->column_count, sizeof *reader->fields);
    for (size_t i = 0; i < reader->count; i++)
        reader->fields[i] = (struct field){.column = &reader->table->columns[i], .number = i};
    return plan_fields(reader, description, err);
}

struct reader *reader_open(struct connection *connection, const struct table *table, bool only_key,
                           const char *clause, struct error *err)
{
    size_t count = only_key ? table->key_count : table->column_count;
    struct reader *reader = memory_zeroed(1, sizeof *reader);
    *reader = (struct reader){.connection = connection,
                              .table = table_retain((struct table *)table),
                              .fields = memory_zeroed(count, sizeof *reader->fields),
                              .count = count};
    struct buffer sql = {0};
    for (size_t i = 0; i < count; i++) {
        size_t number = only_key ? table->key[i] : i;
        reader->fields[i] = (struct field){.column = &table->columns[number],
                                           .is_key = table_key_has(table, number),
                                           .number = number};
        buffer_add_text(&sql, i ? ", " : "SELECT ");
        add_selection(&sql, &table->columns[number]);
    }
    buffer_printf(&sql, " FROM %s%s", table->id, clause);
    MYSQL_RES *description = send_query(reader, buffer_text(&sql), true, err);
    buffer_free(&sql);
    return plan_fields(reader, description, err);
}

struct reader *reader_open_range(struct connection *connection, const struct table *table,
                                 struct key_order order, const struct range *range,
                                 const char *where, const char *limit, struct error *err)
{
    struct buffer clause = {0};
    buffer_printf(&clause, " WHERE (%s\n)", where ? where : "TRUE"); /* it may end in a comment */
    if (key_is_usable(table))
        key_add_range_clause(&clause, table, order, range);
    buffer_add_text(&clause, limit);
    struct reader *reader = reader_open(connection, table, false, buffer_text(&clause), err);
    buffer_free(&clause);
    return reader;
}

bool reader_met_unsound(const struct reader *reader)
{
    return reader->has_unsound;
}

void reader_close(struct reader *reader)
{
    if (reader->statement)
        mysql_stmt_close(reader->statement);
    table_release(reader->table);
    free(reader->fields);
    free(reader);
}

/* The gate may be NULL. */
static bool read_row(struct reader *reader, const struct packet_gate *gate, struct arena *arena,
                     const struct value **row, struct error *err)
{
    MYSQL *mysql = reader->connection->mysql;
    const uint8_t *bytes;
    size_t length;
    *row = NULL;
    enum packet packet = gate ? client_next_through(mysql, gate, &bytes, &length)
                              : client_next(mysql, &bytes, &length);
    if (packet != PACKET_DATA) {
        client_end_rows(mysql, reader->statement);
        return packet == PACKET_END || connection_fail(reader->connection, err);
    }
    struct value *values = arena_alloc(arena, reader->table->column_count * sizeof *values);
    struct cursor in = cursor_over(arena_copy(arena, bytes, length), length);
    if (length >= LARGE_ROW_BYTES)
        client_discard(bytes, length);
    if (!fields_read(reader->fields, reader->count, in, values, &reader->has_unsound, err))
        return false;
    *row = values;
    return true;
}

bool reader_next(struct reader *reader, struct arena *arena, const struct value **row,
                 struct error *err)
{
    return read_row(reader, NULL, arena, row, err);
}

struct admission {
    struct reservation *reservation;
    const struct cancel *cancel;
};

static void admit_row(void *context, size_t bytes)
{
    const struct admission *admission = context;
    queue_reserve(admission->reservation, bytes, admission->cancel);
}

bool reader_fill(struct reader *reader, const struct origin *origin, struct batch *batch,
                 struct reservation *reservation, bool *more, struct error *err)
{
    struct packet_gate gate = {LARGE_ROW_BYTES, admit_row,
                               &(struct admission){reservation, reader->connection->cancel}};
    struct change change = {.table = reader->table,
                            .origin = batch_begin_run(batch, reader->table, origin),
                            .op = OP_READ};
    do {
        if (!read_row(reader, &gate, &batch->arena, &change.after, err))
            return false;
        *more = change.after != NULL;
        if (*more)
            batch_add(batch, change);
    } while (*more && !batch_is_full(batch));
    batch->is_irregular = reader->has_unsound;
    return cancel_check(reader->connection->cancel, err);
}
