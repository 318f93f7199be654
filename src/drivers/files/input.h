/* A window that moves over a file's bytes, decompressed and in UTF-8 where that was asked for. */
#pragma once

#include "drivers/files/codec.h"
#include "drivers/files/volume.h"

#include <xxhash.h>

enum { INPUT_STEP_BYTES = 256 * 1024, INPUT_PADDING_BYTES = 80 };

typedef struct input_stage {
    filter *filter;
    buffer waiting; /* of which `taken` bytes have been */
    size_t taken;
} input_stage;

typedef struct input {
    char *at, *end; /* what the reader has not yet consumed; INPUT_PADDING_BYTES of NUL follow */
    bool ended;     /* `end` is the end of the file */

    channel file;
    size_t step_bytes, record_bytes_max;
    buffer window;
    uint64_t end_offset;
    input_stage stages[2];
    size_t stage_count;

    uint64_t stored_bytes;  /* read from the file so far */
    XXH3_state_t *checksum; /* of those bytes; NULL unless asked for */
} input;

/* Takes `file` over. */
void input_init(input *self, channel file);

/* Takes `next` over, and passes what the last stage gives through it. */
void input_add_stage(input *self, filter *next);
void input_add_checksum(input *self);
void input_free(input *self);

/* Adds bytes after `end`, or sets `ended`. The window moves, so pointers into it end their life. */
MUST_CHECK status input_more(input *self, error *err);

/* Reads until the window holds `size` bytes or the file has ended. */
MUST_CHECK status input_need(input *self, size_t size, error *err);

static inline size_t input_size(const input *self)
{
    return (size_t)(self->end - self->at);
}

static inline uint64_t input_offset(const input *self)
{
    return self->end_offset - input_size(self);
}

/* Whether offsets are those of a local file, so that input_seek works. */
bool input_is_seekable(const input *self);

/* Moves forward. */
MUST_CHECK status input_seek(input *self, uint64_t offset, error *err);
