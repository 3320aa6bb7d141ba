/* flat.c: the format flat: the row itself, with what an analytical database needs to merge it. */
#include "sinks/format/change_log.h"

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
    add_number(out, ",\"__seq\":", change_log_next((struct change_log *)encoder));
    buffer_add_char(out, '}');
    return encoder_send_keyed(encoder, change, records, err);
}

static bool flat_emit(struct encoder *encoder, const struct change *change,
                      struct record_writer *records, struct error *err)
{
    return (table_attachment(change->table, &json_plan_attachment) ||
            change_log_check_names(encoder, change->table, err)) &&
           change_log_emit(encoder, change, records, emit_row, err);
}

static bool flat_validate(struct job *job, struct error *err)
{
    return !job->sink.schema_changes || format_refuse_setting(job, "sink.schemaChanges", err);
}

static const struct encoder_ops ops = {.size = sizeof(struct change_log),
                                       .emit = flat_emit,
                                       .save = change_log_save,
                                       .restore = change_log_restore};

const struct format_type flat_format = {
    .name = "flat",
    .encoder = &ops,
    .validate = flat_validate,
    .truncate_scope = SCOPE_COLUMNS,
    .needs_whole_rows = true,
    .has_keyless_schema_changes = true,
};
