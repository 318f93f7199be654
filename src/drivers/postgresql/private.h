/* What the files of the PostgreSQL driver share. */
#pragma once

#include "drivers/driver.h"

#include <libpq-fe.h>

extern const driver postgresql_driver;
extern const struct log_methods postgresql_log_methods;

typedef struct postgresql_connection {
    connection base;
    PGconn *server;
    size_t asked; /* queries that have been sent and not opened */
} postgresql_connection;

static inline PGconn *postgresql_server(connection *link)
{
    return ((postgresql_connection *)link)->server;
}

/* Describes the failure of `result`, or of the connection if that is NULL. */
status postgresql_fail(PGconn *server, const PGresult *result, error *err);

/* Reads results until the server is ready again, and fails with the first error. `sink` and `affected`, which
 * gets the last count of rows, may be NULL. */
MUST_CHECK status postgresql_finish(PGconn *server, row_sink *sink, uint64_t *affected, error *err);

MUST_CHECK status postgresql_ask(connection *link, const char *const *queries, size_t count, error *err);
MUST_CHECK status postgresql_read_open(connection *link, const char *query, const column *columns,
                                       size_t width, reader **opened, error *err);
MUST_CHECK status postgresql_read(reader *cursor, batch *rows, error *err);
void postgresql_read_close(reader *cursor, bool drain);
MUST_CHECK status postgresql_load(connection *link, const load_spec *spec, batch_source *source, error *err);
void postgresql_spell(buffer *out, const load_spec *spec, const batch *rows);
