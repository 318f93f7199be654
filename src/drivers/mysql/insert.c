/* Rows into MySQL by prepared INSERTs, where LOAD DATA LOCAL is forbidden. */
#include "drivers/mysql/private.h"
#include "model/text.h"

#include <stdlib.h>

/* Each execution is a round trip, so with the `format` "gathered" it takes many batches, though the server is
 * a quarter slower at those. It must fit in a packet, where a value takes up to 11 bytes more. */
enum { MOST_BYTES = 1024 * 1024, BYTES_PER_CELL = 11, SCALAR_BYTES = 24, GATHERED_CELLS = 32768 };

/* Statements for 1, 2, 4 and so on rows, each prepared when first needed. */
typedef struct inserter {
    connection *link;
    const load_spec *spec;
    MYSQL_STMT *statements[16];
    batch waiting;
    size_t waiting_bytes, most_bytes, most_cells;
    arena storage;
} inserter;

static MYSQL_BIND bind_cell(const value *cell, arena *storage)
{
    switch (cell->kind) {
    case VALUE_NULL:
        return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_NULL};
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONGLONG, .buffer = (void *)&cell->integer};
    case VALUE_FLOAT:
        return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_DOUBLE, .buffer = (void *)&cell->real};
    case VALUE_DECIMAL:
    case VALUE_TEXT:
    case VALUE_BINARY:
        return (MYSQL_BIND){.buffer_type = cell->kind == VALUE_BINARY ? MYSQL_TYPE_BLOB : MYSQL_TYPE_STRING,
                            .buffer = (void *)cell->bytes,
                            .buffer_length = cell->size};
    default: {
        char *text = arena_bytes(storage, TEXT_SCALAR_MAX);
        size_t size = (size_t)(text_write_scalar(text, cell) - text);
        return (MYSQL_BIND){.buffer_type = MYSQL_TYPE_STRING, .buffer = text, .buffer_length = size};
    }
    }
}

static status insert_rows(inserter *self, const value *cells, int power, error *err)
{
    MYSQL *server = maria_server(self->link);
    size_t rows = (size_t)1 << power, count = rows * self->spec->width;
    MYSQL_STMT **statement = &self->statements[power];
    if (!*statement) {
        buffer text = {0};
        driver_write_insert(&text, self->spec, rows);
        *statement = mysql_stmt_init(server);
        int failed = mysql_stmt_prepare(*statement, text.bytes, text.size);
        buffer_free(&text);
        if (failed)
            return maria_fail(server, *statement, err);
    }
    arena_reset(&self->storage);
    MYSQL_BIND *binds = arena_array(&self->storage, count, sizeof *binds);
    for (size_t i = 0; i < count; i++)
        binds[i] = bind_cell(&cells[i], &self->storage);
    if (mysql_stmt_bind_param(*statement, binds) || mysql_stmt_execute(*statement))
        return maria_fail(server, *statement, err);
    return maria_check_stored(self->link, self->spec, rows, mysql_stmt_affected_rows(*statement), err);
}

static status insert_waiting(inserter *self, error *err)
{
    batch *rows = &self->waiting;
    size_t done = 0;
    for (int power = COUNT_OF(self->statements) - 1; power >= 0; power--) {
        if (rows->rows & (size_t)1 << power) {
            TRY(insert_rows(self, batch_row(rows, done), power, err));
            done += (size_t)1 << power;
        }
    }
    batch_clear(rows);
    self->waiting_bytes = 0;
    return OK;
}

static size_t packet_share(const value *cells, size_t width)
{
    size_t bytes = width * BYTES_PER_CELL;
    for (size_t i = 0; i < width; i++)
        bytes += value_has_bytes(&cells[i]) ? cells[i].size : SCALAR_BYTES;
    return bytes;
}

/* A number of rows that is a power of two takes only one execution. */
static bool is_ripe(const inserter *self)
{
    const batch *rows = &self->waiting;
    bool half_full =
        self->waiting_bytes > self->most_bytes / 2 || rows->rows * rows->width > self->most_cells / 2;
    return half_full && (rows->rows & (rows->rows - 1)) == 0;
}

static status add_row(inserter *self, const value *cells, size_t bytes, error *err)
{
    if (self->waiting_bytes + bytes > self->most_bytes)
        TRY(insert_waiting(self, err));
    if (bytes > self->most_bytes)
        return insert_rows(self, cells, 0, err);
    batch_copy_row(&self->waiting, cells);
    self->waiting_bytes += bytes;
    return is_ripe(self) ? insert_waiting(self, err) : OK;
}

static status insert_all(inserter *self, batch_source *source, error *err)
{
    size_t text_bytes = strlen(self->spec->insert_row); /* the statement's text is a packet too */
    for (const batch *rows;;) {
        TRY(source->next(source, &rows, err));
        if (!rows)
            return insert_waiting(self, err);
        for (size_t row = 0; row < rows->rows; row++) {
            const value *cells = batch_row(rows, row);
            TRY(add_row(self, cells, text_bytes + packet_share(cells, rows->width), err));
        }
    }
}

status maria_insert(connection *link, const load_spec *spec, batch_source *source, error *err)
{
    size_t cells = strcmp(spec->format, "gathered") == 0 ? GATHERED_CELLS : BATCH_CELLS;
    size_t bytes = (spec->packet_bytes < MOST_BYTES ? spec->packet_bytes : MOST_BYTES) / 8 * 7;
    inserter self = {.link = link, .spec = spec, .most_bytes = bytes, .most_cells = cells};
    self.waiting =
        (batch){.width = spec->width, .cells = memory_resize(NULL, (cells + spec->width) * sizeof(value))};
    status outcome = insert_all(&self, source, err);
    for (size_t i = 0; i < COUNT_OF(self.statements); i++)
        if (self.statements[i])
            mysql_stmt_close(self.statements[i]);
    batch_free(&self.waiting);
    arena_free(&self.storage);
    return outcome;
}
