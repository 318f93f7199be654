/* Rows into one file of any format. */
#pragma once

#include "base/memory.h"
#include "drivers/files/binary.h"
#include "drivers/files/codec.h"
#include "drivers/files/members.h"
#include "model/value.h"

#include <xxhash.h>

/* How a column's values are stored. The text formats go by each value's kind, and heed only FIELD_FLOAT,
 * FIELD_JSON, FIELD_ANY and FIELD_CLOCK. */
typedef enum field_type {
    FIELD_STRING,
    FIELD_BOOLEAN,
    FIELD_INT,
    FIELD_LONG,
    FIELD_FLOAT,
    FIELD_DOUBLE,
    FIELD_DECIMAL,
    FIELD_BYTES,
    FIELD_UUID,
    FIELD_JSON,
    FIELD_DATE,
    FIELD_TIME,
    FIELD_MILLIS,
    FIELD_MICROS,
    FIELD_CLOCK, /* an instant as text in UTC with no zone after it, which is all that Hive parses */
    FIELD_ANY,
} field_type;

typedef struct field {
    const char *name;
    field_type type;
    bool nullable;
    bool local; /* a timestamp of a wall clock */
    int precision, scale;
    size_t size; /* of a decimal's unscaled number */
} field;

typedef struct writer writer;

typedef struct writer_format {
    size_t state_size;
    size_t block_bytes; /* how much is compressed and written at once */
    MUST_CHECK status (*begin)(writer *self, error *err);
    MUST_CHECK status (*add)(writer *self, const value *cells, error *err);
    MUST_CHECK status (*flush)(writer *self, error *err); /* there are rows in the block */
    MUST_CHECK status (*end)(writer *self, error *err);   /* optional */
    void (*free)(writer *self);                           /* optional */
} writer_format;

extern const writer_format avro_writer, csv_writer, jsonl_writer, parquet_writer;

struct writer {
    const writer_format *format;
    json_t *layout;
    field *fields;
    size_t width;
    void *state; /* the format's own, zeroed at first */

    buffer block;
    size_t block_rows;
    size_t held_bytes; /* what the format keeps outside `block` for the next flush */
    size_t owed_bytes; /* what it has flushed and not yet written */
    size_t largest_row;
    compressor compressor;

    int descriptor;
    uint64_t rows, bytes;
    XXH3_state_t *checksum;
};

/* Starts a file on `descriptor`, which stays the caller's. `layout` is the dialect's description:
 *     {format, codec, fields: [{name, type, nullable, local, precision, scale}], ...}
 * with `schema` and `metadata` for Avro, and `delimiter`, `null` and `header` for CSV.
 * Call writer_free whether this fails or not. */
MUST_CHECK status writer_open(writer *self, json_t *layout, int descriptor, error *err);

/* The values have been checked against their columns. */
MUST_CHECK status writer_add(writer *self, const value *cells, error *err);
MUST_CHECK status writer_flush(writer *self, error *err);
MUST_CHECK status writer_end(writer *self, error *err);
void writer_free(writer *self);

/* About the most that the file would measure if it ended now. */
static inline uint64_t writer_size(const writer *self)
{
    return self->bytes + self->block.size + self->held_bytes + self->owed_bytes;
}

/* For the formats. */
MUST_CHECK status writer_emit(writer *self, const void *bytes, size_t size, error *err);

/* The number that Avro and Parquet store for a boolean, an integer, a float, a date or a time. */
static inline int64_t field_number(const field *stored, const value *cell)
{
    switch (stored->type) {
    case FIELD_FLOAT:
        return float_bits(cell->real);
    case FIELD_DATE:
        return cell->integer - UNIX_EPOCH_DAYS;
    case FIELD_MILLIS:
        return (cell->integer - UNIX_EPOCH_MICROS) / 1000;
    case FIELD_MICROS:
        return cell->integer - UNIX_EPOCH_MICROS;
    default:
        return cell->integer;
    }
}

/* The text that they store for a value of any kind, in `scratch` or in the value's own bytes. */
value field_text(const field *stored, const value *cell, char *scratch);
