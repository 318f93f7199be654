/* A logical replication stream. Its one parameter is `start`, the command that opens it. */
#include "drivers/postgresql/pgoutput.h"
#include "drivers/postgresql/private.h"

#include "base/clock.h"

#include <endian.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>

enum { IDLE_MILLIS = 100, FEW_BYTES = 4096, LOOPBACK_SEGMENT_BYTES = 16384, FIRST_WINDOW_BYTES = 65536 };

/* The server sends each message by itself, and a packet costs it more than decoding a change. If the reader
 * pauses whenever it has caught up, the messages queue in the server's socket and share packets. */
static const double GATHER_SECONDS = 0.01, BEHIND_SECONDS = 0.05;

typedef struct postgresql_log {
    log_reader base;
    uint64_t confirmed;
    bool flowing;        /* a change has come since the last wait */
    double sent_seconds; /* of the last change, by the server's clock */
    double least_age;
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
    self->least_age = INFINITY;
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

/* The socket is also empty for a moment whenever the server's queue has yet to follow, and a pause for each
 * window would limit the stream. The last message is then an old one, whatever the two clocks differ by. */
static bool has_caught_up(postgresql_log *self, int socket)
{
    int waiting = 0;
    if (ioctl(socket, FIONREAD, &waiting) != 0 || waiting >= FEW_BYTES)
        return false;
    double age = clock_seconds() - self->sent_seconds;
    self->least_age = fmin(self->least_age, age);
    return age - self->least_age < BEHIND_SECONDS;
}

static status gather(postgresql_log *self, error *err)
{
    PGconn *server = postgresql_server(self->base.connection);
    if (self->flowing && has_caught_up(self, PQsocket(server)))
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
    enum { POSITIONS_BYTES = 16 };
    postgresql_log *self = (postgresql_log *)log;
    char *message = NULL;
    int size;
    TRY(receive(self, &message, &size, err));
    if (size == -1)
        TRY(postgresql_finish(postgresql_server(log->connection), NULL, NULL, err));
    if (size <= 0)
        return size == 0 ? OK : error_set(err, ERROR_CONNECTION, "the server ended the stream of changes");
    log_bytes in = {(unsigned char *)message + 1, (unsigned char *)message + size, false};
    if (*message != 'k') {
        (void)log_take(&in, POSITIONS_BYTES);
        self->sent_seconds = (double)log_big_endian(&in, 8) / 1e6;
        self->flowing = true;
    }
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
