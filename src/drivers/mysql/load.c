/* Rows into MySQL or MariaDB: the choice of a way, and LOAD DATA LOCAL fed from memory. */
#include "drivers/mysql/private.h"
#include "drivers/tabbed.h"

#include <errmsg.h>
#include <stdio.h>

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

status maria_load(connection *link, const load_spec *spec, batch_source *source, error *err)
{
    if (strcmp(spec->format, "arrays") == 0)
        return maria_insert_arrays(link, spec, source, err);
    return *spec->bulk ? maria_load_data(link, spec, source, err) : maria_insert(link, spec, source, err);
}

void maria_spell(buffer *out, const load_spec *spec, const batch *rows)
{
    static const literal_style style = {.prefix = "", .binary_prefix = "_binary", .bare_integers = true};
    tabbed_write_insert(out, spec, &style, rows);
}
