#include "engine/stream.h"

#include "model/json.h"
#include "model/text.h"

#include <stdlib.h>

enum { DESCRIBED_COLUMNS = 3 };

/* Names a row by its key, or by its first columns if it has none. */
static void describe_row(buffer *out, const flow *way, const value *cells)
{
    size_t count = way->key_width                   ? way->key_width
                   : way->width < DESCRIBED_COLUMNS ? way->width
                                                    : DESCRIBED_COLUMNS;
    for (size_t i = 0; i < count; i++) {
        size_t position = way->key_width ? way->key[i] : i;
        buffer_print(out, "%s%s=", i ? ", " : "row ", way->from[position].name);
        text_describe(out, &cells[position]);
    }
}

status stream_reject(stream *self, size_t row, const error *why, error *err)
{
    const value *cells = batch_row(&self->read, row);
    buffer text = {0};
    error cause = *why;
    describe_row(&text, self->flow, cells);
    error_wrap(&cause, "%s", buffer_text(&text));
    text.size = 0;
    json_write_row(&text, self->flow->from, cells, self->flow->width);
    status outcome = self->supervisor->reject(self->supervisor, buffer_text(&text), &cause, err);
    buffer_free(&text);
    self->rows_given--;
    return outcome;
}

static status reject_value(stream *self, size_t row, size_t position, error *err)
{
    const converter *failed = &self->converters[position];
    buffer text = {0};
    error why;
    text_describe(&text, &batch_row(&self->read, row)[position]);
    bool loosens = failed->needs_null && failed->to->assumed && !failed->from->assumed;
    error_set(&why, failed->from->assumed || loosens ? ERROR_REPLAN : ERROR_UNFIT, "column %s: %s %s %s",
              failed->from->name, buffer_text(&text), failed->reason, failed->to->type_name);
    buffer_free(&text);
    if (why.kind == ERROR_REPLAN) {
        *err = why;
        return error_hint(err, "%s", loosens ? failed->from->name : "");
    }
    if (failed->remedy != COERCE_NONE)
        error_hint(&why, "alter such values with --coerce %s", coercion_name(failed->remedy));
    else
        error_hint(&why, "give the column a type that holds it with --cast");
    return stream_reject(self, row, &why, err);
}

static void remove_row(batch *rows, size_t row)
{
    rows->rows--;
    memmove(batch_row(rows, row), batch_row(rows, row + 1), (rows->rows - row) * rows->width * sizeof(value));
}

static status convert_rows(stream *self, error *err)
{
    batch *rows = &self->converted;
    batch_clear(rows);
    rows->rows = self->read.rows;
    rows->bytes = self->read.bytes;
    memcpy(rows->cells, self->read.cells, rows->rows * rows->width * sizeof(value));
    self->rows_given += rows->rows;
    for (size_t position = 0; position < rows->width; position++) {
        for (size_t row = 0; row < rows->rows;) {
            row += convert_column(&self->converters[position], batch_row(rows, row) + position,
                                  rows->rows - row, rows->width);
            if (row == rows->rows || !self->supervisor->reject) {
                row++;
                continue;
            }
            TRY(reject_value(self, row, position, err));
            remove_row(rows, row);
            remove_row(&self->read, row);
        }
    }
    return OK;
}

status stream_read(stream *self, error *err)
{
    if (*self->supervisor->stop)
        return error_set(err, ERROR_STOPPED, "stopped");
    batch *rows = &self->read;
    batch_clear(rows);
    TRY(self->cursor->connection->driver->read(self->cursor, rows, err));
    for (size_t row = 0; row < rows->rows; row++)
        self->digest += value_hash_row(batch_row(rows, row), rows->width);
    self->rows_read += rows->rows;
    if (self->supervisor->throttle)
        throttle_wait(self->supervisor->throttle, rows->rows, self->supervisor->stop);
    atomic_fetch_add_explicit(&self->flow->progress, rows->rows, memory_order_relaxed);
    return OK;
}

static status next_rows(stream *self, const batch **rows, error *err)
{
    *rows = NULL;
    do {
        TRY(stream_read(self, err));
        if (self->read.rows == 0)
            return OK;
        if (self->supervisor->hook)
            TRY(self->supervisor->hook(self->supervisor, &self->read, err));
        TRY(convert_rows(self, err));
    } while (self->converted.rows == 0);
    *rows = &self->converted;
    return OK;
}

static status next(batch_source *source, const batch **rows, error *err)
{
    stream *self = (stream *)source;
    self->failed = next_rows(self, rows, err) != OK;
    return self->failed ? FAILED : OK;
}

status stream_skip(stream *self, error *err)
{
    do
        TRY(stream_read(self, err));
    while (self->read.rows > 0);
    return OK;
}

status stream_open(stream *self, flow *way, supervisor *over, connection *source, const char *query,
                   error *err)
{
    *self = (stream){.base.next = next,
                     .flow = way,
                     .supervisor = over,
                     .converters = memory_zeroed(way->width, sizeof(converter))};
    batch_init(&self->read, way->width);
    batch_init(&self->converted, way->width);
    for (size_t i = 0; i < way->width; i++)
        self->converters[i] = (converter){.from = &way->from[i],
                                          .to = &way->to[i],
                                          .allowed = way->coercions,
                                          .storage = &self->converted.storage};
    self->failed = source->driver->read_open(source, query, way->from, way->width, &self->cursor, err) != OK;
    return self->failed ? FAILED : OK;
}

void stream_close(stream *self, bool drain)
{
    if (self->cursor && self->cursor->connection->driver->read_close)
        self->cursor->connection->driver->read_close(self->cursor, drain);
    batch_free(&self->read);
    batch_free(&self->converted);
    free(self->converters);
}
