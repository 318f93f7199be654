#include "model/batch.h"

#include <stdlib.h>

void batch_init(batch *rows, size_t width)
{
    size_t capacity = BATCH_CELLS / (width ? width : 1) + 1;
    *rows = (batch){
        .width = width, .capacity = capacity, .cells = memory_resize(NULL, capacity * width * sizeof(value))};
}

void batch_clear(batch *rows)
{
    rows->rows = rows->bytes = 0;
    arena_reset(&rows->storage);
}

void batch_free(batch *rows)
{
    free(rows->cells);
    arena_free(&rows->storage);
    *rows = (batch){0};
}

void batch_copy_row(batch *rows, const value *cells)
{
    value *copies = batch_add_row(rows);
    for (size_t i = 0; i < rows->width; i++) {
        value cell = cells[i];
        if (value_has_bytes(&cell)) {
            cell.bytes = memcpy(arena_bytes(&rows->storage, cell.size), cell.bytes, cell.size);
            rows->bytes += cell.size;
        }
        copies[i] = cell;
    }
}

static status give_once(batch_source *source, const batch **rows, error *err)
{
    (void)err;
    single_batch *self = (single_batch *)source;
    *rows = self->rows;
    self->rows = NULL;
    return OK;
}

batch_source *single_batch_init(single_batch *self, const batch *rows)
{
    *self = (single_batch){.base.next = give_once, .rows = rows};
    return &self->base;
}
