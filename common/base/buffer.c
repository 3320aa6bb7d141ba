#include "common/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_BYTES = 64, KEPT_BYTES = 4 << 20 };

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra;
    size_t doubled = buffer->capacity ? 2 * buffer->capacity : FIRST_BYTES;
    buffer->capacity = needed > doubled ? needed : doubled;
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    va_start(args, format);
    vsnprintf(buffer_reserve(buffer, length + 1), length + 1, format, args);
    va_end(args);
    buffer->length += length;
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer_text(buffer);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_clear(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_BYTES)
        buffer_free(buffer);
    buffer->length = 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
