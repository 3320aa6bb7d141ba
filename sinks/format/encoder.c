#include "sinks/format/encoder.h"

#include "cdc/base/escape.h"
#include "cdc/base/number.h"
#include "cdc/model/json_value.h"
#include "sinks/format/json_schema.h"

#define TRUNCATE_KEY "{\"__truncate\":true"

#define OP_MEMBER "},\"op\":\""

enum { ENDING_ROOM = 32 }; /* copying a fixed size is faster */

struct encoder {
    struct json_options options;
    struct buffer source; /* from after the rows up to the row number, for `origin` */
    size_t source_name_length;
    const struct origin *origin;
    struct buffer ending; /* from after the operation's letter */
};

struct encoder *encoder_new(const struct job *job)
{
    struct encoder *encoder = memory_zeroed(1, sizeof *encoder);
    encoder->options.zero_dates_as_null = job->sink.zero_dates == ZERO_DATES_NULL;
    buffer_add_text(&encoder->source, ",\"source\":{\"name\":");
    add_json_string(&encoder->source, job->name);
    encoder->source_name_length = encoder->source.length;
    return encoder;
}

void encoder_free(struct encoder *encoder)
{
    buffer_free(&encoder->options.scratch);
    buffer_free(&encoder->source);
    buffer_free(&encoder->ending);
    free(encoder);
}

static inline void add_number(struct buffer *out, const char *before, uint64_t number)
{
    buffer_add_text(out, before);
    buffer_advance(out, put_unsigned(buffer_reserve(out, NUMBER_MAX_CHARS), number));
}

void encoder_start_batch(struct encoder *encoder, int64_t now_ms)
{
    encoder->origin = NULL; /* batches reuse their memory, so an address proves nothing */
    encoder->ending.length = 0;
    memset(buffer_reserve(&encoder->ending, ENDING_ROOM), 0, ENDING_ROOM);
    add_number(&encoder->ending, "\",\"ts_ms\":", (uint64_t)now_ms);
}

static void describe_source(struct encoder *encoder, const struct json_plan *plan,
                            const struct origin *origin)
{
    struct buffer *out = &encoder->source;
    encoder->origin = origin;
    out->length = encoder->source_name_length;
    add_number(out, ",\"ts_ms\":", (uint64_t)origin->time_ms);
    buffer_add(out, plan->place.data, plan->place.length);
    add_number(out, ",\"server_id\":", origin->server_id);
    buffer_add_text(out, ",\"gtid\":");
    if (origin->gtid)
        add_json_string(out, origin->gtid);
    else
        buffer_add_text(out, "null");
    buffer_add_text(out, ",\"file\":");
    add_json_string(out, origin->file);
    add_number(out, ",\"pos\":", origin->offset);
    buffer_add_text(out, ",\"row\":");
}

static ALWAYS_INLINE void add_image(struct encoder *encoder, const struct json_plan *plan,
                                    const struct value *row, struct buffer *out)
{
    if (row)
        json_add_row(out, plan, row, &encoder->options);
    else
        buffer_add_text(out, "null");
}

void encoder_add_event(struct encoder *encoder, const struct change *change, struct buffer *out)
{
    const struct json_plan *plan = json_plan_for(change->table);
    if (change->origin != encoder->origin)
        describe_source(encoder, plan, change->origin);
    buffer_add_text(out, "{\"before\":");
    add_image(encoder, plan, change->before, out);
    buffer_add_text(out, ",\"after\":");
    add_image(encoder, plan, change->after, out);
    const struct buffer *source = &encoder->source, *ending = &encoder->ending;
    char *end =
        buffer_reserve(out, source->length + NUMBER_MAX_CHARS + sizeof OP_MEMBER + ENDING_ROOM);
    end = put_unsigned(mempcpy(end, source->data, source->length), change->row);
    end = mempcpy(end, OP_MEMBER, strlen(OP_MEMBER));
    *end++ = (char)change->op;
    memcpy(end, ending->data, ENDING_ROOM);
    buffer_advance(out, end + ending->length);
    if (change->op == OP_SCHEMA)
        json_add_schema_change(out, change);
    buffer_add_char(out, '}');
}

/* With the rows that it is for, so that compaction keeps each merged table's own. */
static void add_truncate_key(struct encoder *encoder, const struct change *change,
                             struct buffer *out)
{
    buffer_add_text(out, TRUNCATE_KEY);
    size_t start = out->length;
    if (!change->before)
        return buffer_add_char(out, '}');
    json_add_row(out, json_plan_for(change->table), change->before, &encoder->options);
    out->data[start] = ',';
}

void encoder_add_key(struct encoder *encoder, const struct change *change, struct buffer *out)
{
    if (change->op == OP_SCHEMA)
        return;
    if (change->op == OP_TRUNCATE)
        add_truncate_key(encoder, change, out);
    else if (change->table->key_count)
        json_add_key(out, json_plan_for(change->table),
                     change->after ? change->after : change->before, change->before,
                     &encoder->options);
}
