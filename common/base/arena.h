/* arena.h: memory handed out piecemeal and dropped all at once. All zeros is an empty arena. */
#pragma once

#include <stddef.h>
#include <string.h>

struct arena {
    char *next;
    size_t left;
    size_t used; /* bytes handed out since the last reset */
    struct arena_block *blocks, *spare;
};

void *arena_alloc_slow(struct arena *arena, size_t size) __attribute__((returns_nonnull));

/* Uninitialised, and aligned to eight bytes. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    arena->used += size;
    if (size >= arena->left)
        return arena_alloc_slow(arena, size);
    void *block = arena->next;
    arena->next += size;
    arena->left -= size;
    return block;
}

static inline void *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
    void *copy = arena_alloc(arena, length);
    return length ? memcpy(copy, bytes, length) : copy;
}

static inline char *arena_string(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

/* Keeps the ordinary blocks for reuse, so that a steady load allocates nothing. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
