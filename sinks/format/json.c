/* json.c: the format json. */
#include "sinks/format/format.h"
#include "sinks/format/json_schema.h"

#define TRUNCATE_KEY "{\"__truncate\":true"

#define OP_MEMBER "},\"op\":\""

enum { ENDING_ROOM = 32 }; /* copying a fixed size is faster */

struct json_encoder {
    struct encoder encoder;
    struct buffer source; /* cached text between the rows and the row number */
    size_t source_name_length;
    struct buffer ending; /* cached text after the operation's letter */
};

static bool json_open(struct encoder *encoder, struct error *err)
{
    (void)err;
    struct json_encoder *json = (struct json_encoder *)encoder;
    add_string(&json->source, ",\"source\":{\"name\":", encoder->job->name);
    json->source_name_length = json->source.length;
    return true;
}

static void json_close(struct encoder *encoder)
{
    buffer_free(&((struct json_encoder *)encoder)->source);
    buffer_free(&((struct json_encoder *)encoder)->ending);
}

static void describe_time(struct json_encoder *json)
{
    json->ending.length = 0;
    memset(buffer_reserve(&json->ending, ENDING_ROOM), 0, ENDING_ROOM);
    add_number(&json->ending, "\",\"ts_ms\":", (uint64_t)json->encoder.now_ms);
}

static void describe_source(struct json_encoder *json, const struct json_plan *plan,
                            const struct origin *origin)
{
    struct buffer *out = &json->source;
    if (!json->encoder.origin)
        describe_time(json);
    json->encoder.origin = origin;
    out->length = json->source_name_length;
    add_number(out, ",\"ts_ms\":", (uint64_t)origin->time_ms);
    add_buffer(out, &plan->place);
    add_number(out, ",\"server_id\":", origin->server_id);
    add_string(out, ",\"gtid\":", origin->gtid);
    add_string(out, ",\"file\":", origin->file);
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

static void add_event(struct json_encoder *json, const struct change *change, struct buffer *out)
{
    const struct json_plan *plan = json_plan_for(change->table);
    if (change->origin != json->encoder.origin)
        describe_source(json, plan, change->origin);
    buffer_add_text(out, "{\"before\":");
    add_image(&json->encoder, plan, change->before, out);
    buffer_add_text(out, ",\"after\":");
    add_image(&json->encoder, plan, change->after, out);
    const struct buffer *source = &json->source, *ending = &json->ending;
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

/* The key names the rows that are emptied, so that compaction keeps each merged table's truncate.
 */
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

bool encoder_send_keyed(struct encoder *encoder, const struct change *change,
                        struct record_writer *records, struct error *err)
{
    struct address address = {.table = change->op == OP_SCHEMA ? NULL : change->table};
    if (!record_writer_takes_messages(records))
        return record_writer_end(records, address, err);
    if (change->op == OP_TRUNCATE) {
        add_truncate_key(encoder, change, records->key);
        address.spread = SPREAD_EVERYWHERE;
    } else if (change->op != OP_SCHEMA && change->table->key_count) {
        json_add_key(records->key, json_plan_for(change->table), change_row(change), change->before,
                     &encoder->options);
    }
    bool needs_tombstone =
        change->op == OP_DELETE && records->key->length && encoder->job->sink.tombstones;
    return record_writer_end(records, address, err) &&
           (!needs_tombstone || record_writer_add_tombstone(records, address, err));
}

static bool json_emit(struct encoder *encoder, const struct change *change,
                      struct record_writer *records, struct error *err)
{
    record_writer_begin(records);
    add_event((struct json_encoder *)encoder, change, records->value);
    return encoder_send_keyed(encoder, change, records, err);
}

/* The default format is stored as no description at all. */
static void json_describe(const struct job *job, struct buffer *out)
{
    (void)job, (void)out;
}

static const struct encoder_ops ops = {
    .size = sizeof(struct json_encoder), .open = json_open, .emit = json_emit, .close = json_close};

const struct format_type json_format = {
    .name = "json",
    .encoder = &ops,
    .describe = json_describe,
    .has_keyless_schema_changes = true,
};
