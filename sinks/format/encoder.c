#include <assert.h>

#include "common/base/escape.h"
#include "sinks/format/format.h"

struct encoder *encoder_open(const struct job *job, struct sink *sink, const cJSON *checkpoint,
                             struct cancel *cancel, struct error *err)
{
    const struct encoder_ops *ops = job->sink.format->encoder;
    assert(job->sink.format->is_tabular == (ops->heading != NULL));
    struct encoder *encoder = memory_zeroed(1, ops->size);
    encoder->ops = ops;
    encoder->job = job;
    encoder->cancel = cancel;
    encoder->options.zero_dates_as_null = job->sink.zero_dates == ZERO_DATES_NULL;
    if (ops->open && !ops->open(encoder, err)) {
        encoder_free(encoder);
        return NULL;
    }
    if (sink) {
        sink->reads_marks = ops->reads_marks;
        sink->wants = ops->wants;
        sink->wants_context = encoder;
    }
    encoder_restore(encoder, checkpoint);
    return encoder;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    if (encoder->ops->close)
        encoder->ops->close(encoder);
    buffer_free(&encoder->options.scratch);
    free(encoder->spare);
    free(encoder);
}

void encoder_validate(struct encoder *encoder, const struct table_plan *table_plan,
                      struct findings *findings)
{
    if (encoder->ops->validate)
        encoder->ops->validate(encoder, table_plan, findings);
}

void encoder_save(struct encoder *encoder, cJSON *checkpoint)
{
    if (encoder->ops->save)
        encoder->ops->save(encoder, checkpoint);
}

void encoder_restore(struct encoder *encoder, const cJSON *checkpoint)
{
    if (encoder->ops->restore)
        encoder->ops->restore(encoder, checkpoint);
}

void encoder_start_batch(struct encoder *encoder, int64_t now_ms)
{
    encoder->origin = NULL; /* batches reuse their memory, so an address proves nothing */
    encoder->now_ms = now_ms;
}

bool encoder_emit(struct encoder *encoder, const struct change *change,
                  struct record_writer *records, struct error *err)
{
    return encoder->ops->emit(encoder, change, records, err);
}

bool encoder_conclude(struct encoder *encoder, struct record_writer *records, struct error *err)
{
    return !encoder->ops->conclude || encoder->ops->conclude(encoder, records, err);
}

bool encoder_beat(struct encoder *encoder, struct record_writer *records, struct error *err)
{
    return !encoder->ops->beat || encoder->ops->beat(encoder, records, err);
}

bool format_refuse_setting(const struct job *job, const char *key, struct error *err)
{
    return error_set(err, ERROR_SETUP, "the format %s has no %s. Take that out",
                     job->sink.format->name, key);
}

bool format_refuse_restart(const struct table *table, struct error *err)
{
    return error_set(err, ERROR_FATAL,
                     "the copy of %s.%s has to start again, and the rows that were written cannot "
                     "be taken back, so they would repeat. Discard the output, and run: tailrace "
                     "reset --yes",
                     table->db, table->name);
}

bool format_refuse_tombstones(struct job *job, struct error *err)
{
    return !job->sink.tombstones || format_refuse_setting(job, "sink.tombstones", err);
}

void add_string(struct buffer *out, const char *before, const char *text)
{
    buffer_add_text(out, before);
    if (text)
        add_json_string(out, text);
    else
        buffer_add_text(out, "null");
}

void add_key_names(struct buffer *out, const struct table *table)
{
    buffer_add_char(out, '[');
    for (size_t i = 0; i < table->key_count; i++)
        add_string(out, i ? "," : "", table->columns[table->key[i]].name);
    buffer_add_char(out, ']');
}

bool encoder_check_whole(const struct encoder *encoder, const struct change *change,
                         struct error *err)
{
    const struct table *table = change->table;
    for (size_t i = 0; change->after && change->op != OP_READ && i < table->column_count; i++)
        if (change->after[i].state == VALUE_ABSENT)
            return error_set(err, ERROR_FATAL,
                             "a row image of %s.%s lacks the column %s, which the format %s would "
                             "show as NULL. Set binlog_row_image to FULL, and copy the table again",
                             table->db, table->name, table->columns[i].name,
                             encoder->job->sink.format->name);
    return true;
}

static void make_spare(struct encoder *encoder, const struct table *table)
{
    if (encoder->spare_count < table->column_count)
        encoder->spare = memory_resize(encoder->spare, encoder->spare_count = table->column_count,
                                       sizeof *encoder->spare);
}

const struct value *encoder_complete(struct encoder *encoder, const struct change *change)
{
    if (change->op != OP_UPDATE)
        return change_row(change);
    make_spare(encoder, change->table);
    for (size_t i = 0; i < change->table->column_count; i++)
        encoder->spare[i] = *change_key_value(change, i);
    return encoder->spare;
}

const struct value *encoder_find_old(struct encoder *encoder, const struct change *update)
{
    const struct table *table = update->table;
    make_spare(encoder, table);
    bool has_any = false;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct value *before = &update->before[i], *after = &update->after[i];
        bool differs = before->state != VALUE_ABSENT && after->state != VALUE_ABSENT &&
                       !value_equal(table->columns[i].form, before, after);
        encoder->spare[i] = differs ? *before : (struct value){.state = VALUE_ABSENT};
        has_any |= differs;
    }
    return has_any ? encoder->spare : NULL;
}

bool encoder_emit_joined(struct encoder *encoder, const struct change *change,
                         struct record_writer *records,
                         bool (*emit)(struct encoder *, const struct change *,
                                      struct record_writer *, struct error *),
                         struct error *err)
{
    if (change->marks & MARK_LEAVES_KEY)
        return true;
    if (!(change->marks & MARK_TAKES_KEY))
        return emit(encoder, change, records, err);
    struct change update = *change;
    update.op = OP_UPDATE;
    update.before = change[-1].before;
    if (emit(encoder, &update, records, err))
        return true;
    /* The delete has been counted as written, so it must go out even if the new row is dirty. */
    struct error failure;
    if (err->kind == ERROR_DIRTY && !emit(encoder, change - 1, records, &failure) &&
        failure.kind != ERROR_DIRTY)
        *err = failure;
    return false;
}
