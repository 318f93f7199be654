/* Opening a SQLite file, running statements, and what their errors mean. */
#include "drivers/sqlite/private.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUSY_TIMEOUT_MILLIS = 30000 };

status sqlite_fail(sqlite3 *database, error *err)
{
    const char *message = sqlite3_errmsg(database);
    switch (sqlite3_errcode(database)) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return error_set(err, ERROR_CONFLICT, "%s", message);
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
        return error_set(err, ERROR_RESOURCE, "%s", message);
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
        return error_set(err, ERROR_UNFIT, "%s", message);
    default:
        return error_set(err, strncmp(message, "no such table", 13) == 0 ? ERROR_MISSING : ERROR_OTHER, "%s",
                         message);
    }
}

static status run(sqlite3_stmt *statement, row_sink *sink, error *err)
{
    int width = sqlite3_column_count(statement), code;
    const char **names = memory_zeroed((size_t)width, sizeof *names);
    value *cells = memory_zeroed((size_t)width, sizeof *cells);
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; sink && i < width; i++) {
            names[i] = sqlite3_column_name(statement, i);
            cells[i] = sqlite_value(sqlite3_column_value(statement, i));
        }
        if (sink)
            sink->take(sink, names, cells, (size_t)width);
    }
    free(cells);
    free(names);
    return code == SQLITE_DONE ? OK : sqlite_fail(sqlite3_db_handle(statement), err);
}

static status execute(connection *link, const char *const *statements, size_t count, row_sink *sink,
                      error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *rest = statements[i]; *rest;) {
            sqlite3_stmt *statement;
            if (sqlite3_prepare_v2(sqlite_database(link), rest, -1, &statement, &rest) != SQLITE_OK)
                return sqlite_fail(sqlite_database(link), err);
            status outcome = statement ? run(statement, sink, err) : OK;
            sqlite3_finalize(statement);
            TRY(outcome);
        }
    }
    return OK;
}

static status describe(connection *link, const char *query, row_sink *sink, error *err)
{
    static const char *const names[] = {"name", "type"};
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(sqlite_database(link), query, -1, &statement, NULL) != SQLITE_OK)
        return sqlite_fail(sqlite_database(link), err);
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *name = sqlite3_column_name(statement, i), *type = sqlite3_column_decltype(statement, i);
        value cells[] = {value_of_bytes(VALUE_TEXT, name, strlen(name)),
                         value_of_bytes(VALUE_TEXT, type ? type : "", type ? strlen(type) : 0)};
        sink->take(sink, names, cells, COUNT_OF(cells));
    }
    sqlite3_finalize(statement);
    return OK;
}

/* migrate_lock() is 1 if this connection now has the file to itself among runs of this program. An flock does
 * not meet SQLite's own locks, so other programs can still read the file. */
static void take_lock(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    (void)arguments;
    sqlite_connection *self = sqlite3_user_data(context);
    if (self->lock < 0)
        self->lock = open(sqlite3_db_filename(self->database, "main"), O_RDONLY | O_CLOEXEC);
    sqlite3_result_int(context, self->lock >= 0 && flock(self->lock, LOCK_EX | LOCK_NB) == 0);
}

static void close_connection(connection *link)
{
    sqlite_connection *self = (sqlite_connection *)link;
    const char *path = sqlite3_db_filename(self->database, "main");
    struct stat file;
    if (self->created && path && stat(path, &file) == 0 && file.st_size == 0)
        (void)unlink(path); /* a refused run leaves nothing behind */
    sqlite3_close(self->database);
    if (self->lock >= 0)
        close(self->lock); /* only now: closing any descriptor of a file drops SQLite's locks on it */
    free(self);
}

static void start_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* its one mutex would serialise the readers */
    sqlite3_config(SQLITE_CONFIG_URI, 0);       /* a path is a path */
}

static status open_connection(const parameter *parameters, connection **opened, error *err)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);
    const char *path = parameter_find(parameters, "path");
    bool writes = parameter_find(parameters, "writes") != NULL;
    sqlite_connection *self = memory_zeroed(1, sizeof *self);
    *self = (sqlite_connection){
        .base.driver = &sqlite_driver, .lock = -1, .created = writes && access(path, F_OK)};
    int flags =
        SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
    if (sqlite3_open_v2(path, &self->database, flags, NULL) != SQLITE_OK) {
        char cause[128];
        error_set(err, ERROR_REFUSED, "%s",
                  strerror_r(sqlite3_system_errno(self->database), cause, sizeof cause));
        close_connection(&self->base);
        return FAILED;
    }
    sqlite3_busy_timeout(self->database, BUSY_TIMEOUT_MILLIS);
    sqlite3_db_config(self->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL); /* they ran in the source */
    sqlite3_create_function(self->database, "migrate_lock", 0, SQLITE_UTF8 | SQLITE_DIRECTONLY, self,
                            take_lock, NULL, NULL);
    sqlite_define_profile(self->database);
    *opened = &self->base;
    return OK;
}

const driver sqlite_driver = {
    .name = "sqlite",
    .connect = open_connection,
    .close = close_connection,
    .execute = execute,
    .describe = describe,
    .read_open = sqlite_read_open,
    .read = sqlite_read,
    .read_close = sqlite_read_close,
    .prepare = sqlite_prepare,
    .load = sqlite_load,
};
