#include "sinks/format/json_schema.h"

#include "common/base/escape.h"

static void add_column(struct buffer *out, const struct column *column)
{
    struct buffer type = {0};
    column_describe_type(column, &type);
    buffer_add_text(out, "{\"name\":");
    add_json_string(out, column->name);
    buffer_add_text(out, ",\"type\":\"");
    add_json_escaped(out, type.data, type.length);
    buffer_add_text(out, "\",\"charset\":");
    if (column->collation.charset)
        add_json_string(out, column->collation.charset);
    else
        buffer_add_text(out, "null");
    buffer_add_text(out, column->nullable ? ",\"nullable\":true}" : ",\"nullable\":false}");
    buffer_free(&type);
}

static void add_columns(struct buffer *out, const struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        buffer_add_char(out, i ? ',' : '[');
        add_column(out, &table->columns[i]);
    }
    buffer_add_text(out, table->column_count ? "]" : "null");
}

void json_add_schema_change(struct buffer *out, const struct change *change)
{
    const struct table *table = change->table;
    buffer_add_text(out, ",\"ddl\":");
    add_json_string(out, change->origin->statement);
    buffer_add_text(out, ",\"oldColumns\":");
    add_columns(out, change->origin->old_table);
    buffer_add_text(out, ",\"newColumns\":");
    add_columns(out, table);
    buffer_add_text(out, ",\"key\":[");
    for (size_t i = 0; i < table->key_count; i++) {
        buffer_add_text(out, i ? "," : "");
        add_json_string(out, table->columns[table->key[i]].name);
    }
    buffer_add_char(out, ']');
}
