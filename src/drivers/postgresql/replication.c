/* A logical replication stream. Its one parameter is `start`, the command that opens it. */
#include "drivers/postgresql/pgoutput.h"
#include "drivers/postgresql/private.h"

#include "base/clock.h"

#include <endian.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum { IDLE_MILLIS = 100, PACING_MILLIS = 10 };
enum { FEW_BYTES = 4096, LOOPBACK_SEGMENT_BYTES = 16384, FIRST_WINDOW_BYTES = 65536 };

/* The server sends each message by itself, and a packet costs it more than decoding a change. If the reader
 * pauses whenever it has caught up, the messages queue in the server's socket and share packets. */
static const double GATHER_SECONDS = 0.01;

typedef struct postgresql_log {
    log_reader base;
    uint64_t confirmed;
    bool flowing; /* a message has come since the last wait */
} postgresql_log;

/* Messages queue only once this end is full, and Linux lets it grow to megabytes. A network needs that. On
 * loopback, where the server also pays for each packet's arrival, it stays at the size that it starts with.
 */
static void hold_window(int socket)
{
    int segment = 0;
    if (getsockopt(socket, IPPROTO_TCP, TCP_MAXSEG, &segment, &(socklen_t){sizeof segment}) == 0 &&
        segment >= LOOPBACK_SEGMENT_BYTES)
        (void)setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &(int){FIRST_WINDOW_BYTES}, sizeof(int));
}

static status open_log(connection *link, const parameter *parameters, uint64_t position, log_reader **opened,
                       error *err)
{
    PGconn *server = postgresql_server(link);
    PGresult *result = PQexec(server, parameter_find(parameters, "start"));
    status outcome = PQresultStatus(result) == PGRES_COPY_BOTH ? OK : postgresql_fail(server, result, err);
    PQclear(result);
    TRY(outcome);
    hold_window(PQsocket(server));
    postgresql_log *self = memory_zeroed(1, sizeof *self);
    self->base.connection = link;
    self->base.position = position;
    *opened = &self->base;
    return OK;
}

static status send_status(postgresql_log *self, error *err)
{
    PGconn *server = postgresql_server(self->base.connection);
    /* Received, flushed and applied, a time that the server only shows, and whether it should answer. */
    uint64_t positions[] = {htobe64(self->base.position), htobe64(self->confirmed), htobe64(self->confirmed)};
    char message[1 + sizeof positions + 8 + 1] = {'r'};
    memcpy(message + 1, positions, sizeof positions);
    bool sent = PQputCopyData(server, message, sizeof message) == 1 && PQflush(server) == 0;
    return sent ? OK : postgresql_fail(server, NULL, err);
}

static status confirm(log_reader *log, uint64_t position, error *err)
{
    postgresql_log *self = (postgresql_log *)log;
    self->confirmed = position;
    return send_status(self, err);
}

/* The server sends one when it has decoded all that there is, and another only once that is answered. */
static status take_keepalive(postgresql_log *self, log_bytes in, error *err)
{
    uint64_t decoded = log_big_endian(&in, 8);
    int64_t time = pgoutput_take_time(&in);
    if (!self->base.inside && decoded > self->base.position) {
        self->base.position = decoded;
        self->base.time = time;
    }
    return send_status(self, err);
}

static int bytes_waiting(int socket)
{
    int bytes = 0;
    return ioctl(socket, FIONREAD, &bytes) == 0 ? bytes : 0;
}

/* An empty socket does not tell: the server's kernel may be pacing its queue, and a pause for each window
 * would then limit the stream. But queued messages come in large packets. */
static bool has_caught_up(int socket)
{
    if (bytes_waiting(socket) >= FEW_BYTES)
        return false;
    (void)poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, PACING_MILLIS);
    return bytes_waiting(socket) < LOOPBACK_SEGMENT_BYTES;
}

static status gather(postgresql_log *self, error *err)
{
    PGconn *server = postgresql_server(self->base.connection);
    if (self->flowing && has_caught_up(PQsocket(server)))
        clock_sleep(GATHER_SECONDS);
    self->flowing = false;
    return PQconsumeInput(server) ? OK : postgresql_fail(server, NULL, err);
}

/* Gives a size of 0 if nothing came. */
static status receive(postgresql_log *self, char **message, int *size, error *err)
{
    PGconn *server = postgresql_server(self->base.connection);
    if ((*size = PQgetCopyData(server, message, 1)) != 0)
        return OK;
    TRY(gather(self, err));
    if ((*size = PQgetCopyData(server, message, 1)) != 0)
        return OK;
    self->base.idle = poll(&(struct pollfd){.fd = PQsocket(server), .events = POLLIN}, 1, IDLE_MILLIS) == 0;
    return OK;
}

static status step(log_reader *log, log_listener *listener, error *err)
{
    enum { DATA_HEADER_BYTES = 24 };
    postgresql_log *self = (postgresql_log *)log;
    char *message = NULL;
    int size;
    TRY(receive(self, &message, &size, err));
    if (size == -1)
        TRY(postgresql_finish(postgresql_server(log->connection), NULL, NULL, err));
    if (size <= 0)
        return size == 0 ? OK : error_set(err, ERROR_CONNECTION, "the server ended the stream of changes");
    self->flowing = true;
    log_bytes in = {(unsigned char *)message + 1, (unsigned char *)message + size, false};
    if (*message != 'k')
        (void)log_take(&in, DATA_HEADER_BYTES);
    status outcome =
        *message == 'k' ? take_keepalive(self, in, err) : pgoutput_handle(log, listener, in, err);
    PQfreemem(message);
    return outcome;
}

static void close_log(log_reader *log)
{
    log_free_tables(log);
    free(log);
}

const log_methods postgresql_log_methods = {
    .open = open_log, .step = step, .confirm = confirm, .close = close_log};
