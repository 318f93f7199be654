/* Rows on their way from a reader to a loader, bounded in number and in bytes. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "model/value.h"

#include <string.h>

/* Small enough to stay in a core's cache through reading, converting and encoding. */
enum { BATCH_CELLS = 4096, BATCH_BYTES = 128 * 1024 };

typedef struct batch {
    value *cells; /* row after row */
    size_t width, rows, capacity;
    size_t bytes; /* of the values that have bytes */
    arena storage;
} batch;

void batch_init(batch *rows, size_t width);
void batch_clear(batch *rows);
void batch_free(batch *rows);

static inline bool batch_is_full(const batch *rows)
{
    return rows->rows == rows->capacity || rows->bytes >= BATCH_BYTES;
}

static inline value *batch_row(const batch *rows, size_t row)
{
    return rows->cells + row * rows->width;
}

/* The cells of a new last row, for the caller to set. The batch must not be full. */
static inline value *batch_add_row(batch *rows)
{
    return batch_row(rows, rows->rows++);
}

/* A value whose bytes live as long as the batch's rows. Bytes that fill a batch on their own are not copied:
 * their row is the batch's last, and the caller keeps them where they are until it is asked for more rows. */
static inline value batch_keep(batch *rows, value_kind kind, const void *bytes, size_t size)
{
    rows->bytes += size;
    if (size < BATCH_BYTES)
        bytes = memcpy(arena_bytes(&rows->storage, size), bytes, size);
    return value_of_bytes(kind, bytes, size);
}

/* Adds a row with copies of its bytes, however long. */
void batch_copy_row(batch *rows, const value *cells);

/* A stream of batches that its consumer pulls. `next` gives NULL at the end, and never an empty batch.
 * A batch stays its source's, and is valid until the next call. */
typedef struct batch_source {
    MUST_CHECK status (*next)(struct batch_source *self, const batch **rows, error *err);
} batch_source;

/* A source that gives one batch, which is not empty. */
typedef struct single_batch {
    batch_source base;
    const batch *rows;
} single_batch;

batch_source *single_batch_init(single_batch *self, const batch *rows);
