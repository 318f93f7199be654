/* Rows out of and into SQLite. */
#include "drivers/sqlite/private.h"
#include "model/number.h"
#include "model/text.h"

#include <fcntl.h>
#include <stdlib.h>

/* An INSERT of several rows opens the table's cursor once for them all. */
enum { ROWS_PER_INSERT = 16 };

/* What has been written goes on its way to the disk this often, so that a commit has little to wait for. */
enum { WRITEBACK_BYTES = 4 << 20 };

typedef struct sqlite_reader {
    reader base;
    sqlite3_stmt *statement;
    bool ended;
} sqlite_reader;

value sqlite_value(sqlite3_value *stored)
{
    int type = sqlite3_value_type(stored);
    if (type == SQLITE_NULL)
        return value_null();
    if (type == SQLITE_INTEGER)
        return value_of_integer(VALUE_INTEGER, sqlite3_value_int64(stored));
    if (type == SQLITE_FLOAT)
        return value_of_real(sqlite3_value_double(stored));
    const void *bytes = type == SQLITE_TEXT ? sqlite3_value_text(stored) : sqlite3_value_blob(stored);
    return value_of_bytes(type == SQLITE_TEXT ? VALUE_TEXT : VALUE_BINARY, bytes ? bytes : "",
                          bytes ? (size_t)sqlite3_value_bytes(stored) : 0);
}

status sqlite_read_open(connection *link, const char *query, const column *columns, size_t width,
                        reader **opened, error *err)
{
    (void)columns;
    (void)width;
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(sqlite_database(link), query, -1, &statement, NULL) != SQLITE_OK)
        return sqlite_fail(sqlite_database(link), err);
    sqlite_reader *self = memory_zeroed(1, sizeof *self);
    *self = (sqlite_reader){.base.connection = link, .statement = statement};
    *opened = &self->base;
    return OK;
}

status sqlite_read(reader *cursor, batch *rows, error *err)
{
    sqlite_reader *self = (sqlite_reader *)cursor;
    while (!self->ended && !batch_is_full(rows)) {
        int code = sqlite3_step(self->statement);
        self->ended = code != SQLITE_ROW;
        if (self->ended)
            return code == SQLITE_DONE ? OK : sqlite_fail(sqlite_database(cursor->connection), err);
        value *cells = batch_add_row(rows);
        for (size_t i = 0; i < rows->width; i++) {
            value cell = sqlite_value(sqlite3_column_value(self->statement, (int)i));
            cells[i] = value_has_bytes(&cell) ? batch_keep(rows, cell.kind, cell.bytes, cell.size) : cell;
        }
    }
    return OK;
}

void sqlite_read_close(reader *cursor, bool drain)
{
    (void)drain;
    sqlite3_finalize(((sqlite_reader *)cursor)->statement);
    free(cursor);
}

typedef struct inserter {
    sqlite3 *database;
    const load_spec *spec;
    sqlite3_stmt *one, *several;
    arena storage;
    int file; /* a descriptor of it, or -1 */
    size_t unflushed_bytes;
} inserter;

/* A column of numeric affinity gets a number, because SQLite's own reading of a numeral can be off by a bit.
 */
static value stored_decimal(const column *field, const value *cell)
{
    int64_t integer;
    double real;
    if (field->reads_numerals && number_read_integer(cell->bytes, cell->size, &integer))
        return value_of_integer(VALUE_INTEGER, integer);
    if (field->reads_numerals && number_read_real(cell->bytes, cell->size, &real))
        return value_of_real(real);
    return value_of_bytes(VALUE_TEXT, cell->bytes, cell->size);
}

/* A value as one of the kinds that SQLite has. */
static inline value stored_form(const column *field, const value *cell, arena *storage)
{
    if (cell->kind < VALUE_UUID)
        return cell->kind == VALUE_DECIMAL ? stored_decimal(field, cell) : *cell;
    char *text = arena_bytes(storage, TEXT_SCALAR_MAX);
    return value_of_bytes(VALUE_TEXT, text, (size_t)(text_write_scalar(text, cell) - text));
}

void sqlite_prepare(batch *rows, const load_spec *spec)
{
    value *cell = rows->cells;
    for (size_t row = 0; row < rows->rows; row++)
        for (size_t i = 0; i < rows->width; i++, cell++)
            *cell = stored_form(&spec->columns[i], cell, &rows->storage);
}

static int bind_cell(sqlite3_stmt *statement, int place, value cell)
{
    switch (cell.kind) {
    case VALUE_NULL:
        return sqlite3_bind_null(statement, place);
    case VALUE_FLOAT:
        return sqlite3_bind_double(statement, place, cell.real);
    case VALUE_TEXT:
        return sqlite3_bind_text64(statement, place, cell.bytes, cell.size, SQLITE_STATIC, SQLITE_UTF8);
    case VALUE_BINARY:
        return sqlite3_bind_blob64(statement, place, cell.bytes, cell.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_int64(statement, place, cell.integer);
    }
}

static status insert_rows(inserter *self, sqlite3_stmt **statement, const value *cells, size_t rows,
                          error *err)
{
    int code = SQLITE_OK, place = 0;
    if (!*statement) {
        buffer text = {0};
        driver_write_insert(&text, self->spec, rows);
        code = sqlite3_prepare_v2(self->database, buffer_text(&text), -1, statement, NULL);
        buffer_free(&text);
    }
    arena_reset(&self->storage);
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; code == SQLITE_OK && i < self->spec->width; i++)
            code =
                bind_cell(*statement, ++place, stored_form(&self->spec->columns[i], cells++, &self->storage));
    status outcome = code == SQLITE_OK && sqlite3_step(*statement) == SQLITE_DONE
                         ? driver_check_count(rows, (uint64_t)sqlite3_changes(self->database), err)
                         : sqlite_fail(self->database, err);
    sqlite3_reset(*statement);
    return outcome;
}

static void start_writeback(inserter *self, const batch *rows)
{
    self->unflushed_bytes += rows->bytes + rows->rows * rows->width * sizeof(int64_t);
    if (self->unflushed_bytes < WRITEBACK_BYTES || self->file < 0)
        return;
    (void)sync_file_range(self->file, 0, 0, SYNC_FILE_RANGE_WRITE);
    self->unflushed_bytes = 0;
}

static status insert_all(inserter *self, batch_source *source, error *err)
{
    for (const batch *rows;;) {
        TRY(source->next(source, &rows, err));
        if (!rows)
            return OK;
        size_t row = 0;
        for (; row + ROWS_PER_INSERT <= rows->rows; row += ROWS_PER_INSERT)
            TRY(insert_rows(self, &self->several, batch_row(rows, row), ROWS_PER_INSERT, err));
        for (; row < rows->rows; row++)
            TRY(insert_rows(self, &self->one, batch_row(rows, row), 1, err));
        start_writeback(self, rows);
    }
}

status sqlite_load(connection *link, const load_spec *spec, batch_source *source, error *err)
{
    inserter self = {
        .database = sqlite_database(link), .spec = spec, .file = ((sqlite_connection *)link)->lock};
    status outcome = insert_all(&self, source, err);
    sqlite3_finalize(self.one);
    sqlite3_finalize(self.several);
    arena_free(&self.storage);
    return outcome;
}
