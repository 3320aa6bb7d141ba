/* memory.h: allocation that never returns NULL.
 *
 * Running out of memory ends the process. That is as safe as any other crash, since only
 * committed state counts, and it spares every caller an error path that no test could reach. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));

/* Has the allocator keep some of what is freed, since librdkafka takes and returns a megabyte at a
 * time, and each of its pages would cost a fault. Blocks of 4 MiB go back to the system. By default
 * each thread's heap would come to keep them, up to 32 MiB. */
void memory_tune_allocator(void);

/* Has the allocator map each large block by itself, for buffers that grow to many megabytes. They
 * then grow without a copy, and leave no holes in the heap. */
void memory_map_large_blocks(void);
/* Gives the pages within a part of a block back to the system. The block stays allocated, and that
 * part's content is lost. */
void memory_discard(void *bytes, size_t length);

/* Adds a zeroed item to an array that only ever grows this way, and gives its address. */
#define APPEND(items, count)                                                                       \
    ((items) = memory_extend((items), (count), sizeof(__typeof__(*(items)))), &(items)[(count)++])
void *memory_extend(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* These return a text for the caller to free. string_copy passes NULL through. */
char *string_copy(const char *text);
char *string_slice(const void *bytes, size_t length) __attribute__((returns_nonnull));
char *string_printf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *string_vprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0)
    __attribute__((returns_nonnull));

/* Frees *slot and stores a copy of text, which may be NULL. */
void string_replace(char **slot, const char *text);

/* An array of strings that owns them. All zeros is the empty list. */
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, const void *bytes, size_t length);
void strings_printf(struct strings *list, const char *format, ...) PRINTF_LIKE(2, 3);
bool strings_have(const struct strings *list, const char *text);
/* Adds it unless it is there. */
void strings_include(struct strings *list, const char *text);
/* For the caller to free. */
char *strings_join(const struct strings *list, const char *separator);
void strings_free(struct strings *list);
