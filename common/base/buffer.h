/* buffer.h: a growing run of bytes. All zeros is the empty buffer. */
#pragma once

#include <string.h>

#include "common/base/memory.h"

struct buffer {
    char *data;
    size_t length, capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);

/* Returns the end, with room for `extra` bytes. Write there, then call buffer_advance. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || buffer->capacity - buffer->length < extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

static inline void buffer_advance(struct buffer *buffer, const char *end)
{
    buffer->length = (size_t)(end - buffer->data);
}

/* For a run of writes that keeps the end to itself: returns that end, with room for `extra`. */
static inline char *buffer_extend(struct buffer *buffer, char *end, size_t extra)
{
    if ((size_t)(buffer->data + buffer->capacity - end) >= extra)
        return end;
    buffer_advance(buffer, end);
    buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    char *end = buffer_reserve(buffer, length);
    if (length)
        memcpy(end, bytes, length);
    buffer->length += length;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    *buffer_reserve(buffer, 1) = c;
    buffer->length++;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The content as a C string, valid until the next change. */
char *buffer_text(struct buffer *buffer);

/* Hands the content over as a C string to free, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);

/* Empties the buffer. Gives the memory back if one huge row has swollen it. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
