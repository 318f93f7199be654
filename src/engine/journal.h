/* Changes in the order of the log: in memory, and past a limit in a temporary file. */
#pragma once

#include "drivers/log.h"

#include <stdio.h>

/* What a journal keeps in memory, and so how much is netted at a time. */
enum { JOURNAL_BYTES = 32 << 20 };

/* All zeros is an empty journal. */
typedef struct journal {
    FILE *file;
    uint64_t spilled; /* bytes in the file */
    buffer recent;    /* the bytes after those */
} journal;

/* Also the place of the next change. */
static inline uint64_t journal_size(const journal *self)
{
    return self->spilled + self->recent.size;
}

MUST_CHECK status journal_add(journal *self, const change *made, error *err);

/* Forgets the changes from a place on. */
void journal_rewind(journal *self, uint64_t place);

/* Adds another's changes, from a place on. */
MUST_CHECK status journal_append(journal *self, const journal *other, uint64_t place, error *err);

/* Whole changes, which are decoded where they are. */
typedef struct journal_piece {
    char *bytes;
    size_t size;
} journal_piece;

/* Gives the changes from a place on, or the first of them; none at the end. They lie in the journal or in
 * `scratch`, and last until either changes. */
MUST_CHECK status journal_read(const journal *self, uint64_t place, buffer *scratch, journal_piece *piece,
                               error *err);

/* Gives the change at an offset of a piece, and the offset of the next. Its rows are there. */
size_t journal_decode(journal_piece piece, size_t offset, change *made);

void journal_free(journal *self);
