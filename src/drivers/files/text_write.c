/* CSV and JSON Lines. A compressed file is a run of whole gzip or zstd streams, one for each block. */
#include "drivers/files/binary.h"
#include "drivers/files/json_scan.h"
#include "drivers/files/writer.h"
#include "model/json.h"
#include "model/number.h"
#include "model/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TEXT_BLOCK_BYTES = 256 * 1024 };

static status flush(writer *self, error *err)
{
    const buffer *packed = compressor_pack(&self->compressor, &self->block);
    return writer_emit(self, packed->bytes, packed->size, err);
}

/* Without this a header with no rows would be lost, and a compressed file would have no stream. */
static status end(writer *self, error *err)
{
    return self->rows == 0 ? flush(self, err) : OK;
}

/* Whether a double lies just halfway between two floats, where the text that it came from may not. */
static bool is_halfway(double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return (bits & 0x1FFFFFFF) == 0x10000000;
}

/* The fewest digits that give the same 32 bits, whether a reader rounds once or through a double. Dividing
 * two whole numbers rounds as reading their quotient's digits does, which spares ordinary numbers printf. */
static char *write_narrow_real(char *out, double real)
{
    double power = 1;
    for (int decimals = 0; fabs(real) >= 1e-4 && fabs(real) < 1e6 && decimals < 14; decimals++) {
        double shorter = rint(real * power) / power;
        if ((float)shorter == (float)real && !is_halfway(shorter))
            return number_write_real(out, shorter);
        power *= 10;
    }
    for (int digits = 6;; digits++) {
        int size = snprintf(out, TEXT_SCALAR_MAX, "%.*g", digits, real);
        if (digits == 9 || (strtof(out, NULL) == (float)real && (float)strtod(out, NULL) == (float)real))
            return out + size;
    }
}

/* A whole number gets ".0", so that readers take it for a float and keep the sign of a zero. */
static char *write_real(char *out, const field *stored, double real)
{
    bool is_narrow = stored->type == FIELD_FLOAT && isfinite(real);
    char *end = is_narrow ? write_narrow_real(out, real) : number_write_real(out, real);
    bool is_bare = isfinite(real) && real == rint(real) && !memchr(out, 'e', (size_t)(end - out));
    return is_bare ? mempcpy(end, ".0", 2) : end;
}

typedef struct csv_state {
    char delimiter;
    const char *null;
    size_t null_size;
    bool special[256];
} csv_state;

static void add_quoted(buffer *out, value text)
{
    char *at = buffer_reserve(out, (size_t)text.size * 2 + 2);
    const char *from = text.bytes, *end = from + text.size;
    *at++ = '"';
    for (const char *quote; (quote = memchr(from, '"', (size_t)(end - from))); from = quote + 1) {
        at = mempcpy(at, from, (size_t)(quote - from) + 1);
        *at++ = '"';
    }
    at = mempcpy(at, from, (size_t)(end - from));
    *at++ = '"';
    buffer_commit(out, at);
}

/* Also where a lenient reader would see something else: spaces at an end, a byte order mark, and the line
 * `\.` that ends PostgreSQL's COPY. */
static bool needs_quotes(const csv_state *state, value text)
{
    if (text.size == 0 || text.bytes[0] == ' ' || text.bytes[text.size - 1] == ' ' || text.bytes[0] == '\\' ||
        text.bytes[0] == '\xEF')
        return true;
    for (size_t i = 0; i < text.size; i++)
        if (state->special[(unsigned char)text.bytes[i]])
            return true;
    return false;
}

static bool spells_null(const csv_state *state, value text)
{
    return text.size == state->null_size && memcmp(text.bytes, state->null, text.size) == 0;
}

/* No delimiter is among these values' characters, so they are written in place. */
static void add_csv_scalar(buffer *out, const csv_state *state, const field *stored, const value *cell)
{
    char *start = buffer_reserve(out, TEXT_SCALAR_MAX + 2), *end;
    if (cell->kind == VALUE_INTEGER)
        end = number_write_integer(start, cell->integer);
    else if (cell->kind == VALUE_BOOLEAN)
        end = stpcpy(start, cell->integer ? "true" : "false");
    else if (cell->kind == VALUE_FLOAT)
        end = write_real(start, stored, cell->real);
    else
        end = start + text_of(cell, start).size;
    size_t size = (size_t)(end - start);
    if (spells_null(state, value_of_bytes(VALUE_TEXT, start, size))) {
        memmove(start + 1, start, size);
        *start = end[1] = '"';
        end += 2;
    }
    buffer_commit(out, end);
}

static void add_csv_value(buffer *out, const csv_state *state, const field *stored, const value *cell)
{
    if (cell->kind == VALUE_NULL) {
        buffer_add(out, state->null, state->null_size);
    } else if (cell->kind == VALUE_BINARY) {
        char *at = mempcpy(buffer_reserve(out, (size_t)cell->size * 2 + 2), "\\x", 2);
        buffer_commit(out, text_write_hex(at, cell->bytes, cell->size));
    } else if (cell->kind != VALUE_TEXT && cell->kind != VALUE_DECIMAL) {
        add_csv_scalar(out, state, stored, cell);
    } else if (spells_null(state, *cell) ||
               (cell->kind == VALUE_TEXT && (stored->type == FIELD_ANY || needs_quotes(state, *cell)))) {
        add_quoted(out, *cell);
    } else {
        buffer_add(out, cell->bytes, cell->size);
    }
}

static status add_csv(writer *self, const value *cells, error *err)
{
    (void)err;
    const csv_state *state = self->state;
    for (size_t i = 0; i < self->width; i++) {
        add_csv_value(&self->block, state, &self->fields[i], &cells[i]);
        buffer_add_byte(&self->block, (char)(i + 1 < self->width ? state->delimiter : '\n'));
    }
    return OK;
}

static status begin_csv(writer *self, error *err)
{
    csv_state *state = self->state;
    state->delimiter = *member_text(self->layout, "delimiter");
    state->null = member_text(self->layout, "null");
    state->null_size = strlen(state->null);
    state->special[(unsigned char)state->delimiter] = true;
    for (const char *at = "\"\r\n,;|\t"; *at; at++)
        state->special[(unsigned char)*at] = true;
    if (!member_is_true(self->layout, "header"))
        return OK;
    value *names = memory_zeroed(self->width, sizeof *names);
    for (size_t i = 0; i < self->width; i++)
        names[i] = value_of_bytes(VALUE_TEXT, self->fields[i].name, strlen(self->fields[i].name));
    status outcome = add_csv(self, names, err);
    free(names);
    return outcome;
}

const writer_format csv_writer = {.state_size = sizeof(csv_state),
                                  .block_bytes = TEXT_BLOCK_BYTES,
                                  .begin = begin_csv,
                                  .add = add_csv,
                                  .flush = flush,
                                  .end = end};

typedef struct jsonl_state {
    buffer keys; /* each as `{"name":` or `,"name":` */
    size_t *key_ends;
} jsonl_state;

static status begin_jsonl(writer *self, error *err)
{
    (void)err;
    jsonl_state *state = self->state;
    state->key_ends = memory_zeroed(self->width, sizeof *state->key_ends);
    for (size_t i = 0; i < self->width; i++) {
        buffer_add_byte(&state->keys, i ? ',' : '{');
        json_write_string(&state->keys, self->fields[i].name, strlen(self->fields[i].name));
        buffer_add_byte(&state->keys, ':');
        state->key_ends[i] = state->keys.size;
    }
    return OK;
}

/* The document `null` has a space before it, which tells it from SQL's NULL for whoever needs to know. */
static status add_document(buffer *out, const field *stored, const value *cell, error *err)
{
    if (!json_is_document(cell->bytes, cell->size)) {
        error_set(err, ERROR_UNFIT, "column %s holds a value that is not JSON", stored->name);
        return error_hint(err, "write the column as text with --cast TABLE.%s=string", stored->name);
    }
    if (cell->bytes[0] == 'n')
        buffer_add_byte(out, ' ');
    char *at = buffer_reserve(out, cell->size);
    for (size_t i = 0; i < cell->size; i++)
        *at++ = (char)(cell->bytes[i] == '\n' || cell->bytes[i] == '\r' ? ' ' : cell->bytes[i]);
    buffer_commit(out, at);
    return OK;
}

/* RFC 3339, as document stores parse it. Years before 1 and the infinities, which it lacks, stay as they are.
 */
static void add_timestamp(buffer *out, const value *cell)
{
    char *start = buffer_reserve(out, TEXT_SCALAR_MAX + 3), *end = text_write_scalar(start + 1, cell);
    if (end[-1] > '9') {
        json_write_value(out, cell);
        return;
    }
    *start = '"';
    *(char *)memchr(start, ' ', (size_t)(end - start)) = 'T';
    buffer_commit(out, stpcpy(end, cell->kind == VALUE_INSTANT ? "Z\"" : "\""));
}

static void add_json_value(buffer *out, const field *stored, const value *cell)
{
    if (cell->kind == VALUE_BINARY) {
        buffer_add_text(out, stored->type == FIELD_ANY ? "{\"base64\":\"" : "\"");
        base64_write(out, cell->bytes, cell->size);
        buffer_add_text(out, stored->type == FIELD_ANY ? "\"}" : "\"");
    } else if (cell->kind == VALUE_INTEGER) {
        buffer_commit(out, number_write_integer(buffer_reserve(out, NUMBER_TEXT_MAX), cell->integer));
    } else if (cell->kind == VALUE_FLOAT && isfinite(cell->real)) {
        buffer_commit(out, write_real(buffer_reserve(out, TEXT_SCALAR_MAX), stored, cell->real));
    } else if (cell->kind == VALUE_FLOAT && isinf(cell->real) && stored->type == FIELD_ANY) {
        /* As a string it would come back as text; this is SQLite's own spelling. */
        buffer_add_text(out, cell->real < 0 ? "-9e999" : "9e999");
    } else if (cell->kind == VALUE_DATETIME || cell->kind == VALUE_INSTANT) {
        add_timestamp(out, cell);
    } else {
        json_write_value(out, cell);
    }
}

static status add_jsonl(writer *self, const value *cells, error *err)
{
    const jsonl_state *state = self->state;
    for (size_t i = 0, start = 0; i < self->width; start = state->key_ends[i++]) {
        buffer_add(&self->block, state->keys.bytes + start, state->key_ends[i] - start);
        if (self->fields[i].type == FIELD_JSON && cells[i].kind == VALUE_TEXT)
            TRY(add_document(&self->block, &self->fields[i], &cells[i], err));
        else
            add_json_value(&self->block, &self->fields[i], &cells[i]);
    }
    buffer_add(&self->block, "}\n", 2);
    return OK;
}

static void free_jsonl(writer *self)
{
    jsonl_state *state = self->state;
    buffer_free(&state->keys);
    free(state->key_ends);
}

const writer_format jsonl_writer = {.state_size = sizeof(jsonl_state),
                                    .block_bytes = TEXT_BLOCK_BYTES,
                                    .begin = begin_jsonl,
                                    .add = add_jsonl,
                                    .flush = flush,
                                    .end = end,
                                    .free = free_jsonl};
