/* Parquet files with flat columns in plain encoding. The numbers passed to thrift_* are the field ids and
 * constants of parquet.thrift. */
#include "drivers/files/binary.h"
#include "drivers/files/thrift.h"
#include "drivers/files/writer.h"
#include "model/text.h"

#include <libdeflate.h>
#include <stdlib.h>

/* A row group waits in memory, compressed, until it is whole. */
enum { GROUP_BYTES = 6 << 20, BLOCK_BYTES = 1 << 20, COLUMN_METADATA_BYTES = 160 };

enum { TYPE_BOOLEAN, TYPE_INT32, TYPE_INT64, TYPE_FLOAT = 4, TYPE_DOUBLE, TYPE_BYTE_ARRAY, TYPE_FIXED };
enum { ENCODING_PLAIN, ENCODING_RLE = 3 };
enum {
    LOGICAL_STRING = 1,
    LOGICAL_DECIMAL = 5,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_JSON = 12
};
enum { NOT_CONVERTED = -1 };

typedef struct parquet_type {
    int physical, converted, logical;
} parquet_type;

typedef struct page_span {
    size_t start, size;
} page_span;

typedef struct chunk {
    int physical;
    buffer values, defined; /* of the open page */
    size_t page_values;
    buffer spans; /* a page_span in the group's `pages` for each closed page */
    int64_t packed_bytes, plain_bytes, nulls, min, max;
} chunk;

typedef struct parquet_state {
    chunk *chunks;
    buffer pages; /* of all columns, since a buffer for each would leave as much again in pieces as it grew */
    int64_t group_rows;
    buffer groups; /* their metadata */
    size_t group_count;
} parquet_state;

/* A UUID is a string, because Spark and Hive refuse the logical type. */
static parquet_type type_of(const field *stored)
{
    switch (stored->type) {
    case FIELD_BOOLEAN:
        return (parquet_type){TYPE_BOOLEAN, NOT_CONVERTED, 0};
    case FIELD_INT:
        return (parquet_type){TYPE_INT32, NOT_CONVERTED, 0};
    case FIELD_LONG:
        return (parquet_type){TYPE_INT64, NOT_CONVERTED, 0};
    case FIELD_FLOAT:
        return (parquet_type){TYPE_FLOAT, NOT_CONVERTED, 0};
    case FIELD_DOUBLE:
        return (parquet_type){TYPE_DOUBLE, NOT_CONVERTED, 0};
    case FIELD_BYTES:
        return (parquet_type){TYPE_BYTE_ARRAY, NOT_CONVERTED, 0};
    case FIELD_DECIMAL:
        return (parquet_type){TYPE_FIXED, 5, LOGICAL_DECIMAL};
    case FIELD_DATE:
        return (parquet_type){TYPE_INT32, 6, LOGICAL_DATE};
    case FIELD_TIME:
        return (parquet_type){TYPE_INT64, 8, LOGICAL_TIME};
    case FIELD_MILLIS:
        return (parquet_type){TYPE_INT64, 9, LOGICAL_TIMESTAMP};
    case FIELD_MICROS:
        return (parquet_type){TYPE_INT64, 10, LOGICAL_TIMESTAMP};
    case FIELD_JSON:
        return (parquet_type){TYPE_BYTE_ARRAY, 19, LOGICAL_JSON};
    default:
        return (parquet_type){TYPE_BYTE_ARRAY, 0, LOGICAL_STRING};
    }
}

static void reset_chunk(chunk *column)
{
    column->spans.size = 0;
    column->packed_bytes = column->plain_bytes = column->nulls = 0;
    column->min = INT64_MAX;
    column->max = INT64_MIN;
}

/* Leaves room for the footer in the size that the file is expected to reach. */
static void owe_footer(writer *self)
{
    const parquet_state *state = self->state;
    self->owed_bytes = state->groups.size + COLUMN_METADATA_BYTES;
    for (size_t i = 0; i < self->width; i++)
        self->owed_bytes += COLUMN_METADATA_BYTES + 2 * strlen(self->fields[i].name);
}

static status begin(writer *self, error *err)
{
    parquet_state *state = self->state;
    state->chunks = memory_zeroed(self->width, sizeof *state->chunks);
    for (size_t i = 0; i < self->width; i++) {
        state->chunks[i].physical = type_of(&self->fields[i]).physical;
        reset_chunk(&state->chunks[i]);
    }
    owe_footer(self);
    return writer_emit(self, "PAR1", 4, err);
}

static void add_bit(buffer *out, size_t place, bool set)
{
    if (place % 8 == 0)
        buffer_add_byte(out, 0);
    out->bytes[out->size - 1] = (char)(out->bytes[out->size - 1] | set << place % 8);
}

static void add_little_endian(buffer *out, uint64_t number, int size)
{
    buffer_commit(out, little_endian_write(buffer_reserve(out, 8), number, size));
}

static void add_value(chunk *column, const field *stored, const value *cell)
{
    buffer *out = &column->values;
    int physical = column->physical;
    if (physical == TYPE_BOOLEAN) {
        add_bit(out, column->page_values++, cell->integer);
    } else if (physical == TYPE_FIXED) {
        buffer_commit(
            out, unscaled_write(buffer_reserve(out, stored->size + 8), stored->size, cell, stored->scale));
    } else if (physical == TYPE_BYTE_ARRAY) {
        char scratch[TEXT_SCALAR_MAX];
        value text = cell->kind == VALUE_TEXT ? *cell : field_text(stored, cell, scratch);
        add_little_endian(out, text.size, 4);
        buffer_add(out, text.bytes, text.size);
    } else {
        int64_t number = field_number(stored, cell);
        add_little_endian(out, (uint64_t)number, physical == TYPE_INT32 || physical == TYPE_FLOAT ? 4 : 8);
        column->min = number < column->min ? number : column->min;
        column->max = number > column->max ? number : column->max;
    }
}

static status add(writer *self, const value *cells, error *err)
{
    (void)err;
    const parquet_state *state = self->state;
    for (size_t i = 0; i < self->width; i++) {
        chunk *column = &state->chunks[i];
        size_t before = column->values.size + column->defined.size;
        if (self->fields[i].nullable)
            add_bit(&column->defined, self->block_rows, cells[i].kind != VALUE_NULL);
        if (cells[i].kind == VALUE_NULL)
            column->nulls++;
        else
            add_value(column, &self->fields[i], &cells[i]);
        self->held_bytes += column->values.size + column->defined.size - before;
    }
    return OK;
}

/* The definition levels are one bit-packed run. */
static void gather_page(buffer *page, chunk *column)
{
    page->size = 0;
    if (column->defined.size > 0) {
        char run[VARINT_MAX];
        size_t size = (size_t)(varint_write(run, column->defined.size << 1 | 1) - run);
        add_little_endian(page, size + column->defined.size, 4);
        buffer_add(page, run, size);
        buffer_add(page, column->defined.bytes, column->defined.size);
    }
    buffer_add(page, buffer_text(&column->values), column->values.size);
    column->values.size = column->defined.size = column->page_values = 0;
}

static void close_page(writer *self, chunk *column)
{
    buffer *pages = &((parquet_state *)self->state)->pages;
    gather_page(&self->block, column);
    const buffer *packed = compressor_pack(&self->compressor, &self->block);
    size_t start = pages->size;
    thrift header = {.out = pages};
    thrift_i32(&header, 1, 0); /* a data page */
    thrift_i32(&header, 2, (int64_t)self->block.size);
    thrift_i32(&header, 3, (int64_t)packed->size);
    thrift_i32(&header, 4, libdeflate_crc32(0, packed->bytes, packed->size));
    thrift data = thrift_struct(&header, 5);
    thrift_i32(&data, 1, (int64_t)self->block_rows);
    thrift_i32(&data, 2, ENCODING_PLAIN);
    thrift_i32(&data, 3, ENCODING_RLE);
    thrift_i32(&data, 4, ENCODING_RLE);
    thrift_end(&data);
    thrift_end(&header);
    column->plain_bytes += (int64_t)(pages->size - start + self->block.size);
    buffer_add(pages, packed->bytes, packed->size);
    page_span span = {.start = start, .size = pages->size - start};
    buffer_add(&column->spans, &span, sizeof span);
    column->packed_bytes += (int64_t)span.size;
    self->owed_bytes += span.size;
}

static void describe_statistics(thrift statistics, const chunk *column)
{
    int physical = column->physical;
    thrift_i64(&statistics, 3, column->nulls);
    if ((physical == TYPE_INT32 || physical == TYPE_INT64) && column->min <= column->max) {
        uint64_t bounds[] = {htole64((uint64_t)column->max), htole64((uint64_t)column->min)};
        for (int i = 0; i < 2; i++)
            thrift_binary(&statistics, 5 + i, &bounds[i], physical == TYPE_INT32 ? 4 : 8);
    }
    thrift_end(&statistics);
}

/* The chunk is about to be written. */
static void describe_chunk(const writer *self, const field *stored, const chunk *column)
{
    static const int codecs[] = {[CODEC_NONE] = 0, [CODEC_SNAPPY] = 1, [CODEC_GZIP] = 2, [CODEC_ZSTD] = 6};
    parquet_state *state = self->state;
    thrift entry = {.out = &state->groups};
    thrift_i64(&entry, 2, 0);
    thrift metadata = thrift_struct(&entry, 3);
    thrift_i32(&metadata, 1, column->physical);
    thrift_list(&metadata, 2, THRIFT_I32, 2);
    zigzag_add(entry.out, ENCODING_PLAIN);
    zigzag_add(entry.out, ENCODING_RLE);
    thrift_list(&metadata, 3, THRIFT_BINARY, 1);
    thrift_element(entry.out, stored->name, strlen(stored->name));
    thrift_i32(&metadata, 4, codecs[self->compressor.method]);
    thrift_i64(&metadata, 5, state->group_rows);
    thrift_i64(&metadata, 6, column->plain_bytes);
    thrift_i64(&metadata, 7, column->packed_bytes);
    thrift_i64(&metadata, 9, (int64_t)self->bytes);
    describe_statistics(thrift_struct(&metadata, 12), column);
    thrift_end(&metadata);
    thrift_end(&entry);
}

static status emit_chunk(writer *self, const chunk *column, error *err)
{
    const parquet_state *state = self->state;
    page_span span;
    for (size_t at = 0; at < column->spans.size; at += sizeof span) {
        memcpy(&span, column->spans.bytes + at, sizeof span);
        TRY(writer_emit(self, state->pages.bytes + span.start, span.size, err));
    }
    return OK;
}

static status close_group(writer *self, error *err)
{
    parquet_state *state = self->state;
    thrift group = {.out = &state->groups};
    int64_t plain_bytes = 0;
    thrift_list(&group, 1, THRIFT_STRUCT, self->width);
    for (size_t i = 0; i < self->width; i++) {
        chunk *column = &state->chunks[i];
        describe_chunk(self, &self->fields[i], column);
        TRY(emit_chunk(self, column, err));
        plain_bytes += column->plain_bytes;
        reset_chunk(column);
    }
    thrift_i64(&group, 2, plain_bytes);
    thrift_i64(&group, 3, state->group_rows);
    thrift_end(&group);
    state->group_rows = 0;
    state->pages.size = 0;
    state->group_count++;
    owe_footer(self);
    return OK;
}

static status flush(writer *self, error *err)
{
    parquet_state *state = self->state;
    if (state->pages.capacity == 0 && self->held_bytes >= BLOCK_BYTES)
        buffer_grow(&state->pages, GROUP_BYTES + 2 * BLOCK_BYTES);
    for (size_t i = 0; i < self->width; i++)
        close_page(self, &state->chunks[i]);
    state->group_rows += (int64_t)self->block_rows;
    return state->pages.size < GROUP_BYTES ? OK : close_group(self, err);
}

static void describe_logical_type(thrift choice, const field *stored, int logical)
{
    thrift type = thrift_struct(&choice, logical);
    if (logical == LOGICAL_DECIMAL) {
        thrift_i32(&type, 1, stored->scale);
        thrift_i32(&type, 2, stored->precision);
    } else if (logical == LOGICAL_TIME || logical == LOGICAL_TIMESTAMP) {
        thrift_boolean(&type, 1, logical == LOGICAL_TIMESTAMP && !stored->local);
        thrift unit = thrift_struct(&type, 2);
        thrift_empty(&unit, stored->type == FIELD_MILLIS ? 1 : 2);
        thrift_end(&unit);
    }
    thrift_end(&type);
    thrift_end(&choice);
}

static void describe_column(buffer *out, const field *stored)
{
    parquet_type type = type_of(stored);
    thrift element = {.out = out};
    thrift_i32(&element, 1, type.physical);
    if (type.physical == TYPE_FIXED)
        thrift_i32(&element, 2, (int64_t)stored->size);
    thrift_i32(&element, 3, stored->nullable);
    thrift_binary(&element, 4, stored->name, strlen(stored->name));
    if (type.converted != NOT_CONVERTED)
        thrift_i32(&element, 6, type.converted);
    if (type.logical == LOGICAL_DECIMAL) {
        thrift_i32(&element, 7, stored->scale);
        thrift_i32(&element, 8, stored->precision);
    }
    if (type.logical)
        describe_logical_type(thrift_struct(&element, 10), stored, type.logical);
    thrift_end(&element);
}

static void describe_file(const writer *self, buffer *out)
{
    static const char created_by[] = "migrate version 1";
    parquet_state *state = self->state;
    thrift file = {.out = out}, root = {.out = out};
    thrift_i32(&file, 1, 1);
    thrift_list(&file, 2, THRIFT_STRUCT, self->width + 1);
    thrift_binary(&root, 4, "schema", 6);
    thrift_i32(&root, 5, (int64_t)self->width);
    thrift_end(&root);
    for (size_t i = 0; i < self->width; i++)
        describe_column(out, &self->fields[i]);
    thrift_i64(&file, 3, (int64_t)self->rows);
    thrift_list(&file, 4, THRIFT_STRUCT, state->group_count);
    buffer_add(out, buffer_text(&state->groups), state->groups.size);
    thrift_binary(&file, 6, created_by, sizeof created_by - 1);
    thrift_list(&file, 7, THRIFT_STRUCT, self->width); /* readers trust bounds only if an order is named */
    for (size_t i = 0; i < self->width; i++) {
        thrift order = {.out = out};
        thrift_empty(&order, 1);
        thrift_end(&order);
    }
    thrift_end(&file);
}

static status end(writer *self, error *err)
{
    const parquet_state *state = self->state;
    if (state->group_rows > 0)
        TRY(close_group(self, err));
    describe_file(self, &self->block);
    add_little_endian(&self->block, self->block.size, 4);
    buffer_add(&self->block, "PAR1", 4);
    return writer_emit(self, self->block.bytes, self->block.size, err);
}

static void release(writer *self)
{
    parquet_state *state = self->state;
    for (size_t i = 0; state->chunks && i < self->width; i++) {
        buffer_free(&state->chunks[i].values);
        buffer_free(&state->chunks[i].defined);
        buffer_free(&state->chunks[i].spans);
    }
    free(state->chunks);
    buffer_free(&state->pages);
    buffer_free(&state->groups);
}

const writer_format parquet_writer = {.state_size = sizeof(parquet_state),
                                      .block_bytes = BLOCK_BYTES,
                                      .begin = begin,
                                      .add = add,
                                      .flush = flush,
                                      .end = end,
                                      .free = release};
