/* table.c: a table's fields, and the schemas of its keys and values. */
#include <ctype.h>

#include "common/base/java.h"
#include "common/base/regex.h"
#include "common/base/text.h"
#include "sinks/format/debezium/debezium.h"

#define ENVELOPE_REST                                                                              \
    "," STRUCT_OF NEEDED("string", "id") NEEDED("int64", "total_order")                            \
        SCHEMA_FIELD("int64", "false", "data_collection_order")                                    \
            NAMED("true", "event.block") ",\"field\":\"transaction\"}," NEEDED("string", "op")     \
                OPTIONAL("int64", "ts_ms") OPTIONAL("int64", "ts_us")                              \
                    SCHEMA_FIELD("int64", "true", "ts_ns")

void payload_begin(struct buffer *out, bool has_schema, const char *schema)
{
    if (has_schema)
        buffer_printf(out, "{\"schema\":%s,\"payload\":", schema);
}

void payload_end(struct buffer *out, bool has_schema)
{
    if (has_schema)
        buffer_add_char(out, '}');
}

static void plan_column(struct connect_table *planned, const struct debezium_settings *settings,
                        size_t i)
{
    const struct table *table = planned->table;
    const struct column *column = &table->columns[i];
    struct column_rule rule = debezium_column_rule(settings, table, column);
    bool may_be_boolean = debezium_lists_column(&settings->booleans, table, column);
    for (enum field_use use = FIELD_IN_ROW; use <= FIELD_IN_HEADER; use++) {
        struct connect_field *field = &planned->rows[use].fields[i];
        *field = (struct connect_field){.settings = settings,
                                        .column = column,
                                        .mask = rule.mask,
                                        .may_be_boolean = may_be_boolean};
        if (use == FIELD_IN_ROW || table_key_has(table, i))
            field_plan_as_connect(field, use);
        planned->may_not_fit |= field->misfit != NULL;
    }
    planned->is_hidden[i] = rule.is_excluded;
    planned->rows[FIELD_IN_ROW].fields[i].writer.is_hidden = rule.is_excluded;
}

static void plan_rows(struct connect_table *planned, const struct debezium_settings *settings)
{
    size_t count = planned->table->column_count;
    struct json_writer *writers = memory_zeroed(count, sizeof *writers);
    planned->is_hidden = memory_zeroed(count, sizeof(bool));
    for (enum field_use use = FIELD_IN_ROW; use <= FIELD_IN_HEADER; use++)
        planned->rows[use].fields = memory_zeroed(count, sizeof(struct connect_field));
    for (size_t i = 0; i < count; i++)
        plan_column(planned, settings, i);
    for (enum field_use use = FIELD_IN_ROW; use <= FIELD_IN_HEADER; use++) {
        for (size_t i = 0; i < count; i++)
            writers[i] = planned->rows[use].fields[i].writer;
        planned->rows[use].plan = json_plan_new_with(planned->table, writers);
    }
    free(writers);
}

/* The names of a table's schemas, and the fields that its key gains. */
struct naming {
    char *stem;
    struct buffer key_fields;
};

static void add_key_field(struct connect_table *planned, struct naming *naming,
                          const struct topic_rewrite *rewrite, const char *topic)
{
    char *replaced = rewrite->key_regex
                         ? regex_replace(rewrite->key_regex, topic, rewrite->key_replacement)
                         : NULL;
    add_string(&naming->key_fields,
               ",{\"type\":\"string\",\"optional\":false,\"field\":", rewrite->key_field);
    buffer_add_char(&naming->key_fields, '}');
    add_string(&planned->key_addition, ",", rewrite->key_field);
    add_string(&planned->key_addition, ":", replaced ? replaced : topic);
    free(replaced);
}

static struct naming name_schemas(struct connect_table *planned, const struct job *job)
{
    char *topic = topic_of(job->name, planned->table);
    struct naming naming = {.stem = string_copy(topic)};
    const struct topic_rewrites *rewrites = &job->sink.topics.rewrites;
    for (const struct topic_rewrite *rewrite = rewrites->items;
         rewrite && rewrite < rewrites->items + rewrites->count; rewrite++) {
        char *next = topic_rewrite_one(rewrite, topic);
        if (next && rewrite->key_field)
            add_key_field(planned, &naming, rewrite, topic);
        if (next && rewrite->renames_schemas)
            string_replace(&naming.stem, next);
        if (next)
            string_replace(&topic, next);
        free(next);
    }
    for (char *c = naming.stem; job->sink.debezium.avro_names && *c; c++)
        *c = (char)(*c == '-' || (c == naming.stem && !isalpha((uint8_t)*c)) ? '_' : *c);
    free(topic);
    return naming;
}

static void describe_key(struct connect_table *planned, struct naming *naming, bool has_schema)
{
    const struct table *table = planned->table;
    struct buffer schema = {0};
    for (size_t i = 0; i < table->key_count; i++) {
        buffer_add_text(&schema, i ? "," : STRUCT_OF);
        field_add_schema(&planned->rows[FIELD_IN_KEY].fields[table->key[i]], &schema);
    }
    buffer_printf(&schema, "%s],\"optional\":false,\"name\":\"%s.Key\"}",
                  buffer_text(&naming->key_fields), naming->stem);
    payload_begin(&planned->key_start, has_schema, buffer_text(&schema));
    java_respell_json(&planned->key_start, 0);
    add_buffer(&planned->key_end, &planned->key_addition);
    buffer_add_char(&planned->key_end, '}');
    payload_end(&planned->key_end, has_schema);
    buffer_free(&schema);
}

/* Appends the start of a row's schema, and leaves its list of fields unclosed. */
static void add_fields(const struct connect_table *planned, struct buffer *out)
{
    buffer_add_text(out, STRUCT_OF);
    for (size_t i = 0, start = out->length; i < planned->table->column_count; i++) {
        if (planned->is_hidden[i])
            continue;
        buffer_add_text(out, out->length > start ? "," : "");
        field_add_schema(&planned->rows[FIELD_IN_ROW].fields[i], out);
    }
}

static void add_envelope(const struct connect_table *planned, const char *stem, struct buffer *out)
{
    buffer_add_text(out, STRUCT_OF);
    for (int image = 0; image < 2; image++) {
        add_fields(planned, out);
        buffer_printf(out, "],\"optional\":true,\"name\":\"%s.Value\",\"field\":\"%s\"},", stem,
                      image ? "after" : "before");
    }
    source_add_schema(out);
    buffer_printf(out, ENVELOPE_REST "],\"optional\":false,\"name\":\"%s.Envelope\",\"version\":2}",
                  stem);
}

static void add_unwrapped(const struct connect_table *planned, const char *stem,
                          const struct debezium_settings *settings, struct buffer *out)
{
    add_fields(planned, out);
    if (settings->unwrap == UNWRAP_REWRITE)
        buffer_add_text(out, "," SCHEMA_FIELD("string", "true", "__deleted"));
    for (size_t i = 0; i < settings->fields.count; i++) {
        buffer_add_char(out, ',');
        fact_add_schema(settings->fields.items[i].fact, settings->fields.items[i].name, true, out);
    }
    buffer_printf(out, "],\"optional\":false,\"name\":\"%s.Value\"}", stem);
}

static void connect_table_free(void *freed)
{
    struct connect_table *planned = freed;
    for (enum field_use use = FIELD_IN_ROW; use <= FIELD_IN_HEADER; use++) {
        for (size_t i = 0; i < planned->table->column_count; i++)
            field_free(&planned->rows[use].fields[i]);
        free(planned->rows[use].fields);
        json_plan_free(planned->rows[use].plan);
    }
    buffer_free(&planned->key_start);
    buffer_free(&planned->key_end);
    buffer_free(&planned->value_start);
    buffer_free(&planned->key_addition);
    free(planned->is_hidden);
    free(planned->label);
    free(planned);
}

static const struct attachment_type connect_table_attachment = {connect_table_free};

const struct connect_table *connect_table_for(struct debezium *debezium, struct table *table)
{
    const struct connect_table *known = table_attachment(table, &connect_table_attachment);
    if (known)
        return known;
    const struct debezium_settings *settings = debezium->settings;
    struct connect_table *planned = memory_zeroed(1, sizeof *planned);
    struct buffer schema = {0};
    planned->table = table;
    planned->label = table_label(table->db, table->name);
    plan_rows(planned, settings);
    struct naming naming = name_schemas(planned, debezium->encoder.job);
    describe_key(planned, &naming, settings->key_schemas);
    if (settings->unwrap)
        add_unwrapped(planned, naming.stem, settings, &schema);
    else
        add_envelope(planned, naming.stem, &schema);
    payload_begin(&planned->value_start, settings->value_schemas, buffer_text(&schema));
    buffer_free(&schema);
    buffer_free(&naming.key_fields);
    free(naming.stem);
    return table_attach(table, &connect_table_attachment, planned);
}
