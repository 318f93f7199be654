/* What the engine asks of a database. A driver speaks the wire protocol; all SQL comes from its dialect.
 *
 * A connection is used by one thread at a time. A driver gives each error its kind: the engine retries, sets
 * rows aside and resumes by kind alone. No message holds a password. */
#pragma once

#include "base/buffer.h"
#include "model/batch.h"
#include "model/column.h"

typedef struct driver driver;

/* The first member of each driver's own connection and reader. */
typedef struct connection {
    const driver *driver;
} connection;

typedef struct reader {
    connection *connection;
} reader;

/* A list of these ends with a NULL name. */
typedef struct parameter {
    const char *name, *text;
} parameter;

/* Takes the rows of a small query: text, or whatever kind the engine gives without being told. The arguments
 * are valid during the call. */
typedef struct row_sink {
    void (*take)(struct row_sink *self, const char *const *names, const value *cells, size_t width);
} row_sink;

/* How to put rows into one table; from the dialect's `load`. */
typedef struct load_spec {
    const column *columns;
    size_t width;
    const char *bulk;        /* the statement that opens the bulk protocol, or "" */
    const char *format;      /* the dialect's word to its driver on that protocol, or "" */
    const char *insert_head; /* "INSERT INTO t (a, b) VALUES " */
    const char *insert_row;  /* "(?, ?)", with one placeholder for each column */
    size_t packet_bytes;     /* the most that the server takes in one request */
    bool replaces;           /* the target may also count the rows that these take the place of */
} load_spec;

struct driver {
    const char *name;

    /* The parameters are those of the dialect's `parameters`. */
    MUST_CHECK status (*connect)(const parameter *parameters, connection **opened, error *err);

    /* Rolls back whatever is open. Does not wait for the rest of a result. */
    void (*close)(connection *link);

    /* Runs statements in order until one fails, in as few round trips as the protocol allows.
     * `sink` may be NULL. */
    MUST_CHECK status (*execute)(connection *link, const char *const *statements, size_t count,
                                 row_sink *sink, error *err);

    /* Optional. Gives `sink` one row for each result column of a query, without running it: `name`, and
     * whatever the dialect needs to know its type. */
    MUST_CHECK status (*describe)(connection *link, const char *query, row_sink *sink, error *err);

    /* Optional. Discards what was asked before, and sends queries at one stroke. The connection's next uses
     * must be to read them, in order, or to ask again. */
    MUST_CHECK status (*ask)(connection *link, const char *const *queries, size_t count, error *err);

    /* Starts a query whose result streams. `columns` must outlive the reader. */
    MUST_CHECK status (*read_open)(connection *link, const char *query, const column *columns, size_t width,
                                   reader **opened, error *err);

    /* Adds rows to an empty batch until it is full; adds none at the end of the result. A value is of its
     * column's kind where that is cheap, and otherwise of any kind that holds it exactly, such as text. */
    MUST_CHECK status (*read)(reader *cursor, batch *rows, error *err);

    /* Optional. Before the end of the result: with `drain`, skips the rest, so that the connection and its
     * snapshot stay usable; without, the connection may be left fit only for closing. */
    void (*read_close)(reader *cursor, bool drain);

    /* Stores every row of `source` inside the caller's transaction, or fails; if the target refused or would
     * have altered a row, as ERROR_UNFIT. After a failure the connection can still roll back. The values have
     * been checked against the columns: each is NULL or of its column's kind, apart from VALUE_ANY and
     * `holds_bad_dates`. */
    MUST_CHECK status (*load)(connection *link, const load_spec *spec, batch_source *source, error *err);

    /* Optional. Does in place, on another thread, some of what `load` would do to such rows. */
    void (*prepare)(batch *rows, const load_spec *spec);

    /* Optional. Appends an INSERT that holds such rows as literals, which can share a round trip. */
    void (*spell)(buffer *out, const load_spec *spec, const batch *rows);

    /* Optional; see log.h. */
    const struct log_methods *log;
};

/* Fails if there is no such driver, or this build leaves it out. */
MUST_CHECK status driver_find(const char *name, const driver **found, error *err);

/* NULL if the list has no such name. */
const char *parameter_find(const parameter *parameters, const char *name);

/* Appends the INSERT of `rows` rows of placeholders. */
void driver_write_insert(buffer *out, const load_spec *spec, size_t rows);

/* Appends statements as one text, for protocols that take several at once. */
void driver_write_script(buffer *out, const char *const *statements, size_t count);

/* Fails, as ERROR_UNFIT, if the target did not store as many rows as it was sent. */
MUST_CHECK status driver_check_count(uint64_t sent, uint64_t stored, error *err);

/* Has the kernel give up on a peer that stays silent, so that a dead link cannot hang a run. */
void driver_watch_socket(int descriptor);
