/* MySQL's binary JSON, as its text. */
#include "drivers/mysql/row_image.h"

#include "model/json.h"
#include "model/number.h"

#include <inttypes.h>
#include <math.h>
#include <mysql.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SMALL_OBJECT,
    LARGE_OBJECT,
    SMALL_ARRAY,
    LARGE_ARRAY,
    LITERAL,
    INT16,
    UINT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    DOUBLE,
    STRING,
    OPAQUE = 15
};

enum { DEEPEST = 200, LONGEST = 1 << 30 };

static log_bytes take_counted(log_bytes *in)
{
    uint64_t size = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 35; shift += 7) {
        byte = log_little_endian(in, 1);
        size |= (byte & 0x7F) << shift;
    }
    return log_take(in, size);
}

static bool write_quoted(buffer *out, log_bytes text)
{
    json_write_string(out, (const char *)text.at, log_left(text));
    return !text.overrun;
}

/* The fewest digits that read back, with an exponent only where the point is far from them. */
static bool write_double(buffer *out, uint64_t bits)
{
    double real = value_of_integer(VALUE_FLOAT, (int64_t)bits).real;
    char text[NUMBER_TEXT_MAX];
    int digits = 0;
    if (!isfinite(real))
        return false;
    do
        (void)snprintf(text, sizeof text, "%.*e", digits++, real);
    while (strtod(text, NULL) != real);
    size_t size = strcspn(text, "e");
    int point = (int)strtol(text + size + 1, NULL, 10) + 1;
    if (point < -14 || (point > 15 && digits <= point))
        buffer_print(out, "%.*se%d", (int)size, text, point - 1);
    else
        buffer_print(out, "%.*f", digits > point ? digits - point : 1, real);
    return true;
}

static void write_temporal(buffer *out, unsigned type, int64_t packed)
{
    uint64_t size = packed < 0 ? -(uint64_t)packed : (uint64_t)packed, whole = size >> 24;
    unsigned months = (unsigned)(whole >> 22),
             clock = (unsigned)whole & (type == MYSQL_TYPE_TIME ? 0x3FFFFF : 0x1FFFF);
    buffer_add_text(out, packed < 0 ? "\"-" : "\"");
    if (type != MYSQL_TYPE_TIME)
        buffer_print(out, "%04u-%02u-%02u%s", months / 13, months % 13, (unsigned)(whole >> 17 & 31),
                     type == MYSQL_TYPE_DATE ? "" : " ");
    if (type != MYSQL_TYPE_DATE)
        buffer_print(out, "%02u:%02u:%02u.%06u", clock >> 12, clock >> 6 & 63, clock & 63,
                     (unsigned)(size & 0xFFFFFF));
    buffer_add_byte(out, '"');
}

static void write_base64(buffer *out, log_bytes in)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { GROUPS_PER_LINE = 19 };
    for (size_t group = 0; log_left(in) > 0; group++) {
        size_t count = log_left(in) < 3 ? log_left(in) : 3;
        uint64_t bits = log_big_endian(&in, count) << 8 * (3 - count);
        if (group > 0 && group % GROUPS_PER_LINE == 0)
            buffer_add_byte(out, '\n');
        for (size_t i = 0; i < 4; i++)
            buffer_add_byte(out, (char)(i <= count ? letters[bits >> (18 - 6 * i) & 63] : '='));
    }
}

/* A value of one of SQL's types. */
static bool write_opaque(buffer *out, log_bytes in)
{
    unsigned type = (unsigned)log_little_endian(&in, 1);
    log_bytes data = take_counted(&in);
    if (type == MYSQL_TYPE_NEWDECIMAL) {
        unsigned meta = (unsigned)log_little_endian(&data, 2);
        maria_write_decimal(out, &data, meta & 255, meta >> 8);
    } else if (type == MYSQL_TYPE_DATE || type == MYSQL_TYPE_TIME || type == MYSQL_TYPE_DATETIME ||
               type == MYSQL_TYPE_TIMESTAMP) {
        write_temporal(out, type, (int64_t)log_little_endian(&data, 8));
    } else if (type == MYSQL_TYPE_VAR_STRING) {
        return write_quoted(out, data);
    } else {
        buffer_print(out, "\"base64:type%u:", type);
        write_base64(out, data);
        buffer_add_byte(out, '"');
    }
    return !data.overrun;
}

static bool write_value(buffer *out, uint64_t type, log_bytes in, int depth);

static log_bytes from_offset(log_bytes whole, uint64_t offset)
{
    (void)log_take(&whole, offset);
    return whole;
}

/* A count, a size, each key's offset and length, then each value's type and its offset or, if it fits,
 * itself. */
static bool write_members(buffer *out, log_bytes whole, bool is_object, size_t word, int depth)
{
    log_bytes in = whole;
    uint64_t count = log_little_endian(&in, word);
    (void)log_take(&in, word);
    log_bytes keys = log_take(&in, is_object ? count * (word + 2) : 0);
    buffer_add_byte(out, is_object ? '{' : '[');
    for (uint64_t i = 0; i < count; i++) {
        buffer_add_text(out, i ? ", " : "");
        if (is_object) {
            log_bytes key = from_offset(whole, log_little_endian(&keys, word));
            if (!write_quoted(out, log_take(&key, log_little_endian(&keys, 2))))
                return false;
            buffer_add_text(out, ": ");
        }
        uint64_t type = log_little_endian(&in, 1);
        log_bytes entry = log_take(&in, word);
        bool inlined = type >= LITERAL && type <= (word == 4 ? UINT32 : UINT16);
        if (!write_value(out, type, inlined ? entry : from_offset(whole, log_little_endian(&entry, word)),
                         depth + 1))
            return false;
    }
    buffer_add_byte(out, is_object ? '}' : ']');
    return !in.overrun;
}

static bool write_value(buffer *out, uint64_t type, log_bytes in, int depth)
{
    static const char *const literals[] = {"null", "true", "false", "null"};
    if (depth > DEEPEST || in.overrun || out->size > LONGEST)
        return false;
    if (type <= LARGE_ARRAY)
        return write_members(out, in, type <= LARGE_OBJECT, type & 1 ? 4 : 2, depth);
    if (type == STRING || type == OPAQUE)
        return type == STRING ? write_quoted(out, take_counted(&in)) : write_opaque(out, in);
    if (type == DOUBLE)
        return write_double(out, log_little_endian(&in, 8)) && !in.overrun;
    if (type == LITERAL) {
        buffer_add_text(out, literals[log_little_endian(&in, 1) & 3]);
    } else if (type <= UINT64) {
        size_t size = (size_t)2 << (type - INT16) / 2;
        uint64_t bits = log_little_endian(&in, size), sign = UINT64_C(1) << (8 * size - 1);
        if (type & 1)
            buffer_print(out, "%" PRId64, (int64_t)((bits ^ sign) - sign));
        else
            buffer_print(out, "%" PRIu64, bits);
    }
    return type <= UINT64 && !in.overrun;
}

bool maria_write_json(buffer *out, log_bytes document)
{
    if (log_left(document) == 0) { /* what a lax INSERT leaves in a column that is NOT NULL */
        buffer_add_text(out, "null");
        return true;
    }
    uint64_t type = log_little_endian(&document, 1);
    return write_value(out, type, document, 0);
}
