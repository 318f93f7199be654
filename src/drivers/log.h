/* What the engine asks of a database's change log. A driver decodes rows; which tables they belong to, and
 * what a statement in the log means, it asks of a listener. */
#pragma once

#include "drivers/driver.h"

typedef enum change_kind { CHANGE_INSERT, CHANGE_UPDATE, CHANGE_DELETE, CHANGE_TRUNCATE } change_kind;

typedef struct change {
    change_kind kind;
    uint32_t table;
    uint64_t position; /* of the log, before the change's transaction */
    bool unchecked;    /* foreign keys did not act on it */
    size_t width;
    value *before, *after; /* NULL where the kind has no such row */
} change;

/* Stands for a value that the log leaves out. To all but these two functions it is NULL. */
static inline value value_absent(void)
{
    return (value){.kind = VALUE_NULL, .size = 1};
}

static inline bool value_is_absent(const value *cell)
{
    return cell->kind == VALUE_NULL && cell->size == 1;
}

/* One column of the logged rows. The dialect describes it under the same names. */
typedef struct log_field {
    size_t slot;      /* its place in a change's rows, from 1; 0 if it is not wanted */
    value_kind kind;  /* as a query would give it */
    const char *form; /* the dialect's word to its driver on how to decode it, or "" */
    int64_t size;     /* whatever number the form needs */
    const value *words;
    size_t word_count;
} log_field;

typedef struct log_table {
    struct log_table *next;
    value key;       /* how the log refers to it */
    uint32_t number; /* the listener's, from 1; 0 if the table is not followed */
    log_field *fields;
    size_t field_count;
    batch images; /* room for a row before and a row after */
    void *own;    /* the driver's, in `storage` */
    arena storage;
} log_table;

typedef struct log_listener {
    /* The rows are valid during the call. */
    MUST_CHECK status (*take)(struct log_listener *self, const change *made, error *err);

    /* Tells of anything but a row, in named values of which the first is `event`. If `table` is not NULL and
     * is followed, this calls log_table_bind and describes the fields. */
    MUST_CHECK status (*tell)(struct log_listener *self, const char *const *names, const value *cells,
                              size_t width, log_table *table, error *err);
} log_listener;

enum { LOG_BUCKETS = 1024 };

/* The first member of each driver's own reader. */
typedef struct log_reader {
    connection *connection;
    uint64_t position; /* rises; all transactions before it have been given, and none after it has ended */
    uint64_t stamp;    /* tells this log from another that has the same position; 0 if the driver cannot */
    int64_t time;      /* of the position, in seconds since 1970 */
    bool inside;       /* a transaction has begun since `position` */
    bool idle;         /* the server had nothing to send */
    log_table *tables[LOG_BUCKETS];
} log_reader;

typedef struct log_methods {
    /* The connection then serves nothing else. The parameters are those of the dialect's `log_open`. */
    MUST_CHECK status (*open)(connection *link, const parameter *parameters, uint64_t position,
                              log_reader **opened, error *err);

    /* Handles one event, or sets `idle` after a tenth of a second without one. */
    MUST_CHECK status (*step)(log_reader *log, log_listener *listener, error *err);

    /* Optional. Lets the server discard what precedes a position. */
    MUST_CHECK status (*confirm)(log_reader *log, uint64_t position, error *err);

    /* Does not use the connection, which may be closed already. */
    void (*close)(log_reader *log);
} log_methods;

/* NULL if no table has this key. */
log_table *log_table_find(log_reader *log, const void *key, size_t size);

/* A table that is not followed, in place of any that had this key. It lasts as long as the reader. */
log_table *log_table_add(log_reader *log, const void *key, size_t size);

/* Has a table followed, with zeroed fields. */
void log_table_bind(log_table *table, uint32_t number, size_t width, size_t field_count);

/* Starts a change of a followed table, with all its values absent. They go in `images`. */
change log_table_change(const log_reader *log, log_table *table, change_kind kind);

void log_free_tables(log_reader *log);

/* What is left of a message. Reading past its end gives zeros and sets `overrun`. */
typedef struct log_bytes {
    const unsigned char *at, *end;
    bool overrun;
} log_bytes;

static inline log_bytes log_contents(const buffer *whole)
{
    return (log_bytes){(unsigned char *)whole->bytes, (unsigned char *)whole->bytes + whole->size, false};
}

/* The next bytes; none if there are fewer. */
static inline log_bytes log_take(log_bytes *in, uint64_t size)
{
    in->overrun |= size > (uint64_t)(in->end - in->at);
    log_bytes taken = {in->at, in->at + (in->overrun ? 0 : size), in->overrun};
    in->at = in->overrun ? in->end : taken.end;
    return taken;
}

static inline size_t log_left(log_bytes in)
{
    return (size_t)(in.end - in.at);
}

static inline value log_text(log_bytes in)
{
    return value_of_bytes(VALUE_TEXT, in.at, log_left(in));
}

static inline value log_word(const char *word)
{
    return value_of_bytes(VALUE_TEXT, word, strlen(word));
}

static inline uint64_t log_big_endian(log_bytes *in, size_t size)
{
    uint64_t number = 0;
    for (log_bytes taken = log_take(in, size); taken.at < taken.end; taken.at++)
        number = number << 8 | *taken.at;
    return number;
}

static inline uint64_t log_little_endian(log_bytes *in, size_t size)
{
    uint64_t number = 0;
    for (log_bytes taken = log_take(in, size); taken.at < taken.end; taken.end--)
        number = number << 8 | taken.end[-1];
    return number;
}
