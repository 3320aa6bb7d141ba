/* maxwell.c: the format maxwell. */

#include "common/base/crypto.h"
#include "common/base/escape.h"
#include "common/base/java.h"
#include "common/base/text.h"
#include "common/model/plain.h"
#include "sinks/format/dialect.h"
#include "sinks/format/wkt.h"

struct maxwell_encoder {
    struct encoder encoder;
    uint64_t transaction, rows; /* the open transaction's offset, and its rows sent so far */
    struct buffer text;
};

static char *put_number(char *end, const struct json_writer *writer, const struct value *value)
{
    enum value_form form = writer->column->form;
    if (form == FORM_DECIMAL)
        return mempcpy(end, value->bytes, value->length);
    return put_java_real(end, form == FORM_FLOAT ? shortest_float(value->single)
                                                 : shortest_double(value->real));
}

static void add_label(struct buffer *out, const struct label *label)
{
    buffer_add_char(out, '"');
    add_json_escaped(out, label->text, label->length);
    buffer_add_char(out, '"');
}

static void add_labels(struct buffer *out, const struct json_writer *writer,
                       const struct value *value, struct json_options *options)
{
    (void)options;
    const struct column *column = writer->column;
    if (column->form == FORM_ENUM)
        return value->natural ? add_label(out, &column->labels[value->natural - 1])
                              : buffer_add_text(out, "\"\""); /* what SELECT gives */
    buffer_add_char(out, '[');
    for (uint64_t members = value->natural; members; members &= members - 1) {
        buffer_add_text(out, members == value->natural ? "" : ",");
        add_label(out, &column->labels[__builtin_ctzll(members)]);
    }
    buffer_add_char(out, ']');
}

static void add_document(struct buffer *out, const struct json_writer *writer,
                         const struct value *value, struct json_options *options)
{
    (void)writer, (void)options;
    if (!value->length)
        buffer_add_text(out, "null");
    else if (!add_json_escaping_controls(out, value->bytes, value->length))
        buffer_add(out, value->bytes, value->length);
}

/* Writes well-known text, or base64 if the bytes are no valid geometry. */
static void add_geometry(struct buffer *out, const struct json_writer *writer,
                         const struct value *value, struct json_options *options)
{
    (void)writer, (void)options;
    buffer_add_char(out, '"');
    if (!wkt_add(out, value))
        add_base64(out, value->bytes, value->length);
    buffer_add_char(out, '"');
}

static void choose_writer(const struct column *column, struct json_writer *writer)
{
    if (column->form >= FORM_DECIMAL && column->form <= FORM_DOUBLE)
        writer->put = put_number;
    else if (column->form == FORM_DATETIME || column->form == FORM_TIMESTAMP)
        writer->put = dialect_put_moment;
    else if (column->label_count)
        writer->add = add_labels;
    else if (column->form == FORM_JSON)
        writer->add = add_document;
    else if (column->form == FORM_GEOMETRY)
        writer->add = add_geometry;
}

static const struct dialect_plan *plan_for(const struct encoder *encoder, struct table *table)
{
    const struct dialect_plan *known = table_attachment(table, &dialect_plan_attachment);
    if (known)
        return known;
    struct dialect_plan *plan = dialect_plan_make(encoder, table, choose_writer);
    add_string(&plan->before, "{\"database\":", table->db);
    add_string(&plan->before, ",\"table\":", table->name);
    return plan;
}

/* Appends the message's key, and leaves its values in maxwell->text for choosing a partition. */
static void add_key(struct maxwell_encoder *maxwell, const struct change *change,
                    struct buffer *out)
{
    const struct table *table = change->table;
    const struct dialect_plan *plan = plan_for(&maxwell->encoder, change->table);
    add_buffer(out, &plan->before);
    maxwell->text.length = 0;
    for (size_t part = 0; change_is_row(change) && part < table->key_count; part++) {
        size_t i = table->key[part], start = out->length;
        const struct value *value = change_key_value(change, i);
        buffer_add_text(out, ",\"pk.");
        add_json_escaped(out, table->columns[i].name, strlen(table->columns[i].name));
        utf8_lower(buffer_text(out) + start);
        buffer_add_text(out, "\":");
        json_add_value(out, plan->row, i, value, &maxwell->encoder.options);
        if (value->state == VALUE_PRESENT)
            plain_add(&maxwell->text, &table->columns[i], value);
    }
    if (!change_is_row(change) || !table->key_count)
        add_string(out, ",\"_uuid\":", random_uuid().text);
    buffer_add_char(out, '}');
    java_respell_json(out, 0);
}

static bool finish(struct maxwell_encoder *maxwell, const struct change *change,
                   struct record_writer *records, struct error *err)
{
    struct address address = {change->table, SPREAD_BY_HASH, 0};
    int by = maxwell->encoder.job->sink.partition_by;
    buffer_add_char(records->value, '}');
    if (!record_writer_takes_messages(records))
        return record_writer_end(records, address, err);
    add_key(maxwell, change, records->key);
    const char *name = by == PARTITION_TABLE ? change->table->name : change->table->db;
    if (by == PARTITION_KEY && !change_is_row(change))
        address.spread = SPREAD_EVERYWHERE;
    else if (by == PARTITION_KEY)
        address.hash = java_hash(maxwell->text.data, maxwell->text.length);
    else if (by != PARTITION_FIRST)
        address.hash = java_hash(name, strlen(name));
    return record_writer_end(records, address, err);
}

static void begin(struct encoder *encoder, const struct change *change, const char *type,
                  struct record_writer *records)
{
    record_writer_begin(records);
    add_buffer(records->value, &plan_for(encoder, change->table)->before);
    buffer_add_text(records->value, ",\"type\":\"");
    buffer_add_text(records->value, type);
    add_number(records->value, "\",\"ts\":",
               change->op == OP_SCHEMA ? (uint64_t)change->origin->time_ms
                                       : origin_logged_s(change->origin));
}

static void add_place(struct maxwell_encoder *maxwell, const struct change *change,
                      struct buffer *out)
{
    const struct origin *origin = change->origin;
    maxwell->rows = origin->transaction == maxwell->transaction ? maxwell->rows : 0;
    maxwell->transaction = change->marks & MARK_ENDS_TRANSACTION ? 0 : origin->transaction;
    if (origin->xid)
        add_number(out, ",\"xid\":", origin->xid);
    if (change->marks & MARK_ENDS_TRANSACTION)
        buffer_add_text(out, ",\"commit\":true");
    else
        add_number(out, ",\"xoffset\":", maxwell->rows++);
}

static bool emit_row(struct encoder *encoder, const struct change *change,
                     struct record_writer *records, struct error *err)
{
    struct maxwell_encoder *maxwell = (struct maxwell_encoder *)encoder;
    const struct json_plan *plan = plan_for(encoder, change->table)->row;
    bool is_bootstrap = change->op == OP_READ && encoder->job->sink.bootstraps;
    begin(encoder, change,
          is_bootstrap              ? "bootstrap-insert"
          : change->op == OP_UPDATE ? "update"
          : change->after           ? "insert"
                                    : "delete",
          records);
    if (change->op != OP_READ)
        add_place(maxwell, change, records->value);
    buffer_add_text(records->value, ",\"data\":");
    json_add_row(records->value, plan, encoder_complete(encoder, change), &encoder->options);
    const struct value *old = change->op == OP_UPDATE ? encoder_find_old(encoder, change) : NULL;
    if (old) {
        buffer_add_text(records->value, ",\"old\":");
        json_add_row(records->value, plan, old, &encoder->options);
    }
    return finish(maxwell, change, records, err);
}

static bool emit_bare(struct encoder *encoder, const struct change *change, const char *type,
                      struct record_writer *records, struct error *err)
{
    struct change bare = {.table = change->table, .origin = change->origin, .op = OP_TRUNCATE};
    begin(encoder, &bare, type, records);
    buffer_add_text(records->value, ",\"data\":{}");
    return finish((struct maxwell_encoder *)encoder, &bare, records, err);
}

static void add_column(struct buffer *out, const struct column *column)
{
    add_string(out, "{\"type\":", column->type_name);
    add_string(out, ",\"name\":", column->name);
    if (column->type && column->type->form == FORM_SIGNED)
        buffer_add_text(out, column->is_unsigned ? ",\"signed\":false" : ",\"signed\":true");
    if (column->form == FORM_TEXT || column->form == FORM_BYTES)
        add_string(
            out, ",\"charset\":", column->collation.charset ? column->collation.charset : "binary");
    if (column->form >= FORM_TIME && column->form <= FORM_TIMESTAMP)
        add_number(out, ",\"column-length\":", column->scale);
    for (size_t i = 0; i < column->label_count; i++) {
        buffer_add_text(out, i ? "," : ",\"enum-values\":[");
        add_label(out, &column->labels[i]);
    }
    buffer_add_text(out, column->label_count ? "]}" : "}");
}

static void add_definition(struct buffer *out, const char *member, const struct table *table)
{
    if (!table->column_count)
        return;
    buffer_add_text(out, member);
    add_string(out, "{\"database\":", table->db);
    add_string(out, ",\"charset\":", table->collation.charset);
    add_string(out, ",\"table\":", table->name);
    for (size_t i = 0; i < table->column_count; i++) {
        buffer_add_text(out, i ? "," : ",\"columns\":[");
        add_column(out, &table->columns[i]);
    }
    buffer_add_text(out, "],\"primary-key\":");
    add_key_names(out, table);
    buffer_add_char(out, '}');
}

static bool emit_schema(struct encoder *encoder, const struct change *change,
                        struct record_writer *records, struct error *err)
{
    enum ddl_kind kind = change_ddl_kind(change);
    begin(encoder, change,
          kind == DDL_CREATES ? "table-create"
          : kind == DDL_DROPS ? "table-drop"
                              : "table-alter",
          records);
    if (kind != DDL_DROPS)
        add_definition(records->value, ",\"old\":", change->origin->old_table);
    add_definition(records->value, ",\"def\":", change->table);
    add_string(records->value, ",\"sql\":", change->origin->statement);
    return finish((struct maxwell_encoder *)encoder, change, records, err);
}

static bool maxwell_emit(struct encoder *encoder, const struct change *change,
                         struct record_writer *records, struct error *err)
{
    const struct sink_settings *sink = &encoder->job->sink;
    unsigned marks = sink->bootstraps ? change->marks : 0;
    if (!change_is_row(change))
        return change->op == OP_SCHEMA ? emit_schema(encoder, change, records, err)
                                       : emit_bare(encoder, change, "table-truncate", records, err);
    if (change->op != OP_READ && sink->partition_by != PARTITION_KEY)
        return encoder_emit_joined(encoder, change, records, emit_row, err);
    return (!(marks & MARK_FIRST_OF_TABLE) ||
            emit_bare(encoder, change, "bootstrap-start", records, err)) &&
           emit_row(encoder, change, records, err) &&
           (!(marks & MARK_LAST_OF_TABLE) ||
            emit_bare(encoder, change, "bootstrap-complete", records, err));
}

static void maxwell_save(struct encoder *encoder, cJSON *checkpoint)
{
    json_put_u64(checkpoint, "transaction", ((struct maxwell_encoder *)encoder)->transaction);
    json_put_u64(checkpoint, "transactionRows", ((struct maxwell_encoder *)encoder)->rows);
}

static void maxwell_restore(struct encoder *encoder, const cJSON *checkpoint)
{
    ((struct maxwell_encoder *)encoder)->transaction = json_get_u64(checkpoint, "transaction");
    ((struct maxwell_encoder *)encoder)->rows = json_get_u64(checkpoint, "transactionRows");
}

static void maxwell_close(struct encoder *encoder)
{
    buffer_free(&((struct maxwell_encoder *)encoder)->text);
}

static const struct encoder_ops ops = {.size = sizeof(struct maxwell_encoder),
                                       .emit = maxwell_emit,
                                       .close = maxwell_close,
                                       .save = maxwell_save,
                                       .restore = maxwell_restore,
                                       .reads_marks = true};

const struct format_type maxwell_format = {
    .name = "maxwell",
    .encoder = &ops,
    .settings = (const char *const[]){"sink.partitionBy", "sink.timeZone", "sink.bootstrap", NULL},
    .defaults = (const struct setting_default[]){{"sink.onTruncate", "skip"},
                                                 {"sink.partitionBy", "database"},
                                                 {0}},
    .validate = format_refuse_tombstones,
    .keys = KEYS_ALWAYS, /* it makes one up for a table without one */
    .truncate_scope = SCOPE_NAME,
    .marks_snapshot_ends = true,
};
