/* Turns a journal into rounds of set-wise work: of all changes to one key, only the outcome is left.
 *
 * Within a round, a table is brought up to date by completing its amended rows from the target, deleting its
 * removed rows, updating the updated ones, and inserting the amended and the added ones. Cascades come after
 * that, for all tables. */
#pragma once

#include "engine/journal.h"

typedef struct positions {
    const size_t *of; /* columns, from 0 */
    size_t count;
} positions;

typedef struct netting_rule {
    const char *const *names; /* of the values of a row */
    size_t width;
    positions key;        /* with none, rows are told apart by all their values */
    bool cascades;        /* deleting a row changes others, which the log does not show */
    positions watched;    /* and so does changing one of these columns */
    positions referenced; /* all the columns to which such foreign keys refer */
    bool dependent;       /* such a cascade may reach this table */
    bool updatable;       /* a row that keeps its key may be changed where it is */
} netting_rule;

typedef enum group_kind {
    GROUP_EMPTIED, /* the table was truncated before all else */
    GROUP_REMOVED, /* `before` was in the target */
    GROUP_ADDED,   /* `after` is new; its absent values are the defaults */
    GROUP_AMENDED, /* `after` takes its absent values from the target's row `before` */
    GROUP_UPDATED, /* `after` replaces the target's row of the same key, which keeps the absent values */
    GROUP_DELETE_CASCADES,
    GROUP_UPDATE_CASCADES,
    GROUP_RECORDS, /* nothing is netted: `after` is a row, and `before` has the RECORD_ values */
} group_kind;

enum { RECORD_OPERATION, RECORD_POSITION, RECORD_SEQUENCE, RECORD_ABSENT, RECORD_WIDTH };

typedef struct row_pair {
    const value *before, *after;
} row_pair;

/* Rows of one table that go the same way and lack the same values. */
typedef struct group {
    uint32_t table;
    group_kind kind;
    size_t width;
    const value *model; /* a row that lacks what all lack */
    buffer pairs;
    size_t bytes;    /* that the rows take in memory */
    size_t previous; /* of the table's groups, from 1 */
} group;

typedef struct netted_table {
    netting_rule rule;
    uint64_t counts[CHANGE_TRUNCATE + 1]; /* of changes since netting_start */
    size_t last_group;                    /* from 1 */
} netted_table;

/* All zeros but for the tables, which stay the caller's. */
typedef struct netting {
    netted_table *tables; /* by number; the first is unused */
    size_t table_count;

    /* Set these before netting_start. */
    bool records;      /* give each change as it is */
    bool strict;       /* end a round before a change to any row that a cascade may have touched */
    bool replaces;     /* no table is `updatable` */
    uint64_t sequence; /* the number of the last record */

    const journal *source;
    uint64_t place; /* after `changes` */
    journal_piece changes;
    size_t offset; /* of the next change */
    buffer scratch, entries, groups;
    buffer order; /* of the entries, by the first value of the key if that is a number or a time */
    uint32_t *slots;
    size_t slot_count;
    bool cascading; /* the round has a delete that cascades */
    arena storage;
} netting;

/* The journal must not change until its last round is done with. */
void netting_start(netting *self, const journal *source);

/* Gives the groups of the next round, which are valid until the next call; none at the end. After a failure,
 * `*table` is the one at fault, or 0. */
MUST_CHECK status netting_next(netting *self, const group **groups, size_t *count, uint32_t *table,
                               error *err);

void netting_free(netting *self);

/* Serves a group's rows in answer to any query. A pick from 1 up is that value of `after`; from -1 down, of
 * `before`. */
typedef struct group_source {
    connection base;
    reader cursor;
    const group *rows;
    const int64_t *picks;
    size_t given;
} group_source;

value group_pick(const row_pair *pair, int64_t pick);
connection *group_source_init(group_source *self, const group *rows, const int64_t *picks);
