/* Rows out of MySQL or MariaDB, by the binary protocol of prepared statements. */
#include "drivers/mysql/codec.h"
#include "drivers/mysql/private.h"

#include <stdlib.h>

typedef struct maria_reader {
    reader base;
    MYSQL_STMT *statement;
    const column *columns;
    maria_decoder **decoders;
    batch *rows; /* being filled */
    bool ended;
} maria_reader;

/* The library calls this with each cell's place in the packet, which spares a copy into bound buffers. */
static void take_cell(void *context, unsigned index, unsigned char **at)
{
    maria_reader *self = context;
    batch_row(self->rows, self->rows->rows)[index] =
        at ? self->decoders[index](self->rows, self->columns[index].kind, (const unsigned char **)at)
           : value_null();
}

static void end_reading(maria_connection *link)
{
    if (link->reading)
        mysql_stmt_close(link->reading); /* it skips the results that are left */
    link->reading = NULL;
    link->asked = 0;
}

static status start_reading(maria_connection *link, const char *statement, error *err)
{
    link->reading = mysql_stmt_init(link->server);
    if (mariadb_stmt_execute_direct(link->reading, statement, strlen(statement)) == 0)
        return OK;
    maria_fail(link->server, link->reading, err);
    end_reading(link);
    return FAILED;
}

/* Only MariaDB can prepare several queries as one. The first result is a stand-in, so that each of theirs is
 * a next one. */
status maria_ask(connection *link, const char *const *queries, size_t count, error *err)
{
    maria_connection *self = (maria_connection *)link;
    end_reading(self);
    if (count == 0 || !mariadb_connection(self->server))
        return OK;
    buffer block = {0};
    buffer_add_text(&block, "BEGIN NOT ATOMIC SELECT 1 LIMIT 0;");
    for (size_t i = 0; i < count; i++)
        buffer_print(&block, "%s\n;", queries[i]);
    buffer_add_text(&block, "END");
    status outcome = start_reading(self, buffer_text(&block), err);
    buffer_free(&block);
    TRY(outcome);
    self->asked = count;
    return mysql_stmt_fetch(self->reading) == MYSQL_NO_DATA ? OK
                                                            : maria_fail(self->server, self->reading, err);
}

static status open_result(maria_connection *link, const char *query, size_t width, error *err)
{
    if (link->asked == 0) {
        TRY(start_reading(link, query, err));
    } else {
        link->asked--;
        if (mysql_stmt_next_result(link->reading) != 0)
            return maria_fail(link->server, link->reading, err);
    }
    if (mysql_stmt_field_count(link->reading) != width)
        return error_set(err, ERROR_OTHER, "the result does not match the table's columns");
    return OK;
}

status maria_read_open(connection *link, const char *query, const column *columns, size_t width,
                       reader **opened, error *err)
{
    maria_connection *own = (maria_connection *)link;
    if (open_result(own, query, width, err) != OK) {
        end_reading(own);
        return FAILED;
    }
    maria_reader *self = memory_zeroed(1, sizeof *self);
    *self = (maria_reader){.base.connection = link,
                           .statement = own->reading,
                           .columns = columns,
                           .decoders = memory_zeroed(width, sizeof *self->decoders)};
    const MYSQL_FIELD *fields = mariadb_stmt_fetch_fields(self->statement);
    for (size_t i = 0; i < width; i++)
        self->decoders[i] = maria_decoder_find(fields[i].type, fields[i].flags & UNSIGNED_FLAG);
    mysql_stmt_attr_set(self->statement, STMT_ATTR_CB_USER_DATA, self);
    mysql_stmt_attr_set(self->statement, STMT_ATTR_CB_RESULT, __extension__(const void *) take_cell);
    *opened = &self->base;
    return OK;
}

status maria_read(reader *cursor, batch *rows, error *err)
{
    maria_reader *self = (maria_reader *)cursor;
    self->rows = rows;
    while (!self->ended && !batch_is_full(rows)) {
        int code = mysql_stmt_fetch(self->statement);
        self->ended = code != 0;
        if (code == 0)
            rows->rows++;
        else if (code != MYSQL_NO_DATA)
            return maria_fail(maria_server(cursor->connection), self->statement, err);
    }
    return OK;
}

void maria_read_close(reader *cursor, bool drain)
{
    maria_reader *self = (maria_reader *)cursor;
    maria_connection *link = (maria_connection *)cursor->connection;
    if (!self->ended && !drain)
        maria_hang_up(link->server);
    if (!self->ended || link->asked == 0)
        end_reading(link);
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
