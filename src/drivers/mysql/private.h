/* What the files of the MySQL and MariaDB driver share. The prefix `mysql_` is the library's. */
#pragma once

#include "drivers/driver.h"

#include <mysql.h>

extern const driver mysql_driver;
extern const struct log_methods maria_log_methods;

typedef struct maria_connection {
    connection base;
    MYSQL *server;
    struct maria_feed *feed; /* the rows that a LOAD DATA in progress reads; otherwise NULL */
    size_t asked;            /* how many queries have results that are yet to be opened */
} maria_connection;

static inline MYSQL *maria_server(connection *link)
{
    return ((maria_connection *)link)->server;
}

/* Describes the last failure of `statement`, or of the connection if that is NULL. */
status maria_fail(MYSQL *server, MYSQL_STMT *statement, error *err);

/* Makes further reads fail at once, so that nothing waits for the rest of a result. */
void maria_hang_up(MYSQL *server);

/* Answers the server's requests for a local file from `feed` alone, never from the disk. */
void maria_serve_feed(maria_connection *link);

MUST_CHECK status maria_ask(connection *link, const char *const *queries, size_t count, error *err);
MUST_CHECK status maria_read_open(connection *link, const char *query, const column *columns, size_t width,
                                  reader **opened, error *err);
MUST_CHECK status maria_read(reader *cursor, batch *rows, error *err);
void maria_read_close(reader *cursor, bool drain);
MUST_CHECK status maria_describe(connection *link, const char *query, row_sink *sink, error *err);
MUST_CHECK status maria_load(connection *link, const load_spec *spec, batch_source *source, error *err);
void maria_spell(buffer *out, const load_spec *spec, const batch *rows);

/* Three ways to load: without a `bulk` statement, by one, and as its `format` "arrays" asks. */
MUST_CHECK status maria_insert(connection *link, const load_spec *spec, batch_source *source, error *err);
MUST_CHECK status maria_load_data(connection *link, const load_spec *spec, batch_source *source, error *err);
MUST_CHECK status maria_insert_arrays(connection *link, const load_spec *spec, batch_source *source,
                                      error *err);

/* Fails, as ERROR_UNFIT, if the last statement left out or altered any of the rows that it was sent. */
MUST_CHECK status maria_check_stored(connection *link, const load_spec *spec, uint64_t sent, uint64_t stored,
                                     error *err);
