/* format.h: what each format of events provides, and what they share. */
#pragma once

#include "common/base/number.h"
#include "common/model/json_value.h"
#include "sinks/format/encoder.h"

/* The first member of each format's private struct. */
struct encoder {
    const struct encoder_ops *ops;
    const struct job *job;
    struct json_options options;
    int64_t now_ms;
    const struct origin
        *origin;         /* for the format, of what it has made ready; NULL in a new batch */
    struct value *spare; /* a row */
    size_t spare_count;
};

/* Only the first two members are required. */
struct encoder_ops {
    size_t size; /* of that struct */
    bool (*emit)(struct encoder *encoder, const struct change *change,
                 struct record_writer *records, struct error *err);
    void (*open)(struct encoder *encoder);
    void (*close)(struct encoder *encoder);
    void (*save)(struct encoder *encoder, cJSON *mark);
    void (*restore)(struct encoder *encoder, const cJSON *mark);
    bool (*beat)(struct encoder *encoder, struct record_writer *records, struct error *err);
    bool (*conclude)(struct encoder *encoder, struct record_writer *records, struct error *err);
    bool (*wants)(void *encoder, const struct change *change); /* see struct sink */
    bool reads_marks;
};

/* For a format's `validate`: says that it has nothing like that setting, and returns false. */
bool format_refuse_setting(const struct job *job, const char *key, struct error *err);
/* The `validate` of a format that has no tombstones. */
bool format_refuse_tombstones(struct job *job, struct error *err);

static inline void add_number(struct buffer *out, const char *before, uint64_t number)
{
    buffer_add_text(out, before);
    buffer_advance(out, put_unsigned(buffer_reserve(out, NUMBER_MAX_CHARS), number));
}

static inline void add_buffer(struct buffer *out, const struct buffer *text)
{
    buffer_add(out, text->data, text->length);
}

/* As JSON, of which NULL is null. */
void add_string(struct buffer *out, const char *before, const char *text);
/* The names of the key's columns, as a JSON list. */
void add_key_names(struct buffer *out, const struct table *table);

static inline const struct value *change_row(const struct change *change)
{
    return change->after ? change->after : change->before;
}

/* Of a column of the key, which a partial image may have only in the old row. */
static inline const struct value *change_key_value(const struct change *change, size_t column)
{
    const struct value *value = &change_row(change)[column];
    return value->state == VALUE_ABSENT && change->before ? &change->before[column] : value;
}

/* The change's row, with what only an update's old one has. It lasts until the next call. */
const struct value *encoder_complete(struct encoder *encoder, const struct change *change);
/* Fails unless the change's new row has every column. */
bool encoder_check_whole(const struct encoder *encoder, const struct change *change,
                         struct error *err);
/* The old values of the columns that an update has changed, with the rest absent; NULL if there are
 * none. It lasts until the next call. */
const struct value *encoder_find_old(struct encoder *encoder, const struct change *update);

/* Sends the event that the record writer has, with the key and any tombstone of the format json. */
bool encoder_send_keyed(struct encoder *encoder, const struct change *change,
                        struct record_writer *records, struct error *err);

/* For a format in which an update can change the key: emits the two halves of one as that. */
bool encoder_emit_joined(struct encoder *encoder, const struct change *change,
                         struct record_writer *records,
                         bool (*emit)(struct encoder *, const struct change *,
                                      struct record_writer *, struct error *),
                         struct error *err);
