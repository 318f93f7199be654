/* One page's rows on their way from a reader: counted, hashed, hooked, converted and checked. */
#pragma once

#include "drivers/driver.h"
#include "engine/convert.h"
#include "engine/throttle.h"

typedef struct statements {
    const char *const *texts;
    size_t count;
} statements;

/* What all pages of a table share. Only `progress` changes. */
typedef struct flow {
    const column *from, *to;
    size_t width;
    const size_t *key; /* positions of columns */
    size_t key_width;
    unsigned coercions;
    load_spec load;
    statements before_load, after_load;
    _Atomic uint64_t progress; /* rows read */
} flow;

/* What the caller decides about a stream. */
typedef struct supervisor {
    /* Optional. May change and remove rows before they are converted. */
    MUST_CHECK status (*hook)(struct supervisor *self, batch *rows, error *err);

    /* Takes an unfit row, as JSON, or fails. If NULL, unfit values pass as they are. */
    MUST_CHECK status (*reject)(struct supervisor *self, const char *row, const error *why, error *err);

    /* Optional. Is told that a stream whose rows are being spelled is about to use the target itself. */
    MUST_CHECK status (*before_bulk)(struct supervisor *self, error *err);

    throttle *throttle; /* may be NULL */
    const atomic_bool *stop;
    bool reads_ahead; /* a load may pull the stream, and so call the functions above, on another thread */
} supervisor;

typedef struct stream {
    batch_source base;
    flow *flow;
    supervisor *supervisor;
    reader *cursor;
    converter *converters; /* one for each column */
    batch read, converted; /* row for row */
    uint64_t rows_read, rows_given, digest;
    bool failed; /* the stream itself, and not whoever pulled it */
} stream;

/* Even after a failure, call stream_close. */
MUST_CHECK status stream_open(stream *self, flow *way, supervisor *over, connection *source,
                              const char *query, error *err);

/* Gives up a row of the current batch that the target refused. */
MUST_CHECK status stream_reject(stream *self, size_t row, const error *why, error *err);

/* Fills `read` with the next rows as the source gives them; with none at the end. */
MUST_CHECK status stream_read(stream *self, error *err);

/* Reads on to the end, for the counts and the digest alone. */
MUST_CHECK status stream_skip(stream *self, error *err);

/* `drain` as in the driver's read_close. */
void stream_close(stream *self, bool drain);
