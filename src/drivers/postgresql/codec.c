#include "drivers/postgresql/codec.h"

#include "model/number.h"

#include <endian.h>

enum {
    NUMERIC_NEGATIVE = 0x4000,
    NUMERIC_NAN = 0xC000,
    NUMERIC_INFINITY = 0xD000,
    NUMERIC_MINUS_INFINITY = 0xF000
};

/* Writes the low `size` bytes, big-endian. There must be room for eight. */
static char *put(char *out, uint64_t number, int size)
{
    uint64_t word = htobe64(number << (64 - 8 * size));
    memcpy(out, &word, sizeof word);
    return out + size;
}

static int64_t get(const char *bytes, size_t size)
{
    union {
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } word;
    switch (size) {
    case 1:
        return *bytes != 0;
    case 2:
        return (int16_t)be16toh((memcpy(&word, bytes, 2), word.two));
    case 4:
        return (int32_t)be32toh((memcpy(&word, bytes, 4), word.four));
    default:
        return (int64_t)be64toh((memcpy(&word, bytes, 8), word.eight));
    }
}

/* Also floats of 64 bits and times, whose neutral forms are PostgreSQL's. */
static void encode_word(buffer *out, const value *cell, int size)
{
    buffer_commit(out, put(buffer_reserve(out, 8), (uint64_t)cell->integer, size));
}

static value decode_word(const postgresql_codec *self, batch *rows, const char *bytes, size_t size)
{
    (void)rows;
    return value_of_integer(self->kind, get(bytes, size));
}

static void encode_float4(buffer *out, const value *cell, int size)
{
    float narrow = (float)cell->real;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    encode_word(out, &(value){.integer = bits}, size);
}

static value decode_float4(const postgresql_codec *self, batch *rows, const char *bytes, size_t size)
{
    uint32_t bits = (uint32_t)decode_word(self, rows, bytes, size).integer;
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    return value_of_real(narrow);
}

static void encode_date(buffer *out, const value *cell, int size)
{
    int64_t days = cell->integer == VALUE_FUTURE ? INT32_MAX
                   : cell->integer == VALUE_PAST ? INT32_MIN
                                                 : cell->integer;
    encode_word(out, &(value){.integer = days}, size);
}

static value decode_date(const postgresql_codec *self, batch *rows, const char *bytes, size_t size)
{
    int64_t days = decode_word(self, rows, bytes, size).integer;
    return value_of_integer(VALUE_DATE, days == INT32_MAX   ? VALUE_FUTURE
                                        : days == INT32_MIN ? VALUE_PAST
                                                            : days);
}

/* Microseconds, days and months. Only durations travel this way. */
static void encode_interval(buffer *out, const value *cell, int size)
{
    encode_word(out, cell, size / 2);
    encode_word(out, &(value){0}, size / 2);
}

static value decode_interval(const postgresql_codec *self, batch *rows, const char *bytes, size_t size)
{
    if (get(bytes + 8, 8) == 0)
        return decode_word(self, rows, bytes, 8);
    return batch_keep(rows, VALUE_BINARY, bytes, size);
}

/* Four words (digits, weight, sign, scale), then digits in base 10,000 that are aligned on the point. */
static void encode_numeric(buffer *out, const value *cell, int size)
{
    (void)size;
    decimal parts;
    (void)decimal_split(cell->bytes, cell->size, &parts);
    size_t whole_groups = (parts.whole_digits + 3) / 4,
           groups = whole_groups + (parts.fraction_digits + 3) / 4;
    unsigned sign = parts.state == DECIMAL_NAN ? NUMERIC_NAN
                    : parts.state == DECIMAL_INFINITE
                        ? (parts.negative ? NUMERIC_MINUS_INFINITY : NUMERIC_INFINITY)
                    : parts.negative ? NUMERIC_NEGATIVE
                                     : 0;
    uint64_t head = (uint64_t)groups << 48 | (uint64_t)(uint16_t)(whole_groups - 1) << 32 | sign << 16 |
                    (uint16_t)(parts.scale < 0x3FFF ? parts.scale : 0x3FFF);
    char *at = put(buffer_reserve(out, groups * 2 + 16), head, 8);
    unsigned group = 0;
    for (size_t left = parts.whole_digits; left > 0; left--) {
        group = group * 10 + (unsigned)(parts.whole[parts.whole_digits - left] - '0');
        if (left % 4 == 1) {
            at = put(at, group, 2);
            group = 0;
        }
    }
    for (size_t i = 0; i < (groups - whole_groups) * 4; i++) {
        group = group * 10 + (i < parts.fraction_digits ? (unsigned)(parts.fraction[i] - '0') : 0);
        if (i % 4 == 3) {
            at = put(at, group, 2);
            group = 0;
        }
    }
    buffer_commit(out, at);
}

static uint64_t numeric_group(const char *bytes, size_t size, int64_t index)
{
    return index >= 0 && 10 + (size_t)index * 2 <= size ? (uint16_t)get(bytes + 8 + index * 2, 2) % 10000 : 0;
}

static value decode_numeric(const postgresql_codec *self, batch *rows, const char *bytes, size_t size)
{
    unsigned sign = size < 8 ? NUMERIC_NAN : (uint16_t)get(bytes + 4, 2);
    if (sign >= NUMERIC_NAN) {
        const char *word = sign == NUMERIC_NAN ? "NaN" : sign == NUMERIC_INFINITY ? "Infinity" : "-Infinity";
        return value_of_bytes(self->kind, word, strlen(word));
    }
    int64_t weight = get(bytes + 2, 2), scale = (uint16_t)get(bytes + 6, 2);
    size_t room = (size_t)((weight > 0 ? weight : 0) * 4 + scale + 10);
    char *start = arena_bytes(&rows->storage, room), *out = start;
    rows->bytes += room;
    if (sign == NUMERIC_NEGATIVE)
        *out++ = '-';
    out = number_write_unsigned(out, weight < 0 ? 0 : numeric_group(bytes, size, 0));
    for (int64_t i = 1; i <= weight; i++)
        out = number_write_padded(out, numeric_group(bytes, size, i), 4);
    if (scale > 0)
        *out++ = '.';
    for (int64_t done = 0; done < scale; done += 4)
        number_write_padded(out + done, numeric_group(bytes, size, weight + 1 + done / 4), 4);
    return value_of_bytes(self->kind, start, (size_t)(out + scale - start));
}

static value decode_bytes(const postgresql_codec *self, batch *rows, const char *bytes, size_t size)
{
    return batch_keep(rows, self->kind, bytes, size);
}

/* The text, after a byte for the format's version. */
static void encode_jsonb(buffer *out, const value *cell, int size)
{
    (void)size;
    buffer_add_byte(out, 1);
    buffer_add(out, cell->bytes, cell->size);
}

static value decode_jsonb(const postgresql_codec *self, batch *rows, const char *bytes, size_t size)
{
    return batch_keep(rows, self->kind, bytes + 1, size ? size - 1 : 0);
}

const postgresql_codec *postgresql_codec_find(const char *wire)
{
    static const postgresql_codec codecs[] = {
        {"text", VALUE_TEXT, 0, NULL, decode_bytes},
        {"bytea", VALUE_BINARY, 0, NULL, decode_bytes},
        {"hex", VALUE_BINARY, 0, NULL, decode_bytes},
        {"uuid", VALUE_UUID, 16, NULL, decode_bytes},
        {"jsonb", VALUE_TEXT, 0, encode_jsonb, decode_jsonb},
        {"bool", VALUE_BOOLEAN, 1, encode_word, decode_word},
        {"int2", VALUE_INTEGER, 2, encode_word, decode_word},
        {"int4", VALUE_INTEGER, 4, encode_word, decode_word},
        {"int8", VALUE_INTEGER, 8, encode_word, decode_word},
        {"money", VALUE_INTEGER, 8, encode_word, decode_word},
        {"float4", VALUE_FLOAT, 4, encode_float4, decode_float4},
        {"float8", VALUE_FLOAT, 8, encode_word, decode_word},
        {"numeric", VALUE_DECIMAL, 0, encode_numeric, decode_numeric},
        {"date", VALUE_DATE, 4, encode_date, decode_date},
        {"time", VALUE_TIME, 8, encode_word, decode_word},
        {"timestamp", VALUE_DATETIME, 8, encode_word, decode_word},
        {"timestamptz", VALUE_INSTANT, 8, encode_word, decode_word},
        {"interval", VALUE_TIME, 16, encode_interval, decode_interval},
    };
    for (size_t i = 1; i < COUNT_OF(codecs); i++)
        if (strcmp(codecs[i].wire, wire) == 0)
            return &codecs[i];
    return &codecs[0];
}

void postgresql_encode_row(buffer *out, const postgresql_codec *const *codecs, const value *cells,
                           size_t width, postgresql_emit *emit, void *context)
{
    buffer_commit(out, put(buffer_reserve(out, 8), width, 2));
    for (size_t i = 0; i < width; i++) {
        const postgresql_codec *codec = codecs[i];
        const value *cell = &cells[i];
        char *at = buffer_reserve(out, 16);
        if (cell->kind == VALUE_NULL) {
            buffer_commit(out, put(at, UINT32_MAX, 4));
        } else if (codec->encode == encode_word) {
            buffer_commit(out, put(put(at, (uint64_t)codec->size, 4), (uint64_t)cell->integer, codec->size));
        } else if (codec->encode) {
            size_t start = out->size += 4;
            codec->encode(out, cell, codec->size);
            uint32_t length = htobe32((uint32_t)(out->size - start));
            memcpy(out->bytes + start - 4, &length, 4);
        } else {
            buffer_commit(out, put(at, cell->size, 4));
            if (cell->size < BATCH_BYTES)
                buffer_add(out, cell->bytes, cell->size);
            else
                emit(context, out, cell->bytes, cell->size);
        }
    }
}

bool postgresql_decode_row(batch *rows, const postgresql_codec *const *codecs, const char *tuple, size_t size)
{
    const char *end = tuple + size;
    if (size < 2 || get(tuple, 2) != (int64_t)rows->width)
        return false;
    tuple += 2;
    value *cells = batch_add_row(rows);
    for (size_t i = 0; i < rows->width; i++) {
        if (end - tuple < 4)
            return false;
        int64_t length = get(tuple, 4);
        tuple += 4;
        if (length < 0) {
            cells[i] = value_null();
            continue;
        }
        if (length > end - tuple || (codecs[i]->size && length != codecs[i]->size))
            return false;
        cells[i] = codecs[i]->decode(codecs[i], rows, tuple, (size_t)length);
        tuple += length;
    }
    return tuple == end;
}
