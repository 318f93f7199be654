/* Logging in to MySQL or MariaDB, running statements, and what their errors mean. */
#include "drivers/mysql/private.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { CONNECT_TIMEOUT_SECONDS = 15, PACKET_LIMIT_BYTES = 1 << 30, NET_BUFFER_BYTES = 64 * 1024 };

/* Numbers that MySQL and MariaDB do not share, and that the library's header may lack. */
enum {
    MYSQL_DUPLICATE_CHECK = 3822,
    MYSQL_CHECK_VIOLATED = 3819,
    MYSQL_CHARSET_LACKS_CHARACTER = 3988,
    MARIADB_CONNECTION_KILLED = 1927
};

static error_kind classify(unsigned number, const char *state, const char *message)
{
    switch (number) {
    case CR_CONNECTION_ERROR:
    case CR_CONN_HOST_ERROR:
    case CR_SERVER_GONE_ERROR:
    case CR_SERVER_LOST:
    case CR_SSL_CONNECTION_ERROR:
    case CR_ERR_NET_READ:
    case CR_ERR_NET_WRITE:
    case ER_QUERY_INTERRUPTED:
    case MARIADB_CONNECTION_KILLED:
        return ERROR_CONNECTION;
    case ER_NET_PACKET_TOO_LARGE:
        return ERROR_RESOURCE;
    case ER_LOCK_DEADLOCK:
    case ER_LOCK_WAIT_TIMEOUT:
        return ERROR_CONFLICT;
    case ER_RECORD_FILE_FULL:
    case ER_DISK_FULL:
    case ER_GET_ERRNO:
    case ER_ERROR_ON_WRITE:
    case ER_OUT_OF_RESOURCES:
    case ER_TEMP_FILE_WRITE_FAILURE:
        return ERROR_RESOURCE;
    case ER_CANT_CREATE_TABLE: /* MariaDB gives only the storage engine's number, in the text */
        return strstr(message, ": 121 ")  ? ERROR_EXISTS
               : strstr(message, ": 28 ") ? ERROR_RESOURCE
                                          : ERROR_OTHER;
    case ER_TABLE_EXISTS_ERROR:
    case ER_DUP_KEYNAME:
    case ER_DUP_FIELDNAME:
    case ER_MULTIPLE_PRI_KEY:
    case ER_SP_ALREADY_EXISTS:
    case ER_TRG_ALREADY_EXISTS:
    case ER_EVENT_ALREADY_EXISTS:
    case ER_DUP_CONSTRAINT_NAME:
    case MYSQL_DUPLICATE_CHECK:
        return ERROR_EXISTS;
    case ER_NO_SUCH_TABLE:
    case ER_FILE_NOT_FOUND:
        return ERROR_MISSING;
    case WARN_DATA_TRUNCATED:
    case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
    case ER_NO_PARTITION_FOR_GIVEN_VALUE:
    case MYSQL_CHECK_VIOLATED:
    case MYSQL_CHARSET_LACKS_CHARACTER:
        return ERROR_UNFIT;
    default:
        return strncmp(state, "08", 2) == 0                                   ? ERROR_CONNECTION
               : strncmp(state, "22", 2) == 0 || strncmp(state, "23", 2) == 0 ? ERROR_UNFIT
                                                                              : ERROR_OTHER;
    }
}

status maria_fail(MYSQL *server, MYSQL_STMT *statement, error *err)
{
    /* An error in the middle of a result is recorded on the connection alone. */
    bool own = statement && mysql_stmt_errno(statement) != 0;
    const char *message = own ? mysql_stmt_error(statement) : mysql_error(server);
    error_kind kind = own ? classify(mysql_stmt_errno(statement), mysql_stmt_sqlstate(statement), message)
                          : classify(mysql_errno(server), mysql_sqlstate(server), message);
    return error_set(err, kind, "%s", message);
}

void maria_hang_up(MYSQL *server)
{
    (void)shutdown(mysql_get_socket(server), SHUT_RDWR);
}

static void give_rows(MYSQL_RES *result, row_sink *sink)
{
    size_t width = mysql_num_fields(result);
    const char **names = memory_zeroed(width, sizeof *names);
    value *cells = memory_zeroed(width, sizeof *cells);
    for (size_t i = 0; i < width; i++)
        names[i] = mysql_fetch_fields(result)[i].name;
    for (MYSQL_ROW row; (row = mysql_fetch_row(result));) {
        const unsigned long *sizes = mysql_fetch_lengths(result);
        for (size_t i = 0; i < width; i++)
            cells[i] = row[i] ? value_of_bytes(VALUE_TEXT, row[i], sizes[i]) : value_null();
        sink->take(sink, names, cells, width);
    }
    free(cells);
    free(names);
}

static status execute(connection *link, const char *const *statements, size_t count, row_sink *sink,
                      error *err)
{
    MYSQL *server = maria_server(link);
    buffer script = {0};
    driver_write_script(&script, statements, count);
    int next = mysql_real_query(server, buffer_text(&script), script.size) ? 1 : 0;
    buffer_free(&script);
    for (; next == 0; next = mysql_next_result(server)) {
        MYSQL_RES *result = mysql_store_result(server);
        if (!result && mysql_field_count(server) > 0)
            return maria_fail(server, NULL, err);
        if (result && sink)
            give_rows(result, sink);
        mysql_free_result(result);
    }
    return next < 0 ? OK : maria_fail(server, NULL, err);
}

static void set_options(MYSQL *server, const parameter *parameters)
{
    static const struct {
        const char *name;
        enum mysql_option option;
    } texts[] = {
        {"ssl-ca", MYSQL_OPT_SSL_CA},         {"ssl-capath", MYSQL_OPT_SSL_CAPATH},
        {"ssl-cert", MYSQL_OPT_SSL_CERT},     {"ssl-key", MYSQL_OPT_SSL_KEY},
        {"ssl-cipher", MYSQL_OPT_SSL_CIPHER}, {"ssl-crl", MYSQL_OPT_SSL_CRL},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (parameter_find(parameters, texts[i].name))
            mysql_optionsv(server, texts[i].option, parameter_find(parameters, texts[i].name));
    const char *timeout = parameter_find(parameters, "connect-timeout");
    unsigned seconds = timeout ? (unsigned)strtoul(timeout, NULL, 10) : CONNECT_TIMEOUT_SECONDS;
    mysql_optionsv(server, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_optionsv(server, MYSQL_OPT_SSL_ENFORCE, &(my_bool){parameter_find(parameters, "tls") != NULL});
    mysql_optionsv(server, MYSQL_OPT_SSL_VERIFY_SERVER_CERT,
                   &(my_bool){parameter_find(parameters, "tls-verify-host") != NULL});
    mysql_optionsv(server, MYSQL_OPT_LOCAL_INFILE, &(unsigned){1});
    mysql_optionsv(server, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(server, MYSQL_READ_DEFAULT_GROUP, "migrate"); /* and [client], as the native client does */
}

static void start_library(void)
{
    mysql_library_init(0, NULL, NULL);
    /* These two are process-wide in the library. */
    mysql_optionsv(NULL, MYSQL_OPT_MAX_ALLOWED_PACKET, &(size_t){PACKET_LIMIT_BYTES});
    MYSQL *any = mysql_init(NULL);
    mysql_optionsv(any, MYSQL_OPT_NET_BUFFER_LENGTH, &(size_t){NET_BUFFER_BYTES});
    mysql_close(any);
}

static status log_in(MYSQL *server, const parameter *parameters, error *err)
{
    const char *port = parameter_find(parameters, "port"), *tls = parameter_find(parameters, "tls");
    set_options(server, parameters);
    if (port && !parameter_find(parameters, "socket")) /* else `localhost` would mean the socket */
        mysql_optionsv(server, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
    if (!mysql_real_connect(server, parameter_find(parameters, "host"), parameter_find(parameters, "user"),
                            parameter_find(parameters, "password"), parameter_find(parameters, "database"),
                            port ? (unsigned)strtoul(port, NULL, 10) : 0,
                            parameter_find(parameters, "socket"),
                            CLIENT_MULTI_STATEMENTS | CLIENT_MULTI_RESULTS | CLIENT_FOUND_ROWS))
        return maria_fail(server, NULL, err);
    if (tls && strcmp(tls, "required") == 0 && !mysql_get_ssl_cipher(server))
        return error_set(err, ERROR_REFUSED, "TLS is required, but the server does not offer it");
    /* An option file may have asked for either. A silent reconnect would lose the snapshot. */
    mysql_optionsv(server, MYSQL_OPT_RECONNECT, &(my_bool){0});
    if (strcmp(mysql_character_set_name(server), "utf8mb4") != 0 &&
        mysql_set_character_set(server, "utf8mb4"))
        return maria_fail(server, NULL, err);
    driver_watch_socket(mysql_get_socket(server));
    return OK;
}

static void close_connection(connection *link)
{
    if (((maria_connection *)link)->asked > 0)
        maria_hang_up(maria_server(link));
    mysql_close(maria_server(link));
    free(link);
}

static status open_connection(const parameter *parameters, connection **opened, error *err)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_library);
    maria_connection *link = memory_zeroed(1, sizeof *link);
    *link = (maria_connection){.base.driver = &mysql_driver, .server = mysql_init(NULL)};
    maria_serve_feed(link);
    if (log_in(link->server, parameters, err) != OK) {
        close_connection(&link->base);
        return FAILED;
    }
    *opened = &link->base;
    return OK;
}

const driver mysql_driver = {
    .name = "mysql",
    .connect = open_connection,
    .close = close_connection,
    .execute = execute,
    .describe = maria_describe,
    .ask = maria_ask,
    .read_open = maria_read_open,
    .read = maria_read,
    .read_close = maria_read_close,
    .load = maria_load,
    .spell = maria_spell,
    .log = &maria_log_methods,
};
