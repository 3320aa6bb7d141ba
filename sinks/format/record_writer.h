/* record_writer.h: where an encoder puts its records: in a file's buffer, or in messages. */
#pragma once

#include "sinks/format/file_layout.h"

enum spread {
    SPREAD_BY_KEY,  /* a record without a key goes to the first partition, to stay in order */
    SPREAD_BY_HASH, /* by the hash's absolute value as a Java int, modulo the partitions */
    SPREAD_EVERYWHERE,
    SPREAD_AS_TOLD, /* `hash` is the partition; one that the topic lacks is a dirty error */
};

struct address {
    struct table *table; /* whose topic it is for; NULL for the job's own */
    enum spread spread;
    uint32_t hash;

    /* The rest are for the events of an outbox. */
    const char *topic;                   /* a valid name, in place of the table's topic; or NULL */
    int64_t time_ms;                     /* 0 for the time when it is sent */
    bool has_empty_key, has_empty_value; /* which are then not null */
};

/* For a file or a stream, only `value` and `layout` are set, and records are appended. */
struct record_writer {
    struct buffer *value, *key; /* an empty one is null */
    struct buffer *headers;     /* see header_begin */
    /* Sends the three buffers, and leaves them unchanged. Too large a message is a dirty error. */
    bool (*send)(struct record_writer *records, const struct address *address, struct error *err);
    const struct file_layout *layout; /* of the file, for a tabular format */
    struct row_group *rows;           /* takes the place of `value` in a format that has a footer */
};

static inline bool record_writer_takes_messages(const struct record_writer *records)
{
    return records->send != NULL;
}

static inline void record_writer_begin(struct record_writer *records)
{
    if (!record_writer_takes_messages(records))
        return;
    buffer_clear(records->value);
    buffer_clear(records->key);
    buffer_clear(records->headers);
}

/* Sends the message, or ends the line. A binary format calls it only for messages. */
static inline bool record_writer_end(struct record_writer *records, struct address address,
                                     struct error *err)
{
    if (record_writer_takes_messages(records))
        return records->send(records, &address, err);
    buffer_add_char(records->value, '\n');
    return true;
}

/* Follows the message that has just been sent with one of the same key and no value. */
static inline bool record_writer_add_tombstone(struct record_writer *records,
                                               struct address address, struct error *err)
{
    if (!record_writer_takes_messages(records))
        return true;
    records->value->length = 0;
    return records->send(records, &address, err);
}

/* A header is a name that ends with a zero byte, the length of its value as a uint32_t, and that
 * value, which is null if it is empty. Append the value between these two calls. */
static inline size_t header_begin(struct buffer *headers, const char *name)
{
    buffer_add(headers, name, strlen(name) + 1);
    buffer_add(headers, &(uint32_t){0}, sizeof(uint32_t));
    return headers->length;
}

static inline void header_end(struct buffer *headers, size_t value_start)
{
    uint32_t length = (uint32_t)(headers->length - value_start);
    memcpy(headers->data + value_start - sizeof length, &length, sizeof length);
}

static inline void header_add(struct buffer *headers, const char *name, const void *value,
                              size_t length)
{
    size_t start = header_begin(headers, name);
    buffer_add(headers, value, length);
    header_end(headers, start);
}

/* Adds a header whose value is empty, and not null. Its length is written as UINT32_MAX. */
static inline void header_add_empty(struct buffer *headers, const char *name)
{
    buffer_add(headers, name, strlen(name) + 1);
    buffer_add(headers, &(uint32_t){UINT32_MAX}, sizeof(uint32_t));
}

static inline void header_add_text(struct buffer *headers, const char *name, const char *text)
{
    header_add(headers, name, text, strlen(text));
}
