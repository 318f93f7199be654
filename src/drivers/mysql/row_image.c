#include "drivers/mysql/row_image.h"

#include "drivers/mysql/codec.h"
#include "model/number.h"
#include "model/text.h"

#include <arpa/inet.h>
#include <iconv.h>
#include <mysql.h>
#include <zlib.h>

enum { TYPE_BLOB_COMPRESSED = 140, TYPE_VARCHAR_COMPRESSED = 141, TYPE_VECTOR = 242 };

bool maria_logged_read(unsigned type, log_bytes *metadata, maria_logged *logged)
{
    static const unsigned char sizes[256] = {
        /* one more than the metadata has */
        [MYSQL_TYPE_TINY] = 1,    [MYSQL_TYPE_SHORT] = 1,      [MYSQL_TYPE_INT24] = 1,
        [MYSQL_TYPE_LONG] = 1,    [MYSQL_TYPE_LONGLONG] = 1,   [MYSQL_TYPE_YEAR] = 1,
        [MYSQL_TYPE_DATE] = 1,    [MYSQL_TYPE_FLOAT] = 2,      [MYSQL_TYPE_DOUBLE] = 2,
        [MYSQL_TYPE_TIME2] = 2,   [MYSQL_TYPE_DATETIME2] = 2,  [MYSQL_TYPE_TIMESTAMP2] = 2,
        [MYSQL_TYPE_BLOB] = 2,    [TYPE_BLOB_COMPRESSED] = 2,  [TYPE_VECTOR] = 2,
        [MYSQL_TYPE_JSON] = 2,    [MYSQL_TYPE_GEOMETRY] = 2,   [MYSQL_TYPE_BIT] = 3,
        [MYSQL_TYPE_VARCHAR] = 3, [MYSQL_TYPE_NEWDECIMAL] = 3, [TYPE_VARCHAR_COMPRESSED] = 3,
        [MYSQL_TYPE_STRING] = 3,
    };
    if (!sizes[type & 255])
        return false;
    unsigned meta = (unsigned)log_little_endian(metadata, sizes[type & 255] - 1U);
    /* Two bits of a CHAR's length are hidden, inverted, in its true type. */
    *logged = type == MYSQL_TYPE_STRING ? (maria_logged){(meta & 255) | 0x30, meta >> 8 | (~meta & 0x30) << 4}
                                        : (maria_logged){type, meta};
    return !metadata->overrun;
}

static value decode_integer(const log_field *field, batch *rows, log_bytes *in, size_t size)
{
    uint64_t bits = log_little_endian(in, size), sign = UINT64_C(1) << (8 * size - 1);
    return *field->form == 'u' ? maria_unsigned_value(rows, bits)
                               : value_of_integer(VALUE_INTEGER, (int64_t)((bits ^ sign) - sign));
}

/* Nine digits take four bytes. The first bit is flipped, and all of them if the number is negative. */
void maria_write_decimal(buffer *out, log_bytes *in, unsigned precision, unsigned scale)
{
    static const size_t sizes[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};
    bool negative = log_left(*in) > 0 && !(*in->at & 0x80), first = true;
    unsigned whole = precision > scale ? precision - scale : 0;
    char *start = buffer_reserve(out, whole + scale + 4), *digits = start + negative, *at = digits;
    *start = '-';
    *at++ = '0';
    for (unsigned done = 0, count; done < whole + scale; done += count, first = false) {
        count = done < whole               ? (whole - done - 1) % 9 + 1
                : whole + scale - done < 9 ? whole + scale - done
                                           : 9;
        uint64_t mask = (UINT64_C(1) << 8 * sizes[count]) - 1;
        uint64_t group =
            log_big_endian(in, sizes[count]) ^ (negative ? mask : 0) ^ (first ? mask / 2 + 1 : 0);
        if (done == whole)
            *at++ = '.';
        at = number_write_padded(at, group, (int)count);
    }
    size_t zeros = 0;
    while (zeros < whole && digits[zeros] == '0')
        zeros++;
    memmove(digits, digits + zeros, (size_t)(at - digits) - zeros);
    buffer_commit(out, at - zeros);
}

static int64_t fraction_unit_micros(unsigned digits)
{
    return digits > 4 ? 1 : digits > 2 ? 100 : 10000;
}

static int64_t take_fraction(log_bytes *in, unsigned digits)
{
    return (int64_t)log_big_endian(in, (digits + 1) / 2) * fraction_unit_micros(digits);
}

static int64_t clock_micros(uint64_t clock)
{
    return (int64_t)((clock >> 12) * 3600 + (clock >> 6 & 63) * 60 + (clock & 63)) * MICROS_PER_SECOND;
}

/* The whole of it, with its fraction, is one number with an offset. */
static value decode_time(log_bytes *in, unsigned digits)
{
    size_t fraction_bytes = digits > 6 ? 3 : (digits + 1) / 2;
    int64_t packed =
        (int64_t)log_big_endian(in, 3 + fraction_bytes) - (INT64_C(0x800000) << 8 * fraction_bytes);
    uint64_t size = (uint64_t)(packed < 0 ? -packed : packed), clock = size >> 8 * fraction_bytes;
    int64_t fraction = (int64_t)(size - (clock << 8 * fraction_bytes));
    int64_t micros = clock_micros(clock) + fraction * fraction_unit_micros(digits);
    return value_of_integer(VALUE_TIME, packed < 0 ? -micros : micros);
}

static value decode_datetime(batch *rows, log_bytes *in, unsigned digits)
{
    uint64_t packed = log_big_endian(in, 5);
    int months = (int)(packed >> 22 & 0x1FFFF);
    return maria_date_value(rows, VALUE_DATETIME,
                            (civil_date){months / 13, months % 13, (int)(packed >> 17 & 31)},
                            clock_micros(packed & 0x1FFFF) + take_fraction(in, digits & 7));
}

static value decode_timestamp(batch *rows, log_bytes *in, unsigned digits)
{
    int64_t micros = (int64_t)log_big_endian(in, 4) * MICROS_PER_SECOND;
    micros += take_fraction(in, digits & 7);
    return micros ? value_of_integer(VALUE_INSTANT, micros + UNIX_EPOCH_DAYS * MICROS_PER_DAY)
                  : maria_date_value(rows, VALUE_INSTANT, (civil_date){0}, 0);
}

static value decode_bits(const log_field *field, batch *rows, log_bytes *in, unsigned meta)
{
    unsigned count = (meta >> 8) * 8 + (meta & 255);
    uint64_t bits = log_big_endian(in, (count + 7) / 8);
    char text[64];
    if (field->kind != VALUE_TEXT || count > sizeof text)
        return maria_unsigned_value(rows, bits);
    for (unsigned i = 0; i < count; i++)
        text[i] = (char)('0' + (bits >> (count - 1 - i) & 1));
    return batch_keep(rows, VALUE_TEXT, text, count);
}

static bool write_set(buffer *out, const log_field *field, uint64_t members)
{
    for (size_t i = 0; members; i++, members >>= 1) {
        if (i >= field->word_count)
            return false;
        if (members & 1 && out->size > 0)
            buffer_add_byte(out, ',');
        if (members & 1)
            buffer_add(out, field->words[i].bytes, field->words[i].size);
    }
    return true;
}

/* From an SRID and WKB, to EWKB. */
static bool write_geometry(buffer *out, log_bytes in)
{
    log_bytes srid = log_take(&in, 4), copy = srid;
    if (log_little_endian(&copy, 4) != 0 && log_left(in) >= 5) {
        buffer_add(out, log_take(&in, 5).at, 4);
        buffer_add_byte(out, 0x20);
        buffer_add(out, srid.at, 4);
    }
    buffer_add(out, in.at, log_left(in));
    return true;
}

static void write_mapped(buffer *out, const log_field *field, log_bytes in)
{
    while (in.at < in.end) {
        size_t code = *in.at++, pair = in.at < in.end ? code << 8 | *in.at : 0;
        if (code >= 0x80 && pair && pair < field->word_count && field->words[pair].size > 0) {
            code = pair;
            in.at++;
        }
        if (code < field->word_count)
            buffer_add(out, field->words[code].bytes, field->words[code].size);
    }
}

static bool write_wide(buffer *out, const log_field *field, log_bytes in)
{
    iconv_t recoder = iconv_open("UTF-8", field->word_count ? field->words[0].bytes : "?");
    if ((intptr_t)recoder == -1)
        return false;
    size_t left = log_left(in), room = left * 2;
    char *from = (char *)in.at, *to = buffer_reserve(out, room);
    (void)iconv(recoder, &from, &left, &to, &room);
    (void)iconv_close(recoder);
    buffer_commit(out, to);
    return left == 0;
}

/* The log leaves off the zeros at the end of a BINARY, and of the types that MariaDB stores as one. */
static bool write_padded(buffer *out, const log_field *field, log_bytes in)
{
    char bytes[256] = {0}, text[TEXT_SCALAR_MAX];
    if (log_left(in) > (size_t)field->size || field->size > (int64_t)sizeof bytes)
        return false;
    memcpy(bytes, in.at, log_left(in));
    if (*field->form == 'p')
        buffer_add(out, bytes, (size_t)field->size);
    else if (*field->form == 'i')
        buffer_add_text(out, inet_ntop(field->size == 4 ? AF_INET : AF_INET6, bytes, text, sizeof text));
    else
        buffer_add(
            out, text,
            (size_t)(text_write_scalar(text, &(value){.kind = VALUE_UUID, .bytes = bytes, .size = 16}) -
                     text));
    return true;
}

bool maria_inflate(buffer *out, log_bytes in)
{
    enum { RAW = 8, LONGEST = 1 << 30 };
    uint64_t head = log_big_endian(&in, 1), size = log_big_endian(&in, head & 7);
    out->size = 0;
    if (size > LONGEST)
        return false;
    z_stream stream = {.next_in = (Bytef *)in.at,
                       .avail_in = (uInt)log_left(in),
                       .next_out = (Bytef *)buffer_reserve(out, size),
                       .avail_out = (uInt)size};
    bool whole = inflateInit2(&stream, head & RAW ? -MAX_WBITS : MAX_WBITS) == Z_OK &&
                 inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    (void)inflateEnd(&stream);
    out->size = size;
    return whole;
}

static bool write_string(buffer *out, const log_field *field, log_bytes in)
{
    if (*field->form == 'w')
        return write_wide(out, field, in);
    if (*field->form == 'm')
        write_mapped(out, field, in);
    else if (*field->form)
        return write_padded(out, field, in);
    else
        buffer_add(out, in.at, log_left(in));
    return true;
}

static bool write_compressed(buffer *out, const log_field *field, log_bytes in)
{
    if (log_left(in) == 0 || *in.at == 0) {
        (void)log_take(&in, log_left(in) > 0);
        return write_string(out, field, in);
    }
    buffer plain = {0};
    bool sound = maria_inflate(&plain, in) && write_string(out, field, log_contents(&plain));
    buffer_free(&plain);
    return sound;
}

static log_bytes take_string(maria_logged logged, log_bytes *in)
{
    bool has_limit = logged.type == MYSQL_TYPE_STRING || logged.type == MYSQL_TYPE_VARCHAR ||
                     logged.type == TYPE_VARCHAR_COMPRESSED;
    return log_take(in, log_little_endian(in, has_limit ? 1U + (logged.meta > 255) : logged.meta));
}

/* The values whose bytes must be made. */
static bool write_value(buffer *out, maria_logged logged, const log_field *field, log_bytes *in)
{
    switch (logged.type) {
    case MYSQL_TYPE_NEWDECIMAL:
        maria_write_decimal(out, in, logged.meta & 255, logged.meta >> 8);
        return true;
    case MYSQL_TYPE_SET:
        return write_set(out, field, log_little_endian(in, logged.meta));
    case MYSQL_TYPE_JSON:
        return maria_write_json(out, take_string(logged, in));
    case MYSQL_TYPE_GEOMETRY:
        return write_geometry(out, take_string(logged, in));
    case TYPE_BLOB_COMPRESSED:
    case TYPE_VARCHAR_COMPRESSED:
        return write_compressed(out, field, take_string(logged, in));
    default:
        return write_string(out, field, take_string(logged, in));
    }
}

static bool decode_bytes(maria_logged logged, const log_field *field, batch *rows, log_bytes *in, value *cell)
{
    value_kind kind = field->kind == VALUE_BINARY || field->kind == VALUE_DECIMAL ? field->kind : VALUE_TEXT;
    bool is_string = logged.type == MYSQL_TYPE_VARCHAR || logged.type == MYSQL_TYPE_STRING ||
                     logged.type == MYSQL_TYPE_BLOB;
    if (is_string && !*field->form) {
        *cell = log_text(take_string(logged, in));
        cell->kind = kind;
        return true;
    }
    buffer out = {0};
    bool sound = write_value(&out, logged, field, in);
    *cell = value_of_bytes(kind, arena_text(&rows->storage, buffer_text(&out), out.size), out.size);
    buffer_free(&out);
    return sound;
}

static value decode_number(maria_logged logged, const log_field *field, batch *rows, log_bytes *in)
{
    static const size_t sizes[] = {[MYSQL_TYPE_TINY] = 1,
                                   [MYSQL_TYPE_SHORT] = 2,
                                   [MYSQL_TYPE_INT24] = 3,
                                   [MYSQL_TYPE_LONG] = 4,
                                   [MYSQL_TYPE_LONGLONG] = 8};
    union {
        uint32_t bits;
        float real;
    } word;
    switch (logged.type) {
    case MYSQL_TYPE_FLOAT:
        word.bits = (uint32_t)log_little_endian(in, 4);
        return value_of_real(word.real);
    case MYSQL_TYPE_DOUBLE:
        return value_of_integer(VALUE_FLOAT, (int64_t)log_little_endian(in, 8));
    case MYSQL_TYPE_YEAR:
        word.bits = (uint32_t)log_little_endian(in, 1);
        return value_of_integer(VALUE_INTEGER, word.bits ? word.bits + 1900 : 0);
    case MYSQL_TYPE_DATE:
        word.bits = (uint32_t)log_little_endian(in, 3);
        return maria_date_value(
            rows, VALUE_DATE,
            (civil_date){(int)(word.bits >> 9), (int)(word.bits >> 5 & 15), (int)(word.bits & 31)}, 0);
    case MYSQL_TYPE_TIME2:
        return decode_time(in, logged.meta);
    case MYSQL_TYPE_DATETIME2:
        return decode_datetime(rows, in, logged.meta);
    case MYSQL_TYPE_TIMESTAMP2:
        return decode_timestamp(rows, in, logged.meta);
    case MYSQL_TYPE_BIT:
        return decode_bits(field, rows, in, logged.meta);
    default:
        return decode_integer(field, rows, in, sizes[logged.type]);
    }
}

bool maria_logged_decode(maria_logged logged, const log_field *field, batch *rows, log_bytes *in, value *cell)
{
    if (logged.type == MYSQL_TYPE_ENUM) {
        uint64_t number = log_little_endian(in, logged.meta);
        if (number > field->word_count)
            return !field->slot;
        *cell = number ? field->words[number - 1] : log_word("");
    } else if (logged.type <= MYSQL_TYPE_TIME2 && logged.type != MYSQL_TYPE_VARCHAR) {
        *cell = decode_number(logged, field, rows, in);
    } else if (!decode_bytes(logged, field, rows, in, cell) && field->slot) {
        return false;
    }
    return !in->overrun;
}
