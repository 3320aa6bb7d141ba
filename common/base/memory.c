#include "common/base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *or_exit(void *block)
{
    if (block)
        return block;
    fputs("tailrace: out of memory; the saved state is whole, so give it more and run it again\n",
          stderr);
    _exit(1);
}

void *memory_zeroed(size_t count, size_t size)
{
    return or_exit(calloc(count ? count : 1, size));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return or_exit(reallocarray(block, count ? count : 1, size));
}

void memory_tune_allocator(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
}

void memory_map_large_blocks(void)
{
#ifdef M_TRIM_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
}

void memory_discard(void *bytes, size_t length)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)bytes % page;
    if (length > skipped)
        madvise((char *)bytes + skipped, (length - skipped) / page * page, MADV_DONTNEED);
}

/* The capacity is the next power of two, so it need not be stored. */
void *memory_extend(void *items, size_t count, size_t size)
{
    if (!items || !(count & (count - 1)))
        items = memory_resize(items, count ? 2 * count : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

char *string_copy(const char *text)
{
    return text ? string_slice(text, strlen(text)) : NULL;
}

char *string_slice(const void *bytes, size_t length)
{
    char *copy = memory_resize(NULL, length + 1, 1);
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *string_vprintf(const char *format, va_list arguments)
{
    char *text;
    return or_exit(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_vprintf(format, arguments);
    va_end(arguments);
    return text;
}

void string_replace(char **slot, const char *text)
{
    char *copy = string_copy(text);
    free(*slot);
    *slot = copy;
}

void strings_add(struct strings *list, const void *bytes, size_t length)
{
    char *text = string_slice(bytes, length);
    *APPEND(list->items, list->count) = text;
}

void strings_printf(struct strings *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_vprintf(format, arguments);
    va_end(arguments);
    *APPEND(list->items, list->count) = text;
}

bool strings_have(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void strings_include(struct strings *list, const char *text)
{
    if (!strings_have(list, text))
        strings_add(list, text, strlen(text));
}

char *strings_join(const struct strings *list, const char *separator)
{
    size_t size = 1;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(separator) + strlen(list->items[i]);
    char *joined = memory_zeroed(size, 1), *end = joined;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list->items[i]);
    return joined;
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}
