/* Lua's memory. Planning makes and drops millions of small tables and strings, on which the C library's
 * allocator would spend a third of its time. Lua tells each block's size, and runs on one thread at a time,
 * so a list of spare blocks for each size will do. */
#include "script/heap.h"

#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__ /* which watches only the C library's blocks */
enum { SMALL_BYTES = 0 };
#else
enum { SMALL_BYTES = (HEAP_SIZES - 1) * sizeof(void *) };
#endif

static size_t words_for(size_t size)
{
    return (size + sizeof(void *) - 1) / sizeof(void *);
}

static void *take(heap *self, size_t size)
{
    if (size > SMALL_BYTES)
        return malloc(size);
    void **spare = &self->spare[words_for(size)], *block = *spare;
    if (!block)
        return arena_bytes(&self->storage, words_for(size) * sizeof(void *));
    *spare = *(void **)block;
    return block;
}

static void give_back(heap *self, void *block, size_t size)
{
    if (size > SMALL_BYTES) {
        free(block);
        return;
    }
    *(void **)block = self->spare[words_for(size)];
    self->spare[words_for(size)] = block;
}

void *heap_resize(void *context, void *block, size_t old_size, size_t size)
{
    if (block && old_size > SMALL_BYTES && size > SMALL_BYTES)
        return realloc(block, size);
    void *resized = size > 0 ? take(context, size) : NULL;
    if (block && resized)
        memcpy(resized, block, old_size < size ? old_size : size);
    if (block && (resized || size == 0))
        give_back(context, block, old_size);
    return resized;
}
