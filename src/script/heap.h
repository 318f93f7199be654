/* The allocator of the Lua state. */
#pragma once

#include "base/memory.h"

enum { HEAP_SIZES = 33 };

/* All zeros is an empty heap. Free `storage` once the state is closed. */
typedef struct heap {
    arena storage;
    void *spare[HEAP_SIZES]; /* by size in words; each block points to the next */
} heap;

/* A lua_Alloc, whose context is a heap. */
void *heap_resize(void *context, void *block, size_t old_size, size_t size);
