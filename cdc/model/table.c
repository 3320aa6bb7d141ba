#include "cdc/model/table.h"

#include "cdc/base/text.h"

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

struct column *table_add_column(struct table *table, const char *name)
{
    table->columns = memory_resize(table->columns, table->column_count + 1, sizeof(struct column));
    table->columns[table->column_count] = (struct column){.name = string_copy(name)};
    return &table->columns[table->column_count++];
}

struct index *table_add_index(struct table *table, const char *name)
{
    table->indexes = memory_resize(table->indexes, table->index_count + 1, sizeof(struct index));
    table->indexes[table->index_count] = (struct index){.name = string_copy(name)};
    return &table->indexes[table->index_count++];
}

void table_drop_indexes(struct table *table)
{
    for (size_t i = 0; i < table->index_count; i++) {
        free(table->indexes[i].name);
        strings_free(&table->indexes[i].columns);
    }
    table->index_count = 0;
}

void column_add_label(struct column *column, const char *text, size_t length)
{
    column->labels = memory_resize(column->labels, column->label_count + 1, sizeof(struct label));
    column->labels[column->label_count++] = (struct label){string_slice(text, length), length};
}

static bool try_as_key(struct table *table, const struct index *index)
{
    if (!index->unique)
        return false;
    table->key = memory_resize(table->key, index->columns.count, sizeof *table->key);
    for (size_t part = 0; part < index->columns.count; part++) {
        size_t i = 0;
        while (i < table->column_count &&
               !text_equal(table->columns[i].name, index->columns.items[part]))
            i++;
        if (i == table->column_count || table->columns[i].nullable)
            return false;
        table->key[part] = i;
    }
    table->key_count = index->columns.count;
    table->key_is_sorted = !index->unsorted;
    return true;
}

static void choose_key(struct table *table)
{
    table->key_count = 0;
    for (size_t i = 0; i < table->index_count; i++)
        if (text_equal(table->indexes[i].name, "PRIMARY") && try_as_key(table, &table->indexes[i]))
            return;
    for (size_t i = 0; i < table->index_count; i++)
        if (try_as_key(table, &table->indexes[i]))
            return;
}

void table_finish(struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        column->type = type_named(column->type_name);
        column->form = column->type ? column->type->form : FORM_BYTES;
        if (column->form == FORM_SIGNED && column->is_unsigned)
            column->form = FORM_UNSIGNED;
    }
    choose_key(table);
}

struct table *table_retain(struct table *table)
{
    table->references++;
    return table;
}

static void column_free(struct column *column)
{
    for (size_t i = 0; i < column->label_count; i++)
        free(column->labels[i].text);
    free(column->labels);
    free(column->name);
    free(column->type_name);
    free(column->charset_name);
    free(column->collation);
}

void table_release(void *released)
{
    struct table *table = released;
    if (!table || --table->references)
        return;
    if (table->attachment)
        table->release_attachment(table->attachment);
    for (size_t i = 0; i < table->column_count; i++)
        column_free(&table->columns[i]);
    table_drop_indexes(table);
    free(table->indexes);
    free(table->columns);
    free(table->key);
    free(table->db);
    free(table->name);
    free(table->id);
    free(table);
}

bool table_check_supported(const struct table *table, struct error *err)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (column->type && (column->form != FORM_TEXT || column->charset))
            continue;
        return error_set(err, ERROR_FATAL,
                         "%s.%s: column %s has the %s %s, which tailrace cannot decode. Leave the "
                         "table out with --exclude",
                         table->db, table->name, column->name,
                         column->type ? "character set" : "type",
                         column->type ? column->charset_name : column->type_name);
    }
    return true;
}
