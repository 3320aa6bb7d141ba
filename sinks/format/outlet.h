/* outlet.h: where an encoder puts what it makes: the lines of a file, or messages. */
#pragma once

#include "common/model/table.h"

enum spread {
    SPREAD_BY_KEY,  /* without one, to the first partition, which alone can keep the order */
    SPREAD_BY_HASH, /* by the remainder of its absolute value, as a Java int */
    SPREAD_EVERYWHERE,
};

struct address {
    struct table *table; /* whose topic it is for; NULL for the job's own */
    enum spread spread;
    uint32_t hash;
};

/* For lines, only the value is set. */
struct outlet {
    struct buffer *value, *key; /* an empty one is null */
    struct buffer *headers;     /* see outlet_begin_header */
    /* Leaves the three as they are. Too large a message is dirty. */
    bool (*send)(struct outlet *outlet, const struct address *address, struct error *err);
};

static inline bool outlet_takes_messages(const struct outlet *outlet)
{
    return outlet->send != NULL;
}

static inline void outlet_begin(struct outlet *outlet)
{
    if (!outlet_takes_messages(outlet))
        return;
    buffer_clear(outlet->value);
    buffer_clear(outlet->key);
    buffer_clear(outlet->headers);
}

static inline bool outlet_end(struct outlet *outlet, struct address address, struct error *err)
{
    if (outlet_takes_messages(outlet))
        return outlet->send(outlet, &address, err);
    buffer_add_char(outlet->value, '\n');
    return true;
}

/* Follows the message that has just been sent with one of the same key and no value. */
static inline bool outlet_add_tombstone(struct outlet *outlet, struct address address,
                                        struct error *err)
{
    if (!outlet_takes_messages(outlet))
        return true;
    outlet->value->length = 0;
    return outlet->send(outlet, &address, err);
}

/* A header is a name and a value, each ending with a zero byte. An empty value is null. */
static inline void header_begin(struct buffer *headers, const char *name)
{
    buffer_add(headers, name, strlen(name) + 1);
}

static inline void header_end(struct buffer *headers)
{
    buffer_add_char(headers, '\0');
}
