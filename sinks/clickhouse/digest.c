/* digest.c: reads a ClickHouse target for `verify`. A source's value is written as the job would
 * write it, and so is compared with the target's as bytes. */
#include "common/base/text.h"
#include "common/model/plain.h"
#include "common/model/records.h"
#include "sinks/clickhouse/binding.h"
#include "sinks/clickhouse/clickhouse.h"
#include "sinks/clickhouse/sql.h"
#include "sinks/clickhouse/wire.h"
#include "sinks/tables/added_columns.h"

struct ch_reader {
    struct table_reader reader;
    const struct job *job;
    struct cancel *cancel;
    struct ch_client client;
    struct ch_catalog catalog;
    struct map zones;
};

struct compared {
    const struct ch_column *column;
    struct ch_pairing
        pairing;     /* with the last row's definition; without a column if that lacks it */
    size_t presence; /* the cell that says whether a row's source has the column; 0 if all do */
};

struct ch_digester {
    struct digester digester;
    struct ch_reader *reader;
    const struct ch_target *target;
    struct table **sources, *table; /* the second is of the last row */
    size_t source_count;
    struct compared *columns; /* the key's first */
    size_t count, key_count;
    struct buffer cell, text;
    struct digest digest;
    digest_taker *take;
    void *context;
};

static void compare_column(struct ch_digester *digester, const struct column *column)
{
    const struct ch_column *own = ch_target_column(digester->target, column->name);
    for (size_t i = 0; i < digester->count; i++)
        if (digester->columns[i].column == own)
            return;
    if (own && own->type.kind != CH_OTHER)
        APPEND(digester->columns, digester->count)->column = own;
}

/* Adds a cell, or with `is_misfit` the digester's text, which no value of the target equals. */
static void add_cell(struct ch_digester *digester, size_t i, const struct ch_cell *cell,
                     bool is_misfit)
{
    struct digest *digest = &digester->digest;
    const struct ch_column *column = digester->columns[i].column;
    if (!i)
        digest_begin(digest);
    digest_add_value(digest, cell->bytes, cell->length);
    digest->hash += is_misfit;
    if (digest_shows(i, digester->key_count)) {
        if (!is_misfit)
            buffer_clear(&digester->text);
        if (!is_misfit && cell->bytes)
            ch_cell_print(&column->type, cell, &digester->text);
        digest_show_value(digest, digester->key_count, column->name,
                          cell->bytes ? &digester->text : NULL, column->type.kind <= CH_FLOAT);
    }
    if (i + 1 == digester->count)
        digest_end(digest, digester->key_count);
}

static void add_value(struct ch_digester *digester, size_t i, const struct value *value)
{
    const struct ch_pairing *pairing = &digester->columns[i].pairing;
    struct buffer *bytes = &digester->cell, *text = &digester->text;
    bool is_null;
    buffer_clear(bytes);
    if (value->state <= VALUE_NULL && ch_can_convert(pairing->column, pairing->type) &&
        ch_cell_add(pairing, value, bytes, &is_null, text, &(struct error){0})) {
        const char *start = bytes->data, *end = start + bytes->length;
        if (!pairing->type->width)
            wire_take_varint(&start, end, &(uint64_t){0});
        return add_cell(digester, i,
                        &(struct ch_cell){is_null ? NULL : start, (size_t)(end - start)}, false);
    }
    buffer_clear(text);
    if (value->state == VALUE_PRESENT)
        plain_add(text, pairing->column, value);
    add_cell(digester, i, &(struct ch_cell){buffer_text(text), text->length}, true);
}

static bool prepare_rows(struct digester *base, const struct change *changes, size_t count,
                         struct error *err)
{
    struct ch_digester *digester = (struct ch_digester *)base;
    if (!count || changes->table == digester->table)
        return true;
    table_release(digester->table);
    digester->table = table_retain(changes->table);
    for (size_t i = 0; i < digester->count; i++) {
        struct compared *compared = &digester->columns[i];
        const struct column *column = table_find_column(digester->table, compared->column->name);
        compared->pairing.column = NULL;
        if (column && !ch_pair(&digester->reader->client, &digester->reader->zones, column,
                               &compared->column->type, &compared->pairing, err))
            return false;
    }
    return true;
}

static const struct digest *digest_row(struct digester *base, struct table *table,
                                       const struct value *row)
{
    struct ch_digester *digester = (struct ch_digester *)base;
    for (size_t i = 0; i < digester->count; i++) {
        const struct column *column = digester->columns[i].pairing.column;
        if (column)
            add_value(digester, i, &row[column - table->columns]);
        else
            add_cell(digester, i, &(struct ch_cell){0}, false);
    }
    return &digester->digest;
}

static bool take_cells(void *context, const struct ch_cell *cells, struct error *err)
{
    (void)err;
    struct ch_digester *digester = context;
    for (size_t i = 0; i < digester->count; i++) {
        size_t presence = digester->columns[i].presence;
        add_cell(digester, i,
                 !presence || *cells[presence].bytes ? &cells[i] : &(struct ch_cell){0}, false);
    }
    digester->take(digester->context, &digester->digest);
    return true;
}

/* Appends a condition for the rows of the sources that have the column. False if all of them do. */
static bool add_presence(const struct ch_digester *digester, const char *name, struct buffer *sql)
{
    size_t start = sql->length, count = 0;
    buffer_add_text(sql, ", toUInt8(ifNull(0");
    for (size_t i = 0; i < digester->source_count; i++) {
        if (!table_find_column(digester->sources[i], name))
            continue;
        cJSON *scope = scope_to_json(digester->sources[i]);
        buffer_add_text(sql, " OR ");
        ch_add_scope(sql, digester->target, scope);
        cJSON_Delete(scope);
        count++;
    }
    buffer_add_text(sql, ", 0))");
    sql->length = count == digester->source_count ? start : sql->length;
    return count != digester->source_count;
}

/* Another job may write the same table, with another value in an added column that all sources
 * share.
 */
static void add_common_scope(const struct ch_digester *digester, struct buffer *sql)
{
    cJSON *common = scope_to_json(digester->sources[0]);
    for (cJSON *added = common->child, *next; added; added = next) {
        next = added->next;
        bool is_common = true;
        for (size_t i = 1; is_common && i < digester->source_count; i++) {
            const struct column *other = table_find_column(digester->sources[i], added->string);
            is_common = other && text_equal(other->constant, added->valuestring);
        }
        if (!is_common)
            cJSON_Delete(cJSON_DetachItemViaPointer(common, added));
    }
    ch_add_scope(sql, digester->target, common);
    cJSON_Delete(common);
}

static bool scan(struct digester *base, digest_taker *take, void *context, struct error *err)
{
    struct ch_digester *digester = (struct ch_digester *)base;
    const struct ch_target *target = digester->target;
    struct ch_type *types = memory_zeroed(2 * digester->count, sizeof *types);
    struct ch_rows rows = {digester->count, types, take_cells, digester, .is_long = true};
    struct buffer sql = {0};
    for (size_t i = 0; i < digester->count; i++) {
        ch_add_sql(&sql, i ? ", %N" : "SELECT %N", digester->columns[i].column->name);
        types[i] = digester->columns[i].column->type;
    }
    for (size_t i = 0; i < digester->count; i++)
        if (add_presence(digester, digester->columns[i].column->name, &sql))
            types[digester->columns[i].presence = rows.width++] =
                (struct ch_type){CH_INTEGER, .width = 1};
    ch_add_sql(&sql, " FROM %s%s WHERE ", target->id,
               strstr(target->engine, "ReplacingMergeTree") ? " FINAL" : "");
    add_common_scope(digester, &sql);
    digester->take = take;
    digester->context = context;
    bool ok = ch_select(&digester->reader->client, &rows, err, "%s", buffer_text(&sql));
    buffer_free(&sql);
    free(types);
    return ok || error_wrap(err, "reading %s", target->label);
}

static bool has_column(struct digester *base, const char *name)
{
    const struct ch_column *own = ch_target_column(((struct ch_digester *)base)->target, name);
    return own && (own->type.kind != CH_OTHER || own->is_computed);
}

static void close_table(struct digester *base)
{
    struct ch_digester *digester = (struct ch_digester *)base;
    for (size_t i = 0; i < digester->source_count; i++)
        table_release(digester->sources[i]);
    table_release(digester->table);
    free(digester->sources);
    free(digester->columns);
    buffer_free(&digester->cell);
    buffer_free(&digester->text);
    buffer_free(&digester->digest.key);
    free(digester);
}

static struct digester *open_table(struct table_reader *base, struct table *const *tables,
                                   size_t count, struct error *err)
{
    static const struct digester_ops ops = {has_column, prepare_rows, digest_row, scan,
                                            close_table};
    struct ch_reader *reader = (struct ch_reader *)base;
    const struct table *first = tables[0];
    const struct ch_target *target = ch_catalog_get(&reader->catalog, first->db, first->name, err);
    if (!target)
        return NULL;
    struct ch_digester *digester = memory_zeroed(1, sizeof *digester);
    *digester = (struct ch_digester){
        {&ops, target->id, target->label, target->exists}, reader, .target = target};
    for (size_t i = 0; i < first->key_count; i++)
        compare_column(digester, &first->columns[first->key[i]]);
    digester->key_count = digester->count == first->key_count ? digester->count : 0;
    for (size_t i = 0; i < count; i++) {
        *APPEND(digester->sources, digester->source_count) = table_retain(tables[i]);
        for (size_t column = 0; column < tables[i]->column_count; column++)
            compare_column(digester, &tables[i]->columns[column]);
    }
    return &digester->digester;
}

static bool read_state(struct table_reader *base, struct map *records, struct error *err)
{
    struct ch_reader *reader = (struct ch_reader *)base;
    struct ownership ownership = ownership_new(0);
    struct ch_store store;
    ch_store_init(&store, reader->job);
    bool ok = ch_client_open(&reader->client, reader->job, reader->cancel, err) &&
              ch_store_read(&store, &reader->client, &ownership, records, err);
    ch_store_free(&store);
    /* The tables may still lack the rows of the last commit, but have those of the one before. */
    const char *applied = ok ? map_get(records, CH_APPLIED_NOTE) : NULL;
    if (applied)
        free(map_put(records, RECORD_POSITION, string_copy(applied)));
    return ok;
}

static void close_reader(struct table_reader *base)
{
    struct ch_reader *reader = (struct ch_reader *)base;
    ch_catalog_free(&reader->catalog);
    ch_client_free(&reader->client);
    map_free(&reader->zones, ch_zone_free);
    free(reader);
}

struct table_reader *ch_reader_new(const struct job *job, struct cancel *cancel)
{
    static const struct table_reader_ops ops = {read_state, open_table, close_reader};
    struct ch_reader *reader = memory_zeroed(1, sizeof *reader);
    *reader = (struct ch_reader){{&ops}, job, cancel, .catalog.client = &reader->client};
    return &reader->reader;
}
