#include "common/base/arena.h"

#include "common/base/memory.h"

enum { BLOCK_BYTES = 64 << 10, SPARE_BLOCKS = 8, DISCARDED_BYTES = 1 << 20 };

struct arena_block {
    struct arena_block *older;
    size_t size;
    _Alignas(8) char bytes[];
};

static struct arena_block *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = arena->spare;
    if (block && size == BLOCK_BYTES)
        arena->spare = block->older;
    else
        block = memory_resize(NULL, 1, sizeof *block + size);
    block->size = size;
    block->older = arena->blocks;
    arena->blocks = block;
    return block;
}

void *arena_alloc_slow(struct arena *arena, size_t size)
{
    /* A large piece gets a block of its own, so that the rest of the current one is not wasted. */
    if (size > BLOCK_BYTES / 4)
        return add_block(arena, size)->bytes;
    char *bytes = add_block(arena, BLOCK_BYTES)->bytes;
    arena->next = bytes + size;
    arena->left = BLOCK_BYTES - size;
    return bytes;
}

static void keep_blocks(struct arena *arena, size_t most)
{
    struct arena_block *lists[] = {arena->blocks, arena->spare};
    *arena = (struct arena){0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct arena_block *block = lists[i], *older; block; block = older) {
            older = block->older;
            if (most && block->size == BLOCK_BYTES) {
                block->older = arena->spare;
                arena->spare = block;
                most--;
            } else {
                if (block->size >= DISCARDED_BYTES) /* or the heap of each thread would keep one */
                    memory_discard(block->bytes, block->size);
                free(block);
            }
        }
    }
}

void arena_reset(struct arena *arena)
{
    keep_blocks(arena, SPARE_BLOCKS);
}

void arena_free(struct arena *arena)
{
    keep_blocks(arena, 0);
}
