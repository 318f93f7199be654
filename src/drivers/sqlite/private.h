/* What the files of the SQLite driver share. */
#pragma once

#include "drivers/driver.h"

#include <sqlite3.h>

extern const driver sqlite_driver;

typedef struct sqlite_connection {
    connection base;
    sqlite3 *database;
    int lock;     /* a descriptor that holds the file's flock, or -1 */
    bool created; /* the file was not there before */
} sqlite_connection;

static inline sqlite3 *sqlite_database(connection *link)
{
    return ((sqlite_connection *)link)->database;
}

/* Describes the connection's last failure. */
status sqlite_fail(sqlite3 *database, error *err);

/* Its bytes are SQLite's, until the statement moves on. */
value sqlite_value(sqlite3_value *stored);

/* Defines the aggregate migrate_profile(column, kind), which tells in JSON what a column really holds. */
void sqlite_define_profile(sqlite3 *database);

MUST_CHECK status sqlite_read_open(connection *link, const char *query, const column *columns, size_t width,
                                   reader **opened, error *err);
MUST_CHECK status sqlite_read(reader *cursor, batch *rows, error *err);
void sqlite_read_close(reader *cursor, bool drain);
void sqlite_prepare(batch *rows, const load_spec *spec);
MUST_CHECK status sqlite_load(connection *link, const load_spec *spec, batch_source *source, error *err);
