/* Rows out of MySQL or MariaDB. A lone query is prepared, for the binary protocol. Queries that are asked
 * together come as text, since MySQL prepares only one at a time. Both ways give the very same values. */
#include "drivers/mysql/codec.h"
#include "drivers/mysql/private.h"

#include <stdlib.h>

typedef struct maria_reader {
    reader base;
    const column *columns;
    MYSQL_RES *text; /* NULL if the query is prepared, and so has the next two */
    MYSQL_STMT *statement;
    maria_decoder **decoders;
    batch *rows; /* being filled */
    bool ended;
} maria_reader;

/* After a failure the server skips the other queries. */
static status fail_asked(maria_connection *link, error *err)
{
    link->asked = 0;
    return maria_fail(link->server, NULL, err);
}

static status next_asked(maria_connection *link, MYSQL_RES **result, error *err)
{
    link->asked--;
    *result = mysql_next_result(link->server) == 0 ? mysql_use_result(link->server) : NULL;
    return *result ? OK : fail_asked(link, err);
}

/* Skips the rest of a result, which may be NULL, and all that follow it. */
static status skip_asked(maria_connection *link, MYSQL_RES *result, error *err)
{
    for (;;) {
        mysql_free_result(result);
        if (result && mysql_errno(link->server))
            return fail_asked(link, err);
        if (link->asked == 0)
            return OK;
        TRY(next_asked(link, &result, err));
    }
}

/* The first statement is a stand-in, so that each query's result is a next one. */
status maria_ask(connection *link, const char *const *queries, size_t count, error *err)
{
    maria_connection *self = (maria_connection *)link;
    TRY(skip_asked(self, NULL, err));
    if (count == 0)
        return OK;
    buffer script = {0};
    buffer_add_text(&script, "DO 0;");
    driver_write_script(&script, queries, count);
    int failed = mysql_real_query(self->server, buffer_text(&script), script.size);
    buffer_free(&script);
    self->asked = count;
    return failed ? fail_asked(self, err) : OK;
}

/* A FLOAT is printed with six digits, and a DOUBLE with no more decimals than it declares. */
static bool is_rounded(MYSQL_RES *result)
{
    enum { ANY_DECIMALS = 31 };
    for (const MYSQL_FIELD *field; (field = mysql_fetch_field(result));)
        if (field->type == MYSQL_TYPE_FLOAT ||
            (field->type == MYSQL_TYPE_DOUBLE && field->decimals < ANY_DECIMALS))
            return true;
    return false;
}

/* Gives NULL if the query must be prepared. The dialect widens such columns as would be rounded, but cannot
 * know the type of a user's expression. */
static status open_text(maria_connection *link, MYSQL_RES **text, error *err)
{
    MYSQL_RES *result = NULL;
    if (link->asked > 0)
        TRY(next_asked(link, &result, err));
    if (result && is_rounded(result))
        return skip_asked(link, result, err);
    *text = result;
    return OK;
}

/* The library calls this with each cell's place in the packet, which spares a copy into bound buffers. */
static void take_cell(void *context, unsigned index, unsigned char **at)
{
    maria_reader *self = context;
    batch_row(self->rows, self->rows->rows)[index] =
        at ? self->decoders[index](self->rows, self->columns[index].kind, (const unsigned char **)at)
           : value_null();
}

static status open_prepared(maria_reader *self, const char *query, error *err)
{
    MYSQL *server = maria_server(self->base.connection);
    self->statement = mysql_stmt_init(server);
    if (mariadb_stmt_execute_direct(self->statement, query, strlen(query)))
        return maria_fail(server, self->statement, err);
    size_t width = mysql_stmt_field_count(self->statement);
    const MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(self->statement);
    self->decoders = memory_zeroed(width, sizeof *self->decoders);
    for (size_t i = 0; i < width; i++)
        self->decoders[i] = maria_decoder_find(fields[i].type, fields[i].flags & UNSIGNED_FLAG);
    mysql_stmt_attr_set(self->statement, STMT_ATTR_CB_USER_DATA, self);
    mysql_stmt_attr_set(self->statement, STMT_ATTR_CB_RESULT, __extension__(const void *) take_cell);
    return OK;
}

static status open_result(maria_reader *self, const char *query, size_t width, error *err)
{
    TRY(open_text((maria_connection *)self->base.connection, &self->text, err));
    if (!self->text)
        TRY(open_prepared(self, query, err));
    if (width != (self->text ? mysql_num_fields(self->text) : mysql_stmt_field_count(self->statement)))
        return error_set(err, ERROR_OTHER, "the result does not match the table's columns");
    return OK;
}

status maria_read_open(connection *link, const char *query, const column *columns, size_t width,
                       reader **opened, error *err)
{
    maria_reader *self = memory_zeroed(1, sizeof *self);
    *self = (maria_reader){.base.connection = link, .columns = columns};
    if (open_result(self, query, width, err) != OK) {
        maria_read_close(&self->base, true);
        return FAILED;
    }
    *opened = &self->base;
    return OK;
}

static status read_text_row(maria_reader *self, error *err)
{
    maria_connection *link = (maria_connection *)self->base.connection;
    MYSQL_ROW row = mysql_fetch_row(self->text);
    self->ended = !row;
    if (!row)
        return mysql_errno(link->server) ? fail_asked(link, err) : OK;
    const unsigned long *sizes = mysql_fetch_lengths(self->text);
    const MYSQL_FIELD *fields = mysql_fetch_fields(self->text);
    value *cells = batch_add_row(self->rows);
    for (size_t i = 0; i < self->rows->width; i++)
        cells[i] = row[i]
                       ? maria_text_value(self->rows, self->columns[i].kind, fields[i].type, row[i], sizes[i])
                       : value_null();
    return OK;
}

static status read_prepared_row(maria_reader *self, error *err)
{
    int code = mysql_stmt_fetch(self->statement);
    self->ended = code != 0;
    if (code == 0)
        self->rows->rows++;
    else if (code != MYSQL_NO_DATA)
        return maria_fail(maria_server(self->base.connection), self->statement, err);
    return OK;
}

status maria_read(reader *cursor, batch *rows, error *err)
{
    maria_reader *self = (maria_reader *)cursor;
    self->rows = rows;
    while (!self->ended && !batch_is_full(rows))
        TRY(self->text ? read_text_row(self, err) : read_prepared_row(self, err));
    return OK;
}

/* The library skips the rows that are left. */
void maria_read_close(reader *cursor, bool drain)
{
    maria_reader *self = (maria_reader *)cursor;
    if (!self->ended && !drain)
        maria_hang_up(maria_server(cursor->connection));
    mysql_free_result(self->text);
    if (self->statement)
        mysql_stmt_close(self->statement);
    free(self->decoders);
    free(self);
}

static void describe_field(const MYSQL_FIELD *field, row_sink *sink)
{
    static const char *const names[] = {"name", "type", "length", "decimals", "unsigned", "binary", "format"};
    enum { BINARY_CHARSET = 63 };
    MARIADB_CONST_STRING format = {0};
    if (mariadb_field_attr(&format, field, MARIADB_FIELD_ATTR_DATA_TYPE_NAME) || !format.length)
        (void)mariadb_field_attr(&format, field, MARIADB_FIELD_ATTR_FORMAT_NAME);
    value cells[] = {
        value_of_bytes(VALUE_TEXT, field->name, strlen(field->name)),
        value_of_integer(VALUE_INTEGER, field->type),
        value_of_integer(VALUE_INTEGER, (int64_t)field->length),
        value_of_integer(VALUE_INTEGER, field->decimals),
        value_of_integer(VALUE_BOOLEAN, (field->flags & UNSIGNED_FLAG) != 0),
        value_of_integer(VALUE_BOOLEAN, field->charsetnr == BINARY_CHARSET),
        format.length ? value_of_bytes(VALUE_TEXT, format.str, format.length) : value_null(),
    };
    sink->take(sink, names, cells, COUNT_OF(cells));
}

status maria_describe(connection *link, const char *query, row_sink *sink, error *err)
{
    MYSQL_STMT *statement = mysql_stmt_init(maria_server(link));
    status outcome = mysql_stmt_prepare(statement, query, strlen(query))
                         ? maria_fail(maria_server(link), statement, err)
                         : OK;
    for (unsigned i = 0; outcome == OK && i < mysql_stmt_field_count(statement); i++)
        describe_field(&mariadb_stmt_fetch_fields(statement)[i], sink);
    mysql_stmt_close(statement);
    return outcome;
}
