/* format.h: the operations that a format implements, and the helpers that formats share.
 *
 * A format defines a struct encoder_ops and a struct format_type that points to it, and has a row
 * in formats.c. Sinks reach the operations through encoder.h and file_layout.h. */
#pragma once

#include "common/base/number.h"
#include "common/model/json_value.h"
#include "sinks/format/encoder.h"

/* The first member of each format's private struct. */
struct encoder {
    const struct encoder_ops *ops;
    const struct job *job;
    struct cancel *cancel; /* or NULL */
    struct json_options options;
    int64_t now_ms;
    /* The origin for which the format has cached text. Each new batch resets it to NULL. */
    const struct origin *origin;
    struct value *spare; /* a scratch row */
    size_t spare_count;
};

/* Only `size` and `emit` are required. encoder.h describes the operations that it passes on. */
struct encoder_ops {
    size_t size; /* of the format's private struct, which starts zeroed */
    bool (*open)(struct encoder *encoder, struct error *err);
    bool (*emit)(struct encoder *encoder, const struct change *change,
                 struct record_writer *records, struct error *err);
    void (*close)(struct encoder *encoder); /* also called after `open` fails */
    void (*validate)(struct encoder *encoder, const struct table_plan *table_plan,
                     struct findings *findings);
    void (*save)(struct encoder *encoder, cJSON *checkpoint);
    void (*restore)(struct encoder *encoder, const cJSON *checkpoint);
    bool (*beat)(struct encoder *encoder, struct record_writer *records, struct error *err);
    bool (*conclude)(struct encoder *encoder, struct record_writer *records, struct error *err);
    bool (*wants)(void *encoder, const struct change *change); /* see struct sink */
    bool reads_marks;                                          /* see enum change_mark */

    /* The rest are required if the descriptor says is_tabular. */
    const char *file_noun; /* for messages, such as "a CSV file" */
    bool (*check_columns)(struct encoder *encoder, const struct table *table, struct error *err);
    /* Tables with equal headings can share a file. The text lasts as long as the table. */
    const char *(*heading)(struct encoder *encoder, struct table *table);
    bool (*add_header)(struct encoder *encoder, const struct file_layout *layout,
                       struct buffer *out, struct error *err);
    /* But this is optional: whether a file with another heading can take the table's rows. */
    bool (*fits)(struct encoder *encoder, const struct file_layout *layout, struct table *table);
};

/* For a format's `validate`: says that it has nothing like that setting, and returns false. */
bool format_refuse_setting(const struct job *job, const char *key, struct error *err);
/* For a format that only appends, when it is given a `t`. Returns false. */
bool format_refuse_restart(const struct table *table, struct error *err);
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

/* Appends `before`, then the text as a JSON string, or null for NULL. */
void add_string(struct buffer *out, const char *before, const char *text);
/* The names of the key's columns, as a JSON list. */
void add_key_names(struct buffer *out, const struct table *table);

static inline const struct value *change_row(const struct change *change)
{
    return change->after ? change->after : change->before;
}

/* The value of a key's column, which a partial image may have only in the old row. */
static inline const struct value *change_key_value(const struct change *change, size_t column)
{
    const struct value *value = &change_row(change)[column];
    return value->state == VALUE_ABSENT && change->before ? &change->before[column] : value;
}

/* The change's row, with absent values filled in from the old row. It lasts until the next call. */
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

/* An update of the key arrives as a delete and an insert. This emits the pair as one update. */
bool encoder_emit_joined(struct encoder *encoder, const struct change *change,
                         struct record_writer *records,
                         bool (*emit)(struct encoder *, const struct change *,
                                      struct record_writer *, struct error *),
                         struct error *err);

/* Whether a format that has booleans writes this column as one: a BIT(1), or else a TINYINT(1) if
 * the job asks for that. */
static inline bool format_is_boolean(const struct column *column, bool takes_tinyint)
{
    return column->type->storage == STORAGE_BIT
               ? column->length == 1
               : takes_tinyint && column->type->storage == STORAGE_TINY &&
                     column->display_width == 1;
}
