/* Rows into MySQL or MariaDB: LOAD DATA LOCAL fed from memory, or prepared inserts where that is forbidden.
 */
#include "drivers/mysql/private.h"
#include "drivers/tabbed.h"
#include "model/text.h"

#include <errmsg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct maria_feed {
    const load_spec *spec;
    batch_source *source;
    buffer pending;
    size_t taken; /* of `pending` */
    uint64_t rows;
    status outcome;
    error *err;
} maria_feed;

static int feed_open(void **state, const char *file_name, void *link)
{
    (void)file_name;
    *state = ((maria_connection *)link)->feed;
    return *state == NULL;
}

static int feed_read(void *state, char *out, unsigned room)
{
    maria_feed *feed = state;
    if (feed->taken == feed->pending.size) {
        const batch *rows;
        feed->outcome = feed->source->next(feed->source, &rows, feed->err);
        if (feed->outcome != OK || !rows)
            return 0; /* after a failure too: the statement ends in order, and the caller rolls it back */
        feed->pending.size = feed->taken = 0;
        tabbed_write(&feed->pending, feed->spec->columns, rows);
        feed->rows += rows->rows;
    }
    size_t size = feed->pending.size - feed->taken < room ? feed->pending.size - feed->taken : room;
    memcpy(out, feed->pending.bytes + feed->taken, size);
    feed->taken += size;
    return (int)size;
}

static void feed_close(void *state)
{
    (void)state;
}

static int feed_error(void *state, char *message, unsigned room)
{
    (void)state;
    (void)snprintf(message, room, "the server asked for a local file, which is never sent");
    return CR_UNKNOWN_ERROR;
}

void maria_serve_feed(maria_connection *link)
{
    mysql_set_local_infile_handler(link->server, feed_open, feed_read, feed_close, feed_error, link);
}

typedef struct first_warning {
    row_sink base;
    error *err;
    status outcome;
} first_warning;

static void take_warning(row_sink *sink, const char *const *names, const value *cells, size_t width)
{
    (void)names;
    first_warning *self = (first_warning *)sink;
    const value *message = &cells[width - 1];
    if (self->outcome == OK)
        self->outcome = error_set(self->err, ERROR_UNFIT, "%.*s", (int)message->size, message->bytes);
}

/* LOCAL turns every error in the data into a warning, even in strict mode, and a cut value is only a note. */
status maria_check_stored(connection *link, const load_spec *spec, uint64_t sent, uint64_t stored, error *err)
{
    if (mysql_warning_count(maria_server(link)) == 0)
        return driver_check_count(sent, spec->replaces && stored > sent ? sent : stored, err);
    first_warning sink = {.base.take = take_warning, .err = err};
    TRY(link->driver->execute(link, &(const char *){"SHOW WARNINGS LIMIT 1"}, 1, &sink.base, err));
    return sink.outcome == OK ? error_set(err, ERROR_UNFIT, "the server altered a value") : FAILED;
}

status maria_load_data(connection *link, const load_spec *spec, batch_source *source, error *err)
{
    maria_connection *self = (maria_connection *)link;
    maria_feed feed = {.spec = spec, .source = source, .err = err};
    self->feed = &feed;
    int failed = mysql_real_query(self->server, spec->bulk, strlen(spec->bulk));
    self->feed = NULL;
    buffer_free(&feed.pending);
    TRY(feed.outcome);
    if (failed)
        return maria_fail(self->server, NULL, err);
    return maria_check_stored(link, spec, feed.rows, mysql_affected_rows(self->server), err);
}

/* Statements for 1, 2, 4 and so on rows, each prepared when first needed. */
typedef struct inserter {
    connection *link;
    const load_spec *spec;
    MYSQL_STMT *statements[16];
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

static status insert_all(inserter *self, batch_source *source, error *err)
{
    for (const batch *rows;;) {
        TRY(source->next(source, &rows, err));
        if (!rows)
            return OK;
        size_t done = 0;
        for (int power = COUNT_OF(self->statements) - 1; power >= 0; power--) {
            if (rows->rows & (size_t)1 << power) {
                TRY(insert_rows(self, batch_row(rows, done), power, err));
                done += (size_t)1 << power;
            }
        }
    }
}

status maria_load(connection *link, const load_spec *spec, batch_source *source, error *err)
{
    if (strcmp(spec->format, "arrays") == 0)
        return maria_insert_arrays(link, spec, source, err);
    if (*spec->bulk)
        return maria_load_data(link, spec, source, err);
    inserter self = {.link = link, .spec = spec};
    status outcome = insert_all(&self, source, err);
    for (size_t i = 0; i < COUNT_OF(self.statements); i++)
        if (self.statements[i])
            mysql_stmt_close(self.statements[i]);
    arena_free(&self.storage);
    return outcome;
}

void maria_spell(buffer *out, const load_spec *spec, const batch *rows)
{
    static const literal_style style = {.prefix = "", .binary_prefix = "_binary", .bare_integers = true};
    tabbed_write_insert(out, spec, &style, rows);
}
