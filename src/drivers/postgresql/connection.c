/* Logging in to PostgreSQL, running statements, and what its errors mean. */
#include "drivers/postgresql/private.h"

#include <stdlib.h>

static error_kind classify(PGconn *server, const char *state)
{
    static const struct {
        const char *prefix;
        error_kind kind;
    } states[] = {
        {"08", ERROR_CONNECTION},  {"57P", ERROR_CONNECTION}, {"57014", ERROR_CONNECTION},
        {"53", ERROR_RESOURCE},    {"58", ERROR_RESOURCE},    {"40", ERROR_CONFLICT},
        {"55P03", ERROR_CONFLICT}, {"22", ERROR_UNFIT},       {"23", ERROR_UNFIT},
        {"54000", ERROR_UNFIT},    {"42P07", ERROR_EXISTS},   {"42710", ERROR_EXISTS},
        {"42723", ERROR_EXISTS},   {"42P01", ERROR_MISSING},
    };
    if (!state || PQstatus(server) == CONNECTION_BAD)
        return ERROR_CONNECTION;
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (strncmp(state, states[i].prefix, strlen(states[i].prefix)) == 0)
            return states[i].kind;
    return ERROR_OTHER;
}

status postgresql_fail(PGconn *server, const PGresult *result, error *err)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!message)
        message = PQerrorMessage(server);
    error_kind kind = classify(server, state);
    int size = (int)strcspn(message, "\n");
    /* The detail of a CHECK or NOT NULL only repeats the whole row. */
    if (detail && !(state && (strcmp(state, "23514") == 0 || strcmp(state, "23502") == 0)))
        return error_set(err, kind, "%.*s (%s)", size, message, detail);
    error_set(err, kind, "%.*s", size, message);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT); /* it names the setting to raise */
    return kind == ERROR_RESOURCE && hint ? error_hint(err, "%s", hint) : FAILED;
}

static void give_rows(const PGresult *result, row_sink *sink)
{
    int width = PQnfields(result);
    const char **names = memory_zeroed((size_t)width, sizeof *names);
    value *cells = memory_zeroed((size_t)width, sizeof *cells);
    for (int i = 0; i < width; i++)
        names[i] = PQfname(result, i);
    for (int row = 0; row < PQntuples(result); row++) {
        for (int i = 0; i < width; i++)
            cells[i] = PQgetisnull(result, row, i) ? value_null()
                                                   : value_of_bytes(VALUE_TEXT, PQgetvalue(result, row, i),
                                                                    (size_t)PQgetlength(result, row, i));
        sink->take(sink, names, cells, (size_t)width);
    }
    free(cells);
    free(names);
}

/* SQL has no function for the rows that the last statement changed, and RETURNING slows an UPDATE by a
 * twentieth. So a result whose column has this name gives that number. */
static const char *const changed_name[] = {"_migrate_changed"};

static bool asks_for_changed(const PGresult *result)
{
    return PQnfields(result) == 1 && strcmp(PQfname(result, 0), *changed_name) == 0;
}

status postgresql_finish(PGconn *server, row_sink *sink, uint64_t *affected, error *err)
{
    status outcome = OK;
    value changed = value_of_integer(VALUE_INTEGER, 0);
    for (PGresult *result; (result = PQgetResult(server)); PQclear(result)) {
        ExecStatusType state = PQresultStatus(result);
        if (state == PGRES_COPY_IN || state == PGRES_COPY_OUT || state == PGRES_COPY_BOTH) {
            PQclear(result);
            return PQstatus(server) == CONNECTION_BAD
                       ? postgresql_fail(server, NULL, err)
                       : error_set(err, ERROR_OTHER, "COPY cannot be used here");
        }
        if (state == PGRES_FATAL_ERROR && outcome == OK)
            outcome = postgresql_fail(server, result, err);
        else if (state == PGRES_TUPLES_OK && sink && asks_for_changed(result))
            sink->take(sink, changed_name, &changed, 1);
        else if (state == PGRES_TUPLES_OK && sink)
            give_rows(result, sink);
        else
            changed.integer = strtoll(PQcmdTuples(result), NULL, 10);
    }
    if (affected)
        *affected = (uint64_t)changed.integer;
    if (outcome != OK && PQstatus(server) == CONNECTION_BAD)
        err->kind = ERROR_CONNECTION;
    return outcome;
}

static status execute(connection *link, const char *const *statements, size_t count, row_sink *sink,
                      error *err)
{
    PGconn *server = postgresql_server(link);
    buffer script = {0};
    driver_write_script(&script, statements, count);
    int sent = PQsendQuery(server, buffer_text(&script));
    buffer_free(&script);
    return sent ? postgresql_finish(server, sink, NULL, err) : postgresql_fail(server, NULL, err);
}

static status describe(connection *link, const char *query, row_sink *sink, error *err)
{
    static const char *const names[] = {"name", "oid", "modifier"};
    PGconn *server = postgresql_server(link);
    if (!PQsendPrepare(server, "", query, 0, NULL))
        return postgresql_fail(server, NULL, err);
    TRY(postgresql_finish(server, NULL, NULL, err));
    PGresult *result = PQdescribePrepared(server, "");
    status outcome = PQresultStatus(result) == PGRES_COMMAND_OK ? OK : postgresql_fail(server, result, err);
    for (int i = 0; i < PQnfields(result); i++) {
        value cells[] = {value_of_bytes(VALUE_TEXT, PQfname(result, i), strlen(PQfname(result, i))),
                         value_of_integer(VALUE_INTEGER, PQftype(result, i)),
                         value_of_integer(VALUE_INTEGER, PQfmod(result, i))};
        sink->take(sink, names, cells, COUNT_OF(cells));
    }
    PQclear(result);
    return outcome;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static status open_connection(const parameter *parameters, connection **opened, error *err)
{
    size_t count = 0;
    while (parameters[count].name)
        count++;
    const char **names = memory_zeroed(count + 1, sizeof *names),
               **texts = memory_zeroed(count + 1, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        names[i] = parameters[i].name;
        texts[i] = parameters[i].text;
    }
    PGconn *server = PQconnectdbParams(names, texts, 0);
    free(names);
    free(texts);
    if (PQstatus(server) != CONNECTION_OK) {
        postgresql_fail(server, NULL, err);
        PQfinish(server);
        return FAILED;
    }
    PQsetNoticeProcessor(server, ignore_notice, NULL);
    if (!parameter_find(parameters, "keepalives") && !parameter_find(parameters, "keepalives_idle"))
        driver_watch_socket(PQsocket(server));
    postgresql_connection *link = memory_zeroed(1, sizeof *link);
    *link = (postgresql_connection){.base.driver = &postgresql_driver, .server = server};
    *opened = &link->base;
    return OK;
}

static void close_connection(connection *link)
{
    PQfinish(postgresql_server(link));
    free(link);
}

const driver postgresql_driver = {
    .name = "postgresql",
    .connect = open_connection,
    .close = close_connection,
    .execute = execute,
    .describe = describe,
    .ask = postgresql_ask,
    .read_open = postgresql_read_open,
    .read = postgresql_read,
    .read_close = postgresql_read_close,
    .load = postgresql_load,
    .spell = postgresql_spell,
    .log = &postgresql_log_methods,
};
