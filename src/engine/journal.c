#include "engine/journal.h"

#include "engine/spill.h"

/* It is followed by the values of its rows, and then by their bytes. */
typedef struct record {
    uint64_t size; /* of all that, a multiple of eight */
    uint64_t position;
    uint32_t table;
    uint16_t width;
    uint8_t kind;
    bool unchecked;
} record;

/* A batch may pass JOURNAL_BYTES by this much, as it ends its last transaction, and stay in one piece. */
enum { SLACK_BYTES = 1 << 20 };

/* How much is read from the file at a time. */
enum { PIECE_BYTES = 8 << 20 };

static status spill(journal *self, error *err)
{
    if (self->file && fseeko(self->file, (off_t)self->spilled, SEEK_SET) != 0)
        return error_system(err, "cannot keep changes in a temporary file");
    TRY(spill_write(&self->file, self->recent.bytes, self->recent.size, err));
    TRY(spill_flush(self->file, err));
    self->spilled += self->recent.size;
    self->recent.size = 0;
    return OK;
}

status journal_add(journal *self, const change *made, error *err)
{
    const value *rows[] = {made->before, made->after};
    size_t size = sizeof(record);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        for (size_t j = 0; rows[i] && j < made->width; j++)
            size += sizeof(value) + (value_has_bytes(&rows[i][j]) ? rows[i][j].size : 0);
    size = (size + 7) & ~(size_t)7;
    char *start = buffer_reserve(&self->recent, size), *out = start + sizeof(record);
    memset(start + size - 8, 0, 8);
    *(record *)(void *)start = (record){
        size, made->position, made->table, (uint16_t)made->width, (uint8_t)made->kind, made->unchecked};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        out = rows[i] ? mempcpy(out, rows[i], made->width * sizeof(value)) : out;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        for (size_t j = 0; rows[i] && j < made->width; j++)
            out = value_has_bytes(&rows[i][j]) ? mempcpy(out, rows[i][j].bytes, rows[i][j].size) : out;
    self->recent.size += size;
    return self->recent.size < JOURNAL_BYTES + SLACK_BYTES ? OK : spill(self, err);
}

void journal_rewind(journal *self, uint64_t place)
{
    self->spilled = place < self->spilled ? place : self->spilled;
    self->recent.size = (size_t)(place - self->spilled);
    if (self->spilled == 0) {
        spill_close(self->file);
        self->file = NULL;
    }
}

status journal_append(journal *self, const journal *other, uint64_t place, error *err)
{
    buffer scratch = {0};
    status outcome = OK;
    for (journal_piece piece = {0}; outcome == OK && place < journal_size(other); place += piece.size) {
        outcome = journal_read(other, place, &scratch, &piece, err);
        if (outcome == OK && self->recent.size + piece.size >= JOURNAL_BYTES + SLACK_BYTES)
            outcome = spill(self, err);
        if (outcome == OK)
            buffer_add(&self->recent, piece.bytes, piece.size);
    }
    buffer_free(&scratch);
    return outcome;
}

static status read_spilled(const journal *self, uint64_t place, buffer *out, error *err)
{
    record first;
    TRY(spill_read_at(self->file, place, &first, sizeof first, err));
    uint64_t size = self->spilled - place < PIECE_BYTES ? self->spilled - place : PIECE_BYTES;
    size = size < first.size ? first.size : size;
    TRY(spill_read_at(self->file, place, buffer_reserve(out, size), size, err));
    while (size - out->size >= sizeof first) {
        const record *next = (const void *)(out->bytes + out->size);
        if (next->size > size - out->size)
            break;
        out->size += next->size;
    }
    return OK;
}

status journal_read(const journal *self, uint64_t place, buffer *scratch, journal_piece *piece, error *err)
{
    *piece = (journal_piece){0};
    if (place < self->spilled) {
        scratch->size = 0;
        TRY(read_spilled(self, place, scratch, err));
        *piece = (journal_piece){scratch->bytes, scratch->size};
    } else if (place < journal_size(self)) {
        *piece = (journal_piece){self->recent.bytes + (place - self->spilled), journal_size(self) - place};
    }
    return OK;
}

size_t journal_decode(journal_piece piece, size_t offset, change *made)
{
    record *head = (void *)(piece.bytes + offset);
    value *cells = (void *)(head + 1), *end = cells;
    *made = (change){head->kind, head->table, head->position, head->unchecked, head->width, NULL, NULL};
    if (head->kind == CHANGE_UPDATE || head->kind == CHANGE_DELETE) {
        made->before = end;
        end += head->width;
    }
    if (head->kind == CHANGE_UPDATE || head->kind == CHANGE_INSERT) {
        made->after = end;
        end += head->width;
    }
    for (const char *bytes = (char *)end; cells < end; cells++) {
        if (value_has_bytes(cells)) {
            cells->bytes = bytes;
            bytes += cells->size;
        }
    }
    return offset + head->size;
}

void journal_free(journal *self)
{
    spill_close(self->file);
    buffer_free(&self->recent);
    *self = (journal){0};
}
