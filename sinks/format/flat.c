/* flat.c: the format flat: the row itself, with what an analytical database needs to merge it. */
#include "sinks/format/format.h"

#define MARK_FLAT_SEQUENCE "flatSequence"

struct flat_encoder {
    struct encoder encoder;
    uint64_t sequence; /* of the last event */
};

static bool check_names(const struct table *table, struct error *err)
{
    static const char *const own[] = {"__op", "__deleted", "__seq"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (table_find_column(table, own[i]))
            return error_set(err, ERROR_SETUP,
                             "%s.%s has a column %s, as the format flat has. Leave it out with a "
                             "route's excludeColumns",
                             table->db, table->name, own[i]);
    return true;
}

/* The clock carries the sequence past events that a crash has taken out of the saved count, and
 * past a reset. No job makes an event in a nanosecond, so it never runs far ahead. */
static uint64_t next_sequence(struct flat_encoder *flat)
{
    uint64_t now_ns = (uint64_t)flat->encoder.now_ms * 1000000;
    return flat->sequence = flat->sequence < now_ns ? now_ns : flat->sequence + 1;
}

static bool emit_row(struct encoder *encoder, const struct change *change,
                     struct record_writer *records, struct error *err)
{
    struct buffer *out = records->value;
    record_writer_begin(records);
    if (change_row(change))
        json_add_row(out, json_plan_for(change->table), change_row(change), &encoder->options);
    else
        buffer_add_text(out, "{}");
    out->length--;
    if (out->data[out->length - 1] != '{')
        buffer_add_char(out, ',');
    buffer_add_text(out, "\"__op\":\"");
    buffer_add_char(out, (char)change->op);
    if (change->after)
        buffer_add_text(out, "\",\"__deleted\":false");
    else
        buffer_add_text(out, "\",\"__deleted\":true");
    add_number(out, ",\"__seq\":", next_sequence((struct flat_encoder *)encoder));
    buffer_add_char(out, '}');
    return encoder_send_keyed(encoder, change, records, err);
}

static bool flat_emit(struct encoder *encoder, const struct change *change,
                      struct record_writer *records, struct error *err)
{
    if ((!table_attachment(change->table, &json_plan_attachment) &&
         !check_names(change->table, err)) ||
        !encoder_check_whole(encoder, change, err))
        return false;
    if (change->op != OP_UPDATE || change->table->key_count)
        return emit_row(encoder, change, records, err);
    /* Without a key, an update is a delete and an insert. A dirty old row was never sent. */
    struct change removal = *change, arrival = *change;
    removal.op = OP_DELETE;
    removal.after = NULL;
    arrival.op = OP_INSERT;
    return (emit_row(encoder, &removal, records, err) || err->kind == ERROR_DIRTY) &&
           emit_row(encoder, &arrival, records, err);
}

static void flat_save(struct encoder *encoder, cJSON *checkpoint)
{
    json_put_u64(checkpoint, MARK_FLAT_SEQUENCE, ((struct flat_encoder *)encoder)->sequence);
}

static void flat_restore(struct encoder *encoder, const cJSON *checkpoint)
{
    ((struct flat_encoder *)encoder)->sequence = json_get_u64(checkpoint, MARK_FLAT_SEQUENCE);
}

static bool flat_validate(struct job *job, struct error *err)
{
    return !job->sink.schema_changes || format_refuse_setting(job, "sink.schemaChanges", err);
}

static const struct encoder_ops ops = {.size = sizeof(struct flat_encoder),
                                       .emit = flat_emit,
                                       .save = flat_save,
                                       .restore = flat_restore};

const struct format_type flat_format = {
    .name = "flat",
    .encoder = &ops,
    .validate = flat_validate,
    .truncate_scope = SCOPE_COLUMNS,
    .needs_whole_rows = true,
    .has_keyless_schema_changes = true,
};
