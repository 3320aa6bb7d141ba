#include "snapshot/reader.h"
#include "cdc/model/soundness.h"

/* A longer value is fetched again, straight into the arena. */
enum { INLINE_BYTES = 1024 };

/* Where the client library puts one column of the current row. */
struct slot {
    size_t column;
    unsigned long length;
    client_bool is_null;
    union {
        uint64_t natural;
        float single;
        MYSQL_TIME time;
        char bytes[INLINE_BYTES];
    };
};

struct reader {
    struct connection *connection;
    const struct table *table;
    MYSQL_STMT *statement;
    MYSQL_BIND *binds;
    struct slot *slots;
    size_t count;
};

static enum enum_field_types bound_type(const struct column *column)
{
    switch (column->form) {
    case FORM_SIGNED:
    case FORM_UNSIGNED:
    case FORM_ENUM:
    case FORM_SET:
        return MYSQL_TYPE_LONGLONG;
    case FORM_FLOAT:
        return MYSQL_TYPE_FLOAT;
    case FORM_DOUBLE:
        return MYSQL_TYPE_DOUBLE;
    case FORM_TIME:
        return MYSQL_TYPE_TIME;
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        return MYSQL_TYPE_DATETIME;
    default:
        return MYSQL_TYPE_BLOB;
    }
}

static void select_column(struct reader *reader, size_t i, size_t number, struct buffer *sql)
{
    const struct column *column = &reader->table->columns[number];
    struct slot *slot = &reader->slots[i];
    slot->column = number;
    reader->binds[i] = (MYSQL_BIND){.buffer_type = bound_type(column),
                                    .buffer = slot->bytes,
                                    .buffer_length = sizeof slot->bytes,
                                    .length = &slot->length,
                                    .is_null = &slot->is_null,
                                    .is_unsigned = (client_bool)(column->form != FORM_SIGNED)};
    /* The binlog has these as numbers too. */
    enum storage storage = column->type->storage;
    bool as_number = storage == STORAGE_ENUM || storage == STORAGE_SET || storage == STORAGE_BIT;
    buffer_add_text(sql, i ? ", " : "SELECT ");
    /* No client library can bind a VECTOR. */
    const char *cast = as_number ? "UNSIGNED" : storage == STORAGE_VECTOR ? "BINARY" : NULL;
    buffer_add_text(sql, cast ? "CAST(" : "");
    add_quoted_name(sql, column->name);
    if (cast)
        buffer_printf(sql, " AS %s)", cast);
}

static bool statement_failed(struct reader *reader, struct error *err)
{
    if (!reader->statement)
        return connection_fail(reader->connection, err);
    return connection_fail_with(reader->connection, mysql_stmt_errno(reader->statement),
                                mysql_stmt_error(reader->statement), err);
}

struct reader *reader_open(struct connection *connection, const struct table *table, bool only_key,
                           const char *clause, struct error *err)
{
    size_t count = only_key ? table->key_count : table->column_count;
    struct reader *reader = memory_zeroed(1, sizeof *reader);
    *reader = (struct reader){.connection = connection,
                              .table = table,
                              .statement = mysql_stmt_init(connection->mysql),
                              .binds = memory_zeroed(count, sizeof *reader->binds),
                              .slots = memory_zeroed(count, sizeof *reader->slots),
                              .count = count};
    struct buffer sql = {0};
    for (size_t i = 0; i < count; i++)
        select_column(reader, i, only_key ? table->key[i] : i, &sql);
    buffer_printf(&sql, " FROM %s%s", table->id, clause);
    bool ok = reader->statement && !mysql_stmt_prepare(reader->statement, sql.data, sql.length) &&
              !mysql_stmt_execute(reader->statement) &&
              !mysql_stmt_bind_result(reader->statement, reader->binds);
    buffer_free(&sql);
    if (ok || statement_failed(reader, err))
        return reader;
    reader_close(reader);
    return NULL;
}

void reader_close(struct reader *reader)
{
    if (reader->statement)
        mysql_stmt_close(reader->statement);
    free(reader->binds);
    free(reader->slots);
    free(reader);
}

static ALWAYS_INLINE bool take_bytes(struct reader *reader, size_t i, struct arena *arena,
                                     struct value *value)
{
    const struct slot *slot = &reader->slots[i];
    char *bytes = arena_alloc(arena, slot->length);
    value->bytes = (const uint8_t *)bytes;
    value->length = (uint32_t)slot->length;
    if (slot->length <= sizeof slot->bytes) {
        memcpy(bytes, slot->bytes, slot->length);
        return true;
    }
    MYSQL_BIND whole = {
        .buffer_type = MYSQL_TYPE_BLOB, .buffer = bytes, .buffer_length = slot->length};
    return mysql_stmt_fetch_column(reader->statement, &whole, (unsigned)i, 0) == 0;
}

/* ZEROFILL is only display. */
static void drop_leading_zeros(struct value *decimal)
{
    while (decimal->length > 1 && decimal->bytes[0] == '0' && decimal->bytes[1] != '.') {
        decimal->bytes++;
        decimal->length--;
    }
}

static int64_t duration_micros(const MYSQL_TIME *time)
{
    int64_t seconds = ((time->day * INT64_C(24) + time->hour) * 60 + time->minute) * 60;
    int64_t micros = (seconds + time->second) * 1000000 + (int64_t)time->second_part;
    return time->neg ? -micros : micros;
}

static ALWAYS_INLINE void take_civil(const MYSQL_TIME *time, struct value *value)
{
    value->civil =
        (struct civil){(uint16_t)time->year, (uint8_t)time->month,  (uint8_t)time->day,
                       (uint8_t)time->hour,  (uint8_t)time->minute, (uint8_t)time->second};
    value->micros = (uint32_t)time->second_part;
}

static ALWAYS_INLINE bool take_value(struct reader *reader, size_t i, struct arena *arena,
                                     struct value *value)
{
    const struct slot *slot = &reader->slots[i];
    const struct column *column = &reader->table->columns[slot->column];
    *value = (struct value){.state = slot->is_null ? VALUE_NULL : VALUE_PRESENT};
    if (slot->is_null)
        return true;
    switch (column->form) {
    case FORM_SIGNED:
    case FORM_UNSIGNED:
        value->natural = slot->natural;
        return true;
    case FORM_DATE:
    case FORM_DATETIME:
    case FORM_TIMESTAMP:
        take_civil(&slot->time, value);
        return civil_is_sound(value);
    case FORM_TEXT:
        return take_bytes(reader, i, arena, value) && text_is_sound(column, value);
    case FORM_TIME:
        value->integer = duration_micros(&slot->time);
        break;
    case FORM_FLOAT:
        value->single = slot->single;
        break;
    case FORM_DOUBLE: /* as its bits */
    case FORM_ENUM:
    case FORM_SET:
        value->natural = slot->natural;
        break;
    default:
        if (!take_bytes(reader, i, arena, value))
            return false;
        if (column->form == FORM_DECIMAL)
            drop_leading_zeros(value);
    }
    return value_is_sound(column->form, column, value);
}

bool reader_next(struct reader *reader, struct arena *arena, const struct value **row,
                 struct error *err)
{
    const struct table *table = reader->table;
    int outcome = mysql_stmt_fetch(reader->statement);
    *row = NULL;
    if (outcome != 0 && outcome != MYSQL_DATA_TRUNCATED)
        return outcome == MYSQL_NO_DATA || statement_failed(reader, err);
    struct value *values = arena_alloc(arena, table->column_count * sizeof *values);
    for (size_t i = 0; i < reader->count; i++) {
        size_t column = reader->slots[i].column;
        if (!take_value(reader, i, arena, &values[column]))
            return value_refuse(&table->columns[column], &values[column], err);
    }
    *row = values;
    return true;
}
