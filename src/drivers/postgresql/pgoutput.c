#include "drivers/postgresql/pgoutput.h"

#include "model/calendar.h"
#include "model/json.h"
#include "model/number.h"
#include "model/text.h"

#include <inttypes.h>
#include <stdlib.h>

static status malformed(error *err)
{
    return error_set(err, ERROR_OTHER, "the log has a message that cannot be decoded");
}

static int hex_digit(char digit)
{
    return (digit & 15) + (digit > '9' ? 9 : 0);
}

static value decode_hex(batch *rows, value text)
{
    size_t skipped = text.size >= 2 && text.bytes[1] == 'x' ? 2 : 0, size = (text.size - skipped) / 2;
    char *bytes = arena_bytes(&rows->storage, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] =
            (char)(hex_digit(text.bytes[skipped + 2 * i]) << 4 | hex_digit(text.bytes[skipped + 2 * i + 1]));
    return value_of_bytes(VALUE_BINARY, bytes, size);
}

/* In any locale, the digits of a sum are those of the integer that is stored. */
static value decode_money(const log_field *field, batch *rows, value text)
{
    uint64_t units = 0, scale = 1;
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] >= '0' && text.bytes[i] <= '9')
            units = units * 10 + (uint64_t)(text.bytes[i] - '0');
    bool negative = memchr(text.bytes, '-', text.size) || memchr(text.bytes, '(', text.size);
    if (field->kind == VALUE_INTEGER)
        return value_of_integer(VALUE_INTEGER, (int64_t)(negative ? -units : units));
    for (int64_t i = 0; i < field->size; i++)
        scale *= 10;
    char digits[NUMBER_TEXT_MAX] = "-", *out = number_write_unsigned(digits + negative, units / scale);
    if (field->size > 0) {
        *out = '.';
        out = number_write_padded(out + 1, units % scale, (int)field->size);
    }
    return batch_keep(rows, VALUE_TEXT, digits, (size_t)(out - digits));
}

static value decode_float(const log_field *field, batch *rows, value text)
{
    const char *ended = arena_text(&rows->storage, text.bytes, text.size);
    return value_of_real(field->size == 32 ? strtof(ended, NULL) : strtod(ended, NULL));
}

/* What is not understood stays text, which the converter then names. */
static value decode_value(const log_field *field, batch *rows, value text)
{
    value cell = {.kind = field->kind};
    char uuid[16];
    if (*field->form == 'm')
        return decode_money(field, rows, text);
    switch (field->kind) {
    case VALUE_BOOLEAN:
        return value_of_integer(VALUE_BOOLEAN, text.size > 0 && *text.bytes == 't');
    case VALUE_INTEGER:
        return number_read_integer(text.bytes, text.size, &cell.integer) ? cell : text;
    case VALUE_FLOAT:
        return decode_float(field, rows, text);
    case VALUE_DECIMAL:
        return value_of_bytes(VALUE_DECIMAL, text.bytes, text.size);
    case VALUE_BINARY:
        return decode_hex(rows, text);
    case VALUE_UUID:
        return text_read_uuid(text.bytes, text.size, uuid) ? batch_keep(rows, VALUE_UUID, uuid, 16) : text;
    case VALUE_TEXT:
        while (*field->form == 'p' && text.size > 0 && text.bytes[text.size - 1] == ' ')
            text.size--;
        return text;
    default:
        if (!calendar_read(text.bytes, text.size, &cell))
            return text;
        cell.kind = field->kind; /* an infinity does not show its kind */
        return cell;
    }
}

/* A tuple of the key alone has NULL in its other columns. */
static bool decode_tuple(log_table *table, log_bytes *in, bool key_only, value *cells)
{
    const bool *in_key = table->own;
    if (log_big_endian(in, 2) != table->field_count)
        return false;
    for (size_t i = 0; i < table->field_count; i++) {
        const log_field *field = &table->fields[i];
        uint64_t tag = log_big_endian(in, 1);
        value text = tag == 't' ? log_text(log_take(in, log_big_endian(in, 4))) : value_null();
        if (tag != 't' && tag != 'n' && tag != 'u')
            return false;
        if (field->slot && tag != 'u' && (!key_only || in_key[i]))
            cells[field->slot - 1] = tag == 't' ? decode_value(field, &table->images, text) : text;
    }
    return !in->overrun;
}

static bool decode_rows(log_table *table, log_bytes in, const change *made)
{
    const bool *in_key = table->own;
    uint64_t tag = log_big_endian(&in, 1);
    if (tag != 'N' && !(made->before && decode_tuple(table, &in, tag == 'K', made->before)))
        return false;
    if (!made->after)
        return tag != 'N';
    if ((tag != 'N' && log_big_endian(&in, 1) != 'N') || !decode_tuple(table, &in, false, made->after))
        return false;
    /* An update that leaves the key alone has no old tuple. */
    for (size_t i = 0; tag == 'N' && made->before && i < table->field_count; i++)
        if (in_key[i] && table->fields[i].slot)
            made->before[table->fields[i].slot - 1] = made->after[table->fields[i].slot - 1];
    return true;
}

static status take_change(log_reader *log, log_listener *listener, change_kind kind, log_bytes in, error *err)
{
    log_bytes oid = log_take(&in, 4);
    log_table *table = log_table_find(log, oid.at, log_left(oid));
    if (!table || !table->number)
        return table ? OK : malformed(err);
    change made = log_table_change(log, table, kind);
    return decode_rows(table, in, &made) ? listener->take(listener, &made, err) : malformed(err);
}

static value take_name(log_bytes *in)
{
    value name = log_text(log_take(in, strnlen((const char *)in->at, log_left(*in))));
    (void)log_take(in, 1);
    return name;
}

static status describe_table(log_reader *log, log_listener *listener, log_bytes in, error *err)
{
    static const char *const names[] = {"event", "oid", "schema", "name", "columns"};
    log_bytes oid = log_take(&in, 4);
    log_table *table = log_table_add(log, oid.at, log_left(oid));
    value cells[COUNT_OF(names)] = {log_word("table"),
                                    value_of_integer(VALUE_INTEGER, (int64_t)log_big_endian(&oid, 4))};
    cells[2] = take_name(&in);
    cells[3] = take_name(&in);
    (void)log_take(&in, 1); /* the kind of replica identity */
    size_t count = log_big_endian(&in, 2);
    bool *in_key = table->own = arena_array(&table->storage, count, sizeof *in_key);
    buffer columns = {0};
    buffer_add_byte(&columns, '[');
    for (size_t i = 0; i < count; i++) {
        in_key[i] = log_big_endian(&in, 1) & 1;
        value name = take_name(&in);
        uint64_t type = log_big_endian(&in, 4);
        buffer_add_text(&columns, i ? ",[" : "[");
        json_write_string(&columns, name.bytes, name.size);
        buffer_print(&columns, ",%" PRIu64 ",%" PRId32 "]", type, (int32_t)log_big_endian(&in, 4));
    }
    buffer_add_byte(&columns, ']');
    cells[4] = value_of_bytes(VALUE_TEXT, columns.bytes, columns.size);
    status outcome =
        in.overrun ? malformed(err) : listener->tell(listener, names, cells, COUNT_OF(names), table, err);
    buffer_free(&columns);
    return outcome == OK && table->number && table->field_count != count ? malformed(err) : outcome;
}

static status tell_truncate(log_listener *listener, log_bytes in, error *err)
{
    static const char *const names[] = {"event", "oids"};
    buffer oids = {0};
    (void)log_take(&in, 5); /* their number, and the statement's options */
    while (log_left(in) > 0)
        buffer_print(&oids, "%" PRIu64 " ", log_big_endian(&in, 4));
    value cells[] = {log_word("truncate"), log_word(buffer_text(&oids))};
    status outcome =
        in.overrun ? malformed(err) : listener->tell(listener, names, cells, COUNT_OF(names), NULL, err);
    buffer_free(&oids);
    return outcome;
}

int64_t pgoutput_take_time(log_bytes *in)
{
    return (int64_t)log_big_endian(in, 8) / MICROS_PER_SECOND - UNIX_EPOCH_DAYS * INT64_C(86400);
}

static status commit(log_reader *log, log_bytes in, error *err)
{
    (void)log_take(&in, 9); /* flags, and where the commit's record starts */
    uint64_t end = log_big_endian(&in, 8);
    int64_t time = pgoutput_take_time(&in);
    if (in.overrun)
        return malformed(err);
    log->position = end;
    log->time = time;
    log->inside = false;
    return OK;
}

status pgoutput_handle(log_reader *log, log_listener *listener, log_bytes message, error *err)
{
    switch (log_big_endian(&message, 1)) {
    case 'B':
        log->inside = true;
        return OK;
    case 'C':
        return commit(log, message, err);
    case 'R':
        return describe_table(log, listener, message, err);
    case 'I':
        return take_change(log, listener, CHANGE_INSERT, message, err);
    case 'U':
        return take_change(log, listener, CHANGE_UPDATE, message, err);
    case 'D':
        return take_change(log, listener, CHANGE_DELETE, message, err);
    case 'T':
        return tell_truncate(listener, message, err);
    case 'O': /* a transaction's origin */
    case 'Y': /* a type's name */
        return OK;
    default:
        return malformed(err);
    }
}
