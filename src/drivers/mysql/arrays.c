/* Rows into MariaDB as arrays of parameters, which the server stores without parsing them. */
#include "drivers/mysql/private.h"
#include "model/calendar.h"
#include "model/text.h"

#include <stdlib.h>

/* Each execution is a round trip, so it takes many batches; and it must fit in a packet of 4 MB. */
enum { CELLS_PER_EXECUTION = 65536, BYTES_PER_EXECUTION = 768 * 1024 };

typedef union parameter_slot {
    int64_t integer;
    double real;
} parameter_slot;

typedef struct array_inserter {
    connection *link;
    const load_spec *spec;
    MYSQL_STMT *statement;
    MYSQL_BIND *binds; /* each has an array of numbers, or of pointers into `storage` */
    size_t capacity, rows, bytes;
    arena arrays, storage;
} array_inserter;

static enum enum_field_types type_of(const column *field)
{
    switch (field->kind) {
    case VALUE_BOOLEAN:
    case VALUE_INTEGER:
        return MYSQL_TYPE_LONGLONG;
    case VALUE_FLOAT:
        return MYSQL_TYPE_DOUBLE;
    case VALUE_BINARY:
        return MYSQL_TYPE_BLOB;
    case VALUE_DATE:
        return MYSQL_TYPE_DATE;
    case VALUE_DATETIME:
    case VALUE_INSTANT:
        return MYSQL_TYPE_DATETIME;
    default:
        return MYSQL_TYPE_STRING;
    }
}

static void make_arrays(array_inserter *self)
{
    self->capacity = CELLS_PER_EXECUTION / self->spec->width + 1;
    self->binds = arena_array(&self->arrays, self->spec->width, sizeof(MYSQL_BIND));
    for (size_t i = 0; i < self->spec->width; i++)
        self->binds[i] = (MYSQL_BIND){
            .buffer_type = type_of(&self->spec->columns[i]),
            .buffer = arena_array(&self->arrays, self->capacity, sizeof(parameter_slot)),
            .length = arena_array(&self->arrays, self->capacity, sizeof(unsigned long)),
            .u.indicator = arena_array(&self->arrays, self->capacity, 1),
        };
}

/* An impossible date comes as text in the layout YYYY-MM-DD[ time]. */
static void split_moment(const value *cell, civil_date *date, int64_t *micros)
{
    *micros = 0;
    if (cell->kind != VALUE_TEXT) {
        *date =
            calendar_date(cell->kind == VALUE_DATE ? cell->integer : calendar_split(cell->integer, micros));
        return;
    }
    char text[TEXT_SCALAR_MAX] = "";
    memcpy(text, cell->bytes, cell->size < sizeof text ? cell->size : sizeof text - 1);
    *date = (civil_date){(int)strtol(text, NULL, 10), (int)strtol(text + 5, NULL, 10),
                         (int)strtol(text + 8, NULL, 10)};
    value clock;
    if (cell->size > 11 && calendar_read(cell->bytes + 11, cell->size - 11, &clock))
        *micros = clock.integer;
}

static MYSQL_TIME *moment_of(const value *cell, arena *storage)
{
    civil_date date;
    int64_t micros;
    split_moment(cell, &date, &micros);
    unsigned seconds = (unsigned)(micros / MICROS_PER_SECOND);
    MYSQL_TIME *moment = arena_array(storage, 1, sizeof *moment);
    *moment = (MYSQL_TIME){.year = (unsigned)date.year,
                           .month = (unsigned)date.month,
                           .day = (unsigned)date.day,
                           .hour = seconds / 3600,
                           .minute = seconds / 60 % 60,
                           .second = seconds % 60,
                           .second_part = (unsigned long)(micros % MICROS_PER_SECOND)};
    return moment;
}

static void add_cell(array_inserter *self, MYSQL_BIND *bind, const value *cell)
{
    size_t row = self->rows;
    bind->u.indicator[row] = cell->kind == VALUE_NULL ? STMT_INDICATOR_NULL : STMT_INDICATOR_NONE;
    if (cell->kind == VALUE_NULL)
        return;
    if (bind->buffer_type == MYSQL_TYPE_LONGLONG || bind->buffer_type == MYSQL_TYPE_DOUBLE) {
        ((parameter_slot *)bind->buffer)[row].integer = cell->integer;
    } else if (bind->buffer_type == MYSQL_TYPE_DATE || bind->buffer_type == MYSQL_TYPE_DATETIME) {
        ((void **)bind->buffer)[row] = moment_of(cell, &self->storage);
    } else {
        char scratch[TEXT_SCALAR_MAX];
        value text = text_of(cell, scratch);
        ((void **)bind->buffer)[row] = memcpy(arena_bytes(&self->storage, text.size), text.bytes, text.size);
        bind->length[row] = text.size;
        self->bytes += text.size;
    }
}

static status send_rows(array_inserter *self, error *err)
{
    unsigned rows = (unsigned)self->rows;
    if (rows == 0)
        return OK;
    if (mysql_stmt_attr_set(self->statement, STMT_ATTR_ARRAY_SIZE, &rows) ||
        mysql_stmt_bind_param(self->statement, self->binds) || mysql_stmt_execute(self->statement))
        return maria_fail(maria_server(self->link), self->statement, err);
    self->rows = self->bytes = 0;
    arena_reset(&self->storage);
    return maria_check_stored(self->link, self->spec, rows, mysql_stmt_affected_rows(self->statement), err);
}

static status insert_all(array_inserter *self, batch_source *source, error *err)
{
    for (const batch *rows;;) {
        TRY(source->next(source, &rows, err));
        if (!rows)
            return send_rows(self, err);
        if (rows->bytes > BYTES_PER_EXECUTION && *self->spec->bulk) { /* LOAD DATA knows no packet limit */
            TRY(maria_load_data(self->link, self->spec, single_batch_init(&(single_batch){0}, rows), err));
            continue;
        }
        for (size_t row = 0; row < rows->rows; row++) {
            for (size_t i = 0; i < rows->width; i++)
                add_cell(self, &self->binds[i], &batch_row(rows, row)[i]);
            if (++self->rows == self->capacity || self->bytes > BYTES_PER_EXECUTION)
                TRY(send_rows(self, err));
        }
    }
}

status maria_insert_arrays(connection *link, const load_spec *spec, batch_source *source, error *err)
{
    array_inserter self = {.link = link, .spec = spec, .statement = mysql_stmt_init(maria_server(link))};
    buffer text = {0};
    driver_write_insert(&text, spec, 1);
    make_arrays(&self);
    status outcome = mysql_stmt_prepare(self.statement, text.bytes, text.size)
                         ? maria_fail(maria_server(link), self.statement, err)
                         : insert_all(&self, source, err);
    mysql_stmt_close(self.statement);
    buffer_free(&text);
    arena_free(&self.arrays);
    arena_free(&self.storage);
    return outcome;
}
