#include "common/model/table.h"

#include <assert.h>

#include "common/base/text.h"

void add_quoted_name(struct buffer *out, const char *name)
{
    buffer_add_char(out, '`');
    for (; *name; name++) {
        if (*name == '`')
            buffer_add_char(out, '`');
        buffer_add_char(out, *name);
    }
    buffer_add_char(out, '`');
}

char *table_id(const char *db, const char *name)
{
    struct buffer id = {0};
    add_quoted_name(&id, db);
    buffer_add_char(&id, '.');
    add_quoted_name(&id, name);
    return buffer_take(&id);
}

char *table_label(const char *db, const char *name)
{
    struct buffer label = {0};
    buffer_printf(&label, "%s.%s", db, name);
    return buffer_take(&label);
}

void table_list_name(const struct table *table, struct strings *labels)
{
    char *label = table_label(table->db, table->name);
    strings_add(labels, label, strlen(label));
    free(label);
}

void *find_by_name(const struct map *by_id, const char *db, const char *name)
{
    char *id = table_id(db, name);
    void *found = map_get(by_id, id);
    free(id);
    return found;
}

struct table *table_new(const char *db, const char *name)
{
    struct table *table = memory_zeroed(1, sizeof *table);
    table->references = 1;
    table->db = string_copy(db);
    table->name = string_copy(name);
    table->id = table_id(db, name);
    return table;
}

const struct index *table_source_indexes(const struct table *table, size_t *count)
{
    *count = table->source_id ? table->source_index_count : table->index_count;
    return table->source_id ? table->source_indexes : table->indexes;
}

struct index_part *index_add_part(struct index *index, const char *column, uint32_t prefix)
{
    struct index_part *part = APPEND(index->parts, index->part_count);
    *part = (struct index_part){.column = string_copy(column), .prefix = prefix};
    return part;
}

struct index index_copy(const struct index *index)
{
    struct index copy = {
        .name = string_copy(index->name), .kind = index->kind, .is_hash = index->is_hash};
    for (size_t i = 0; i < index->part_count; i++)
        index_add_part(&copy, index->parts[i].column, index->parts[i].prefix)->is_descending =
            index->parts[i].is_descending;
    return copy;
}

void index_free(struct index *index)
{
    for (size_t i = 0; i < index->part_count; i++)
        free(index->parts[i].column);
    free(index->parts);
    free(index->name);
    *index = (struct index){0};
}

bool index_is_primary(const struct index *index)
{
    return index->kind == INDEX_UNIQUE && same_name(index->name, PRIMARY_KEY_NAME);
}

bool index_can_be_key(const struct index *index, const struct table *table)
{
    for (size_t i = 0; index->kind == INDEX_UNIQUE && i < index->part_count; i++) {
        const struct column *column = table_find_column(table, index->parts[i].column);
        if (!column || column->nullable)
            return false;
    }
    return index->kind == INDEX_UNIQUE;
}

bool index_has_prefix(const struct index *index)
{
    for (size_t i = 0; i < index->part_count; i++)
        if (index->parts[i].prefix)
            return true;
    return false;
}

bool index_may_be_hashed(const struct index *index, const struct table *table)
{
    /* The limits on a key in InnoDB and in MyISAM, and the most that a value of fixed size takes.
     */
    enum { INNODB_BYTES = 3072, MYISAM_BYTES = 1000, FIXED_BYTES = 32 };
    uint64_t limit = text_equal(table->engine, "innodb") ? INNODB_BYTES : MYISAM_BYTES;
    uint64_t bytes = 0;
    for (size_t i = 0; i < index->part_count; i++) {
        const struct column *column = table_find_column(table, index->parts[i].column);
        enum storage storage = column && column->type ? column->type->storage : STORAGE_LONG;
        uint64_t length = index->parts[i].prefix;
        if (!length && (storage == STORAGE_CHAR || storage == STORAGE_VARCHAR))
            length = column->length;
        else if (!length && (storage == STORAGE_BLOB || storage == STORAGE_GEOMETRY))
            length = UINT32_MAX;
        bytes +=
            length && column ? length * charset_widest(column->collation.charset) : FIXED_BYTES;
    }
    return index->kind == INDEX_UNIQUE && !index_is_primary(index) &&
           (index->is_hash || bytes > limit);
}

struct column *table_find_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (same_name(table->columns[i].name, name))
            return &table->columns[i];
    return NULL;
}

static const struct column *find_lineage(const struct table *table, const struct column *kin)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (same_name(column_lineage(&table->columns[i]), column_lineage(kin)))
            return &table->columns[i];
    return NULL;
}

/* A definition that was reloaded from the catalog has lost its columns' lineage, so names are the
 * fallback. */
const struct column *table_find_ancestor(const struct table *old, const struct table *table,
                                         const struct column *column)
{
    const struct column *found = find_lineage(old, column);
    if (found || column->filling)
        return found;
    found = table_find_column(old, column->name);
    return found && !find_lineage(table, found) ? found : NULL;
}

/* The server's order puts the primary key first. */
static const struct index *key_index(const struct table *table)
{
    for (size_t i = 0; i < table->index_count; i++)
        if (index_can_be_key(&table->indexes[i], table) || table->key_may_be_null)
            return &table->indexes[i];
    return NULL;
}

static const struct index_part *key_part(const struct table *table, const char *column)
{
    const struct index *index = key_index(table);
    for (size_t i = 0; index && i < index->part_count; i++)
        if (same_name(index->parts[i].column, column))
            return &index->parts[i];
    return NULL;
}

uint32_t table_key_prefix(const struct table *table, const char *column)
{
    const struct index_part *part = key_part(table, column);
    return part ? part->prefix : 0;
}

bool table_key_descends(const struct table *table, const char *column)
{
    const struct index_part *part = key_part(table, column);
    return part && part->is_descending;
}

bool table_key_has(const struct table *table, size_t column)
{
    for (size_t i = 0; i < table->key_count; i++)
        if (table->key[i] == column)
            return true;
    return false;
}

static void choose_key(struct table *table)
{
    const struct index *index = key_index(table);
    table->key_count = 0;
    if (!index)
        return;
    for (size_t part = 0; part < index->part_count; part++) {
        const struct column *column = table_find_column(table, index->parts[part].column);
        if (!column->is_row_end) /* it is the same in every current row */
            *APPEND(table->key, table->key_count) = (size_t)(column - table->columns);
    }
    bool in_memory = text_equal(table->engine, "memory");
    table->key_is_sorted = !index->is_hash && !in_memory && !index_has_prefix(index);
}

void table_finish(struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        column_finish(&table->columns[i]);
    choose_key(table);
}

struct table *table_copy(const struct table *table, const char *db, const char *name)
{
    if (!table)
        return NULL;
    struct table *copy = table_new(db, name);
    for (size_t i = 0; i < table->column_count; i++)
        *APPEND(copy->columns, copy->column_count) = column_copy(&table->columns[i]);
    for (size_t i = 0; i < table->index_count; i++)
        *APPEND(copy->indexes, copy->index_count) = index_copy(&table->indexes[i]);
    copy->partitioning = partitioning_copy(&table->partitioning);
    copy->engine = string_copy(table->engine);
    collation_copy(&copy->collation, &table->collation);
    copy->charset_is_guessed = table->charset_is_guessed;
    foreign_keys_copy(&copy->foreign_keys, &table->foreign_keys);
    copy->is_partitioned = table->is_partitioned;
    copy->is_versioned = table->is_versioned;
    table_finish(copy);
    return copy;
}

struct table *table_retain(struct table *table)
{
    if (table)
        table->references++;
    return table;
}

void *table_attach(struct table *table, const struct attachment_type *type, void *attachment)
{
    assert(!table->attachment || table->attachment_type == type);
    table->attachment_type = type;
    return table->attachment = attachment;
}

void table_release(void *released)
{
    struct table *table = released;
    if (!table || --table->references)
        return;
    if (table->attachment)
        table->attachment_type->release(table->attachment);
    for (size_t i = 0; i < table->column_count; i++)
        column_free(&table->columns[i]);
    for (size_t i = 0; i < table->index_count; i++)
        index_free(&table->indexes[i]);
    for (size_t i = 0; i < table->source_index_count; i++)
        index_free(&table->source_indexes[i]);
    free(table->source_indexes);
    free(table->source_id);
    foreign_keys_free(&table->foreign_keys);
    collation_free(&table->collation);
    partitioning_free(&table->partitioning);
    free(table->engine);
    free(table->topic);
    free(table->indexes);
    free(table->columns);
    free(table->key);
    free(table->db);
    free(table->name);
    free(table->id);
    free(table);
}

bool table_keys_agree(const struct table *a, const struct table *b)
{
    if (a->key_count != b->key_count || a->key_is_sorted != b->key_is_sorted)
        return false;
    for (size_t i = 0; i < a->key_count; i++) {
        const struct column *was = &a->columns[a->key[i]], *is = &b->columns[b->key[i]];
        if (!same_name(was->name, is->name) || was->type != is->type || was->scale != is->scale ||
            was->label_count || !text_equal(was->collation.charset, is->collation.charset) ||
            !text_equal(was->collation.name, is->collation.name))
            return false;
    }
    return true;
}

bool table_is_merge(const struct table *table)
{
    return text_equal(table->engine, "merge") || text_equal(table->engine, "mrg_myisam");
}

bool table_discards_rows(const struct table *table)
{
    return table && text_equal(table->engine, "blackhole");
}

bool table_has_external_rows(const struct table *table)
{
    static const char *const engines[] = {
        "federated",          "connect", "spider", "sphinx", "oqgraph", "cassandra",
        "performance_schema", NULL};
    return table_is_merge(table) || (table->engine && text_index(engines, table->engine) >= 0);
}

bool table_has_garbled_labels(const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].has_garbled_labels)
            return true;
    return false;
}

bool table_check_supported(const struct table *table, struct error *err)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].type)
            return error_set(err, ERROR_FATAL,
                             "%s.%s: column %s has the type %s, which tailrace cannot decode. "
                             "Leave the table out with --exclude",
                             table->db, table->name, table->columns[i].name,
                             table->columns[i].type_name);
    return true;
}
