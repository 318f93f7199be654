/* Rows out of and into PostgreSQL, by COPY. */
#include "drivers/postgresql/codec.h"
#include "drivers/postgresql/private.h"
#include "drivers/tabbed.h"

#include <stdlib.h>

/* The signature, no flags and no extension. */
static const char binary_header[19] = "PGCOPY\n\377\r\n";
static const char binary_trailer[2] = {'\377', '\377'};

typedef struct postgresql_reader {
    reader base;
    const postgresql_codec **codecs;
    char *message; /* the last one, which the batch may point into */
    bool relays, started, ended;
} postgresql_reader;

/* A lone column of this form stands for the whole row, as the server sends it and another takes it. */
static bool is_whole_tuple(const column *columns, size_t width)
{
    return width == 1 && strcmp(columns[0].wire, "tuple") == 0;
}

static const postgresql_codec **find_codecs(const column *columns, size_t width)
{
    const postgresql_codec **codecs = memory_zeroed(width, sizeof(void *));
    for (size_t i = 0; i < width; i++)
        codecs[i] = postgresql_codec_find(columns[i].wire);
    return codecs;
}

static status expect(PGconn *server, PGresult *result, ExecStatusType expected, error *err)
{
    status outcome = PQresultStatus(result) == expected ? OK : postgresql_fail(server, result, err);
    PQclear(result);
    return outcome;
}

/* After a failure the server skips the other queries. */
static status await_asked(connection *link, ExecStatusType expected, error *err)
{
    PGconn *server = postgresql_server(link);
    if (expect(server, PQgetResult(server), expected, err) == OK)
        return OK;
    ((postgresql_connection *)link)->asked = 0;
    (void)!postgresql_finish(server, NULL, NULL, &(error){0});
    return FAILED;
}

status postgresql_ask(connection *link, const char *const *queries, size_t count, error *err)
{
    postgresql_connection *self = (postgresql_connection *)link;
    if (self->asked > 0) /* PQexec skips the results that are left */
        TRY(expect(self->server, PQexec(self->server, ""), PGRES_EMPTY_QUERY, err));
    buffer script = {0};
    for (size_t i = 0; i < count; i++)
        buffer_print(&script, "COPY (%s\n) TO STDOUT (FORMAT binary);", queries[i]);
    bool sent = count == 0 || PQsendQuery(self->server, buffer_text(&script));
    buffer_free(&script);
    self->asked = sent ? count : 0;
    return sent ? OK : postgresql_fail(self->server, NULL, err);
}

status postgresql_read_open(connection *link, const char *query, const column *columns, size_t width,
                            reader **opened, error *err)
{
    size_t *asked = &((postgresql_connection *)link)->asked;
    if (*asked == 0)
        TRY(postgresql_ask(link, &query, 1, err));
    --*asked;
    TRY(await_asked(link, PGRES_COPY_OUT, err));
    postgresql_reader *self = memory_zeroed(1, sizeof *self);
    *self = (postgresql_reader){.base.connection = link,
                                .codecs = find_codecs(columns, width),
                                .relays = is_whole_tuple(columns, width)};
    *opened = &self->base;
    return OK;
}

/* Each message is one row. Gives a negative size at the end. */
static status next_message(postgresql_reader *self, int *size, error *err)
{
    PGconn *server = postgresql_server(self->base.connection);
    PQfreemem(self->message);
    *size = PQgetCopyData(server, &self->message, 0);
    if (*size >= 0)
        return OK;
    self->ended = true;
    if (*size != -1)
        return postgresql_fail(server, NULL, err);
    if (((postgresql_connection *)self->base.connection)->asked > 0)
        return await_asked(self->base.connection, PGRES_COMMAND_OK, err);
    return postgresql_finish(server, NULL, NULL, err);
}

status postgresql_read(reader *cursor, batch *rows, error *err)
{
    postgresql_reader *self = (postgresql_reader *)cursor;
    while (!self->ended && !batch_is_full(rows)) {
        int size;
        TRY(next_message(self, &size, err));
        size_t skipped = self->started ? 0 : sizeof binary_header;
        self->started = true;
        if (size <= (int)skipped)
            continue;
        const char *tuple = self->message + skipped;
        size_t length = (size_t)size - skipped;
        if (length == sizeof binary_trailer && memcmp(tuple, binary_trailer, length) == 0)
            continue;
        if (self->relays)
            *batch_add_row(rows) = batch_keep(rows, VALUE_BINARY, tuple, length);
        else if (!postgresql_decode_row(rows, self->codecs, tuple, length))
            return error_set(err, ERROR_OTHER,
                             "the server sent a row that does not match the table's columns");
    }
    return OK;
}

void postgresql_read_close(reader *cursor, bool drain)
{
    postgresql_reader *self = (postgresql_reader *)cursor;
    error ignored; /* the next statement meets it again */
    for (int size; drain && !self->ended && next_message(self, &size, &ignored) == OK;)
        ;
    PQfreemem(self->message);
    free(self->codecs);
    free(self);
}

/* libpq copies what it is given, so long runs go in pieces. A failure shows when the COPY is ended. */
static void send_bytes(PGconn *server, const char *bytes, size_t size)
{
    for (size_t piece; size > 0; bytes += piece, size -= piece) {
        piece = size < BATCH_BYTES * 2 ? size : BATCH_BYTES;
        (void)PQputCopyData(server, bytes, (int)piece);
    }
}

static void send_pending(void *server, buffer *out, const char *bytes, size_t size)
{
    send_bytes(server, out->bytes, out->size);
    send_bytes(server, bytes, size);
    out->size = 0;
}

static void relay_tuples(PGconn *server, buffer *out, const batch *rows)
{
    for (const value *tuple = rows->cells; tuple < rows->cells + rows->rows; tuple++) {
        if (tuple->size < BATCH_BYTES)
            buffer_add(out, tuple->bytes, tuple->size);
        else
            send_pending(server, out, tuple->bytes, tuple->size);
    }
}

static status send_rows(PGconn *server, const load_spec *spec, batch_source *source, uint64_t *sent,
                        error *err)
{
    bool binary = strcmp(spec->format, "binary") == 0;
    const postgresql_codec **codecs = find_codecs(spec->columns, spec->width);
    buffer out = {0};
    if (binary)
        buffer_add(&out, binary_header, sizeof binary_header);
    const batch *rows;
    status outcome;
    while ((outcome = source->next(source, &rows, err)) == OK && rows && PQstatus(server) == CONNECTION_OK) {
        if (!binary)
            tabbed_write(&out, spec->columns, rows);
        else if (is_whole_tuple(spec->columns, spec->width))
            relay_tuples(server, &out, rows);
        else
            for (size_t row = 0; row < rows->rows; row++)
                postgresql_encode_row(&out, codecs, batch_row(rows, row), spec->width, send_pending, server);
        send_pending(server, &out, NULL, 0);
        *sent += rows->rows;
    }
    send_pending(server, &out, binary_trailer, binary ? sizeof binary_trailer : 0);
    buffer_free(&out);
    free(codecs);
    return outcome;
}

status postgresql_load(connection *link, const load_spec *spec, batch_source *source, error *err)
{
    PGconn *server = postgresql_server(link);
    uint64_t sent = 0, stored = 0;
    TRY(expect(server, PQexec(server, spec->bulk), PGRES_COPY_IN, err));
    if (send_rows(server, spec, source, &sent, err) != OK) {
        error ignored; /* it only echoes that the COPY was given up */
        if (PQputCopyEnd(server, "the source failed") == 1)
            (void)!postgresql_finish(server, NULL, NULL, &ignored);
        return FAILED;
    }
    if (PQputCopyEnd(server, NULL) != 1)
        return postgresql_fail(server, NULL, err);
    TRY(postgresql_finish(server, NULL, &stored, err));
    return driver_check_count(sent, stored, err);
}

void postgresql_spell(buffer *out, const load_spec *spec, const batch *rows)
{
    tabbed_write_insert(out, spec, &(literal_style){.prefix = "E", .binary_prefix = "E"}, rows);
}
