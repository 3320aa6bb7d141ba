#include "sinks/database/digest.h"

#include "common/base/text.h"
#include "sinks/database/adapt.h"
#include "sinks/database/binding.h"
#include "sinks/database/canonical.h"
#include "sinks/database/scope.h"
#include "sinks/database/spelling.h"

struct database_reader {
    struct table_reader reader;
    struct target_database target_db;
};

struct database_digester {
    struct digester digester;
    struct target_database *target_db;
    const struct target *target;
    const struct target_column **target_columns; /* that are compared, the key's first */
    size_t count, key_count;
    struct table *common; /* the added columns that are the same for every source */
    struct table **sources;
    size_t source_count;
    /* For each target column that some source lacks, the number of the scan's cell that is NULL in
     * the rows of those sources; otherwise 0. */
    size_t *presence_cells;

    struct table *table; /* of the last row */
    struct pairing
        *pairings; /* for each target column; without a column if the table has none for it */
    struct spellings *spellings; /* for each target column */
    struct buffer adapted, canonical;
    struct digest digest;
    digest_taker *take;
    void *context;
};

static void add_target_column(struct database_digester *digester, const char *name)
{
    const struct target_column *target_column = target_find_column(digester->target, name);
    for (size_t i = 0; i < digester->count; i++)
        if (digester->target_columns[i] == target_column)
            return;
    if (target_column)
        *APPEND(digester->target_columns, digester->count) = target_column;
}

/* Another job may write the same table, with another value there. */
static struct table *find_common(struct table *const *tables, size_t count)
{
    struct table *common = table_new("", "");
    for (const struct column *column = tables[0]->columns;
         column < tables[0]->columns + tables[0]->column_count; column++) {
        bool is_common = column->constant != NULL;
        for (size_t i = 1; is_common && i < count; i++) {
            const struct column *other = table_find_column(tables[i], column->name);
            is_common = other && text_equal(other->constant, column->constant);
        }
        if (!is_common)
            continue;
        struct column *copy = APPEND(common->columns, common->column_count);
        *copy = column_copy(column);
        copy->charset = column->charset;
    }
    return common;
}

static void digester_close(struct digester *base)
{
    struct database_digester *digester = (struct database_digester *)base;
    table_release(digester->common);
    table_release(digester->table);
    for (size_t i = 0; i < digester->count; i++)
        spellings_free(&digester->spellings[i]);
    for (size_t i = 0; i < digester->source_count; i++)
        table_release(digester->sources[i]);
    free(digester->sources);
    free(digester->presence_cells);
    free(digester->spellings);
    free(digester->target_columns);
    free(digester->pairings);
    buffer_free(&digester->adapted);
    buffer_free(&digester->canonical);
    buffer_free(&digester->digest.key);
    free(digester);
}

/* Takes the value from the digester's `canonical`. */
static void add_value(struct database_digester *digester, size_t i, bool is_null)
{
    struct digest *digest = &digester->digest;
    const struct target_column *target_column = digester->target_columns[i];
    if (!i)
        digest_begin(digest);
    const struct target_database *target_db = digester->target_db;
    if (adapt_equates_null(target_db->job, target_column) &&
        text_equal(buffer_text(&digester->canonical), target_db->driver->earliest_date)) {
        buffer_clear(&digester->canonical);
        is_null = true;
    }
    /* An absent value is a NULL with text, and so equals no value of the target's. */
    bool has_text = !is_null || digester->canonical.length;
    digest_add_value(digest, has_text ? buffer_text(&digester->canonical) : NULL,
                     digester->canonical.length);
    digest->hash += is_null && has_text;
    if (digest_shows(i, digester->key_count))
        digest_show_value(digest, digester->key_count, target_column->name,
                          is_null ? NULL : &digester->canonical,
                          target_column->kind <= TARGET_COLUMN_DOUBLE);
    buffer_clear(&digester->canonical);
    if (i + 1 == digester->count)
        digest_end(digest, digester->key_count);
}

static void pair(struct database_digester *digester, struct table *table)
{
    table_release(digester->table);
    digester->table = table_retain(table);
    for (size_t i = 0; i < digester->count; i++) {
        const struct column *column = table_find_paired(table, digester->target_columns[i]->name);
        digester->pairings[i] =
            column ? pairing_of(digester->target_db->driver, column, digester->target_columns[i])
                   : (struct pairing){0};
        digester->pairings[i].number = column ? (size_t)(column - table->columns) : 0;
        digester->pairings[i].is_key = i < digester->key_count;
    }
}

/* Has the target print those values that only it can, and forgets those of earlier changes. */
static bool digester_prepare(struct digester *base, const struct change *changes, size_t count,
                             struct error *err)
{
    struct database_digester *digester = (struct database_digester *)base;
    if (count && changes->table != digester->table)
        pair(digester, changes->table);
    for (size_t i = 0; count && i < digester->count; i++) {
        const struct pairing *pairing = &digester->pairings[i];
        struct spellings *spellings = &digester->spellings[i];
        spellings_free(spellings);
        if (!canonical_needs_server(pairing))
            continue;
        for (const struct change *change = changes; change < changes + count; change++) {
            if (change->before)
                spellings_want(spellings, pairing->column, &change->before[pairing->number]);
            if (change->after)
                spellings_want(spellings, pairing->column, &change->after[pairing->number]);
        }
        struct target_connection *conn = target_db_control(digester->target_db, err);
        if (!conn || !spellings_fetch(spellings, conn, pairing->target_column, err))
            return false;
    }
    return true;
}

/* Puts a present value in the digester's `canonical`. False if it is written as NULL. */
static bool spell(struct database_digester *digester, size_t i, const struct value *value)
{
    const struct pairing *pairing = &digester->pairings[i];
    buffer_clear(&digester->adapted);
    enum adaptation adaptation =
        adapt_value(digester->target_db->job, pairing, value, &digester->adapted);
    const char *printed = spellings_find(&digester->spellings[i], pairing->column, value);
    if (adaptation == ADAPTED_TO_NULL)
        return false;
    if (adaptation == ADAPTED_TO_TEXT)
        canonical_of_text(&digester->canonical, pairing->target_column, &digester->adapted);
    else if (printed)
        canonical_of_cell(&digester->canonical, pairing->target_column,
                          &(struct cell){printed, strlen(printed)});
    else
        canonical_of_value(&digester->canonical, pairing, value);
    return true;
}

static const struct digest *digester_row(struct digester *base, struct table *table,
                                         const struct value *row)
{
    struct database_digester *digester = (struct database_digester *)base;
    if (table != digester->table)
        pair(digester, table);
    for (size_t i = 0; i < digester->count; i++) {
        const struct pairing *pairing = &digester->pairings[i];
        const struct value *value = &row[pairing->number];
        bool is_null =
            !pairing->column || value->state != VALUE_PRESENT || !spell(digester, i, value);
        /* No target has the value that makes a row dirty, not even as NULL. */
        if (pairing->column && value->state == VALUE_ABSENT)
            buffer_add_char(&digester->canonical, '?');
        add_value(digester, i, is_null);
    }
    return &digester->digest;
}

static void take_cells(void *context, const struct cell *cells)
{
    struct database_digester *digester = context;
    for (size_t i = 0; i < digester->count; i++) {
        size_t presence = digester->presence_cells[i];
        bool has_value = cells[i].text && (!presence || cells[presence].text);
        if (has_value)
            canonical_of_cell(&digester->canonical, digester->target_columns[i], &cells[i]);
        add_value(digester, i, !has_value);
    }
    digester->take(digester->context, &digester->digest);
}

static bool is_in_all_sources(const struct database_digester *digester, const char *name)
{
    for (size_t i = 0; i < digester->source_count; i++)
        if (!table_find_paired(digester->sources[i], name))
            return false;
    return true;
}

/* A merged table's rows keep the values of a column that it has dropped or renamed, while another
 * table still has that column. Those values are no difference. */
static bool select_presence(struct database_digester *digester, struct buffer *sql,
                            struct error *err)
{
    bool ok = true;
    for (size_t i = 0, cell = digester->count; ok && i < digester->count; i++) {
        const char *name = digester->target_columns[i]->name;
        if (is_in_all_sources(digester, name))
            continue;
        digester->presence_cells[i] = cell++;
        buffer_add_text(sql, ", CASE WHEN FALSE");
        for (size_t n = 0; ok && n < digester->source_count; n++) {
            if (!table_find_paired(digester->sources[n], name))
                continue;
            cJSON *scope = scope_to_json(digester->sources[n]);
            buffer_add_text(sql, " OR ");
            ok = scope_render(digester->target_db, digester->target, scope, sql, err);
            cJSON_Delete(scope);
        }
        buffer_add_text(sql, " THEN 1 END");
    }
    return ok;
}

static bool digester_scan(struct digester *base, digest_taker *take, void *context,
                          struct error *err)
{
    struct database_digester *digester = (struct database_digester *)base;
    struct target_database *target_db = digester->target_db;
    const struct target *target = digester->target;
    struct renderer renderer = renderer_of(target_db->job);
    struct buffer sql = {0};
    for (size_t i = 0; i < digester->count; i++) {
        buffer_add_text(&sql, i ? ", " : "SELECT ");
        target_db->driver->add_selection(&sql, digester->target_columns[i]);
    }
    bool ok = select_presence(digester, &sql, err);
    buffer_printf(&sql, " FROM %s", target->id);
    digester->take = take;
    digester->context = context;
    struct target_connection *conn = ok ? target_db_long_running(target_db, err) : NULL;
    ok = conn && render_scope(&renderer, target, digester->common, &sql, err) &&
         (target_send(conn, buffer_text(&sql), &(struct row_handler){take_cells, digester}, err) ||
          target_db->driver->advise(conn, target->db, target->name, err));
    renderer_free(&renderer);
    buffer_free(&sql);
    return ok;
}

static bool digester_has_column(struct digester *base, const char *name)
{
    return target_find_column(((struct database_digester *)base)->target, name) != NULL;
}

static struct digester *open_table(struct table_reader *reader, struct table *const *tables,
                                   size_t count, struct error *err)
{
    static const struct digester_ops ops = {digester_has_column, digester_prepare, digester_row,
                                            digester_scan, digester_close};
    struct target_database *target_db = &((struct database_reader *)reader)->target_db;
    const struct target *target = target_db_target(target_db, tables[0], err);
    if (!target)
        return NULL;
    struct database_digester *digester = memory_zeroed(1, sizeof *digester);
    *digester = (struct database_digester){{&ops, target->id, target->label, target->is.exists},
                                           target_db,
                                           target,
                                           .common = find_common(tables, count)};
    for (size_t i = 0; i < tables[0]->key_count; i++)
        add_target_column(digester, tables[0]->columns[tables[0]->key[i]].name);
    digester->key_count = digester->count == tables[0]->key_count ? digester->count : 0;
    for (size_t i = 0; i < count; i++) {
        *APPEND(digester->sources, digester->source_count) = table_retain(tables[i]);
        for (size_t column = 0; column < tables[i]->column_count; column++)
            add_target_column(digester, tables[i]->columns[column].name);
    }
    digester->presence_cells = memory_zeroed(digester->count, sizeof *digester->presence_cells);
    digester->pairings = memory_zeroed(digester->count, sizeof *digester->pairings);
    digester->spellings = memory_zeroed(digester->count, sizeof *digester->spellings);
    return &digester->digester;
}

static bool read_state(struct table_reader *reader, struct map *records, struct error *err)
{
    struct target_database *target_db = &((struct database_reader *)reader)->target_db;
    struct target_connection *conn = target_db_control(target_db, err);
    struct ownership ownership = ownership_new(0);
    return conn && store_read(&target_db->store, conn, &ownership, records, &target_db->notes, err);
}

static void close_reader(struct table_reader *reader)
{
    target_db_free(&((struct database_reader *)reader)->target_db);
    free(reader);
}

struct table_reader *database_reader_new(const struct job *job, struct cancel *cancel)
{
    static const struct table_reader_ops ops = {read_state, open_table, close_reader};
    struct database_reader *reader = memory_zeroed(1, sizeof *reader);
    reader->reader.ops = &ops;
    target_db_init(&reader->target_db, job, cancel);
    return &reader->reader;
}
