#include "drivers/mysql/binlog.h"

#include "drivers/mysql/row_image.h"
#include "model/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

enum {
    QUERY = 2,
    ROTATE = 4,
    FORMAT_DESCRIPTION = 15,
    XID = 16,
    EXECUTE_LOAD_QUERY = 18,
    TABLE_MAP = 19,
    WRITE_ROWS_V1 = 23, /* each is followed by the types for an update and a delete */
    WRITE_ROWS = 30,
    WRITE_ROWS_COMPRESSED_V1 = 166,
    WRITE_ROWS_COMPRESSED = 169,
    INCIDENT = 26,
    HEARTBEAT = 27,
    XA_PREPARE = 38,
    PARTIAL_UPDATE_ROWS = 39,
    TRANSACTION_PAYLOAD = 40,
    MARIADB_GTID = 162,
    QUERY_COMPRESSED = 165,
};

enum { HEADER_BYTES = 19, CHECKSUM_BYTES = 4, TABLE_ID_BYTES = 6, IGNORABLE = 0x80 };

typedef struct mapped_table {
    uint64_t id;
    log_table *table;
} mapped_table;

static status malformed(const char *what, error *err)
{
    return error_set(err, ERROR_OTHER, "the log has %s that cannot be decoded", what);
}

static uint64_t take_packed(log_bytes *in)
{
    uint64_t first = log_little_endian(in, 1);
    return first < 251 ? first : log_little_endian(in, first == 252 ? 2 : first == 253 ? 3 : 8);
}

static value take_name(log_bytes *in, uint64_t size)
{
    value name = log_text(log_take(in, size));
    (void)log_take(in, 1);
    return name;
}

static status describe_table(log_listener *listener, log_table *table, log_bytes in, error *err)
{
    static const char *const names[] = {"event", "database", "name", "types"};
    value cells[COUNT_OF(names)] = {log_word("table")};
    cells[1] = take_name(&in, log_little_endian(&in, 1));
    cells[2] = take_name(&in, log_little_endian(&in, 1));
    log_bytes types = log_take(&in, take_packed(&in)), metadata = log_take(&in, take_packed(&in));
    cells[3] = log_text(types);
    TRY(in.overrun ? malformed("a table", err)
                   : listener->tell(listener, names, cells, COUNT_OF(names), table, err));
    if (!table->number)
        return OK;
    maria_logged *logged = table->own = arena_array(&table->storage, table->field_count, sizeof *logged);
    bool known = table->field_count == log_left(types);
    for (size_t i = 0; known && i < table->field_count; i++)
        known = maria_logged_read(types.at[i], &metadata, &logged[i]);
    return known ? OK : malformed("a column's type", err);
}

/* Ids come and go with the server's cache, so a table is known by its description. */
static status map_table(maria_binlog *self, log_listener *listener, log_bytes in, error *err)
{
    mapped_table mapped = {.id = log_little_endian(&in, TABLE_ID_BYTES)};
    (void)log_take(&in, 2);
    mapped.table = log_table_find(&self->base, in.at, log_left(in));
    if (!mapped.table) {
        mapped.table = log_table_add(&self->base, in.at, log_left(in));
        TRY(describe_table(listener, mapped.table, in, err));
    }
    buffer_add(&self->mapped, &mapped, sizeof mapped);
    return OK;
}

static log_table *find_mapped(const maria_binlog *self, uint64_t id)
{
    const mapped_table *tables = (const void *)self->mapped.bytes;
    for (size_t i = self->mapped.size / sizeof *tables; i-- > 0;)
        if (tables[i].id == id)
            return tables[i].table;
    return NULL;
}

static bool has_bit(log_bytes bits, size_t index)
{
    return bits.at[index / 8] >> index % 8 & 1;
}

static bool decode_image(log_table *table, log_bytes present, log_bytes *in, value *cells)
{
    const maria_logged *logged = table->own;
    size_t count = 0;
    for (size_t i = 0; i < table->field_count; i++)
        count += has_bit(present, i);
    log_bytes nulls = log_take(in, (count + 7) / 8);
    for (size_t i = 0, seen = 0; i < table->field_count && !in->overrun; i++) {
        const log_field *field = &table->fields[i];
        value cell = value_null();
        if (!has_bit(present, i))
            continue;
        if (!has_bit(nulls, seen++) && !maria_logged_decode(logged[i], field, &table->images, in, &cell))
            return false;
        if (field->slot)
            cells[field->slot - 1] = cell;
    }
    return !in->overrun;
}

static status take_rows(maria_binlog *self, log_listener *listener, unsigned first_type, unsigned type,
                        log_bytes in, error *err)
{
    enum { LAST_OF_STATEMENT = 1, NO_FOREIGN_KEY_CHECKS = 2 };
    log_table *table = find_mapped(self, log_little_endian(&in, TABLE_ID_BYTES));
    uint64_t flags = log_little_endian(&in, 2);
    change_kind kind = (change_kind)(type - first_type);
    if (flags & LAST_OF_STATEMENT)
        self->mapped.size = 0;
    if (first_type != WRITE_ROWS_V1 && first_type != WRITE_ROWS_COMPRESSED_V1)
        (void)log_take(&in, log_little_endian(&in, 2) - 2);
    uint64_t count = take_packed(&in);
    if (table ? !table->number : count == 0)
        return OK;
    if (type == PARTIAL_UPDATE_ROWS)
        return error_set(err, ERROR_OTHER,
                         "a session logged only part of a JSON value (binlog_row_value_options)");
    log_bytes first = log_take(&in, (count + 7) / 8);
    log_bytes second = kind == CHANGE_UPDATE ? log_take(&in, (count + 7) / 8) : first;
    bool compressed = first_type >= WRITE_ROWS_COMPRESSED_V1;
    if (!table || count != table->field_count || in.overrun ||
        (compressed && !maria_inflate(&self->inflated, in)))
        return malformed("a row", err);
    in = compressed ? log_contents(&self->inflated) : in;
    size_t left;
    do { /* a row of nothing but defaults may have no bytes */
        left = log_left(in);
        change made = log_table_change(&self->base, table, kind);
        made.unchecked = flags & NO_FOREIGN_KEY_CHECKS;
        if ((made.before && !decode_image(table, first, &in, made.before)) ||
            (made.after && !decode_image(table, second, &in, made.after)) ||
            (left > 0 && log_left(in) == left))
            return malformed("a row", err);
        TRY(listener->take(listener, &made, err));
    } while (log_left(in) > 0);
    return OK;
}

static bool starts_with(value text, const char *word, bool whole)
{
    size_t size = strlen(word);
    return (whole ? text.size == size : text.size >= size) && memcmp(text.bytes, word, size) == 0;
}

/* The collation in which a statement's client wrote, or 0. Only these few variables precede it. */
static uint64_t client_collation(log_bytes variables)
{
    enum { FLAGS = 0, SQL_MODE = 1, AUTO_INCREMENT = 3, CHARSET = 4, CATALOG = 6 };
    while (log_left(variables) > 0) {
        uint64_t code = log_little_endian(&variables, 1);
        if (code == FLAGS || code == AUTO_INCREMENT)
            (void)log_take(&variables, 4);
        else if (code == SQL_MODE || code == CATALOG)
            (void)log_take(&variables, code == SQL_MODE ? 8 : log_little_endian(&variables, 1));
        else
            return code == CHARSET ? log_little_endian(&variables, 2) : 0;
    }
    return 0;
}

static status take_query(maria_binlog *self, log_listener *listener, unsigned type, log_bytes in, error *err)
{
    static const char *const names[] = {"event", "database", "text", "collation"};
    (void)log_take(&in, 8); /* its thread, and the time it took */
    uint64_t name_size = log_little_endian(&in, 1);
    (void)log_take(&in, 2);
    uint64_t variables_size = log_little_endian(&in, 2);
    (void)log_take(&in, type == EXECUTE_LOAD_QUERY ? 13 : 0);
    value collation =
        value_of_integer(VALUE_INTEGER, (int64_t)client_collation(log_take(&in, variables_size)));
    value database = take_name(&in, name_size);
    if (in.overrun || (type == QUERY_COMPRESSED && !maria_inflate(&self->inflated, in)))
        return malformed("a statement", err);
    value text = log_text(type == QUERY_COMPRESSED ? log_contents(&self->inflated) : in);
    bool begins = starts_with(text, "BEGIN", true) || starts_with(text, "XA START ", false);
    bool commits = starts_with(text, "COMMIT", true);
    if (!begins && !commits)
        TRY(listener->tell(listener, names, (value[]){log_word("statement"), database, text, collation},
                           COUNT_OF(names), NULL, err));
    self->open = begins || (self->open && !commits && !starts_with(text, "ROLLBACK", true));
    return OK;
}

static status take_prepare(maria_binlog *self, log_listener *listener, log_bytes in, error *err)
{
    static const char *const names[] = {"event", "xid"};
    bool commits = log_little_endian(&in, 1);
    int32_t format = (int32_t)log_little_endian(&in, 4);
    uint64_t sizes = log_little_endian(&in, 8);
    buffer xid = {0};
    for (int shift = 0; shift <= 32; shift += 32) {
        value part = log_text(log_take(&in, (uint32_t)(sizes >> shift)));
        buffer_add_text(&xid, "X'");
        buffer_commit(&xid,
                      text_write_hex(buffer_reserve(&xid, (size_t)part.size * 2), part.bytes, part.size));
        buffer_add_text(&xid, "',");
    }
    buffer_print(&xid, "%" PRId32, format);
    value cells[] = {log_word("prepare"), log_word(buffer_text(&xid))};
    status outcome = commits ? OK : listener->tell(listener, names, cells, COUNT_OF(names), NULL, err);
    buffer_free(&xid);
    self->open = false;
    return outcome;
}

/* Those that only accompany a statement, name a transaction or keep the server's own books. */
static bool is_harmless(unsigned type)
{
    static const unsigned char types[] = {3,  5,  9,  11, 13, 14, 17,  28,  29,  33,
                                          34, 35, 36, 37, 41, 42, 160, 161, 163, 164};
    return memchr(types, (int)type, sizeof types);
}

static status take_body(maria_binlog *self, log_listener *listener, unsigned type, log_bytes in, error *err)
{
    static const unsigned row_types[] = {WRITE_ROWS_V1, WRITE_ROWS, WRITE_ROWS_COMPRESSED_V1,
                                         WRITE_ROWS_COMPRESSED};
    enum { STANDALONE = 1 };
    switch (type) {
    case TABLE_MAP:
        return map_table(self, listener, in, err);
    case QUERY:
    case QUERY_COMPRESSED:
    case EXECUTE_LOAD_QUERY:
        return take_query(self, listener, type, in, err);
    case MARIADB_GTID:
        (void)log_take(&in, 12);
        self->open = !(log_little_endian(&in, 1) & STANDALONE);
        return OK;
    case XID:
        self->open = false;
        return OK;
    case XA_PREPARE:
        return take_prepare(self, listener, in, err);
    case PARTIAL_UPDATE_ROWS:
        return take_rows(self, listener, type - CHANGE_UPDATE, type, in, err);
    case INCIDENT:
        return error_set(err, ERROR_OTHER, "the server reports that changes are missing from its log");
    default:
        for (size_t i = 0; i < COUNT_OF(row_types); i++)
            if (type - row_types[i] <= CHANGE_DELETE)
                return take_rows(self, listener, row_types[i], type, in, err);
        return is_harmless(type)
                   ? OK
                   : error_set(err, ERROR_OTHER, "the log has an event of unknown type %u", type);
    }
}

typedef struct header {
    uint64_t time, type, server, size, end, flags;
} header;

static header take_header(log_bytes *in)
{
    header head;
    head.time = log_little_endian(in, 4);
    head.type = log_little_endian(in, 1);
    head.server = log_little_endian(in, 4);
    head.size = log_little_endian(in, 4);
    head.end = log_little_endian(in, 4);
    head.flags = log_little_endian(in, 2);
    return head;
}

/* Handles the whole events at the start of `plain`, and leaves the rest there. */
static status take_events(maria_binlog *self, log_listener *listener, buffer *plain, error *err)
{
    log_bytes rest = log_contents(plain);
    for (log_bytes in = rest; log_left(in) >= HEADER_BYTES; rest = in) {
        header head = take_header(&in);
        if (head.size < HEADER_BYTES)
            return malformed("a compressed transaction", err);
        log_bytes body = log_take(&in, head.size - HEADER_BYTES);
        if (in.overrun)
            break;
        TRY(head.flags & IGNORABLE ? OK : take_body(self, listener, (unsigned)head.type, body, err));
    }
    memmove(plain->bytes, rest.at, plain->size = log_left(rest));
    return OK;
}

/* Fields of a type, a length and a value, until a type of 0; then events in zstd. */
static status take_payload(maria_binlog *self, log_listener *listener, log_bytes in, error *err)
{
    while (take_packed(&in) != 0)
        (void)log_take(&in, take_packed(&in));
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer packed = {in.at, log_left(in), 0};
    buffer plain = {0};
    status outcome = OK;
    for (bool more = true; more && outcome == OK;) {
        ZSTD_outBuffer out = {buffer_reserve(&plain, BATCH_BYTES), BATCH_BYTES, 0};
        bool failed = ZSTD_isError(ZSTD_decompressStream(stream, &out, &packed));
        plain.size += out.pos;
        more = packed.pos < packed.size || out.pos == out.size;
        outcome =
            failed ? malformed("a compressed transaction", err) : take_events(self, listener, &plain, err);
    }
    if (outcome == OK && plain.size > 0)
        outcome = malformed("a compressed transaction", err);
    buffer_free(&plain);
    (void)ZSTD_freeDStream(stream);
    return outcome;
}

static void rotate(maria_binlog *self, log_bytes in)
{
    self->file = 0;
    for ((void)log_take(&in, 8); in.at < in.end; in.at++)
        self->file = *in.at >= '0' && *in.at <= '9' ? self->file * 10 + (uint64_t)(*in.at - '0') : 0;
}

/* It starts each file, and is sent first wherever reading begins. */
static status take_format(maria_binlog *self, header head, log_bytes in, error *err)
{
    if (self->open)
        return error_set(err, ERROR_OTHER, "a file of the log ends inside a transaction");
    self->checksums = log_left(in) > CHECKSUM_BYTES && in.end[-CHECKSUM_BYTES - 1] == 1;
    self->base.stamp = (head.server & INT32_MAX) << 32 | head.time;
    if (self->file > self->base.position >> 32)
        self->base.position = self->file << 32 | 4;
    self->unnumbered = self->base.inside = false;
    return OK;
}

static bool strip_checksum(log_bytes event, log_bytes *body)
{
    if (log_left(*body) < CHECKSUM_BYTES)
        return false;
    log_bytes sum = {body->end -= CHECKSUM_BYTES, event.end, false};
    return log_little_endian(&sum, CHECKSUM_BYTES) == crc32_z(0, event.at, log_left(event) - CHECKSUM_BYTES);
}

status maria_binlog_handle(maria_binlog *self, log_listener *listener, log_bytes event, error *err)
{
    log_bytes in = event;
    header head = take_header(&in);
    if (in.overrun || head.size != log_left(event))
        return malformed("an event", err);
    if (head.type == FORMAT_DESCRIPTION)
        return take_format(self, head, in, err);
    if (head.type == HEARTBEAT) {
        self->base.idle = true;
        return OK;
    }
    if (self->checksums && !strip_checksum(event, &in))
        return error_set(err, ERROR_OTHER, "an event of the log does not match its checksum");
    if (head.type == ROTATE)
        rotate(self, in);
    else if (head.type == TRANSACTION_PAYLOAD)
        TRY(take_payload(self, listener, in, err));
    else if (!(head.flags & IGNORABLE))
        TRY(take_body(self, listener, (unsigned)head.type, in, err));
    if (head.type == ROTATE || head.end == 0)
        return OK;
    self->unnumbered |= head.end < head.size;
    self->base.inside = self->open || self->unnumbered;
    if (!self->base.inside) {
        self->base.position = self->file << 32 | head.end;
        self->base.time = (int64_t)head.time;
    }
    return OK;
}

void maria_binlog_free(maria_binlog *self)
{
    log_free_tables(&self->base);
    buffer_free(&self->mapped);
    buffer_free(&self->inflated);
}
