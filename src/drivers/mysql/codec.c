#include "drivers/mysql/codec.h"

#include "model/number.h"

#include <endian.h>
#include <mysql.h>
#include <stdlib.h>

static inline uint64_t take(const unsigned char **at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, *at, size);
    *at += size;
    return le64toh(word);
}

value maria_unsigned_value(batch *rows, uint64_t number)
{
    if (number <= INT64_MAX)
        return value_of_integer(VALUE_INTEGER, (int64_t)number);
    char text[NUMBER_TEXT_MAX];
    return batch_keep(rows, VALUE_DECIMAL, text, (size_t)(number_write_unsigned(text, number) - text));
}

#define INTEGER_DECODER(name, type)                                                                          \
    static value name(batch *rows, value_kind kind, const unsigned char **at)                                \
    {                                                                                                        \
        (void)rows;                                                                                          \
        (void)kind;                                                                                          \
        return value_of_integer(VALUE_INTEGER, (int64_t)(type)take(at, sizeof(type)));                       \
    }

INTEGER_DECODER(decode_int8, int8_t)
INTEGER_DECODER(decode_uint8, uint8_t)
INTEGER_DECODER(decode_int16, int16_t)
INTEGER_DECODER(decode_uint16, uint16_t)
INTEGER_DECODER(decode_int32, int32_t)
INTEGER_DECODER(decode_uint32, uint32_t)
INTEGER_DECODER(decode_int64, int64_t)

static value decode_uint64(batch *rows, value_kind kind, const unsigned char **at)
{
    (void)kind;
    return maria_unsigned_value(rows, take(at, 8));
}

static value decode_float(batch *rows, value_kind kind, const unsigned char **at)
{
    uint32_t bits = (uint32_t)decode_uint32(rows, kind, at).integer;
    float narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    return value_of_real(narrow);
}

static value decode_double(batch *rows, value_kind kind, const unsigned char **at)
{
    return value_of_integer(VALUE_FLOAT, decode_int64(rows, kind, at).integer);
}

value maria_date_value(batch *rows, value_kind kind, civil_date date, int64_t micros_of_day)
{
    if (date.year > 0 && calendar_is_valid(date)) {
        int64_t days = calendar_days(date);
        return value_of_integer(kind, kind == VALUE_DATE ? days : days * MICROS_PER_DAY + micros_of_day);
    }
    char text[2 * CALENDAR_TEXT_MAX], *out = number_write_padded(text, (uint64_t)date.year, 4);
    *out = '-';
    out = number_write_padded(out + 1, (uint64_t)date.month, 2);
    *out = '-';
    out = number_write_padded(out + 1, (uint64_t)date.day, 2);
    if (kind != VALUE_DATE) {
        *out = ' ';
        out = calendar_write(out + 1, &(value){.kind = VALUE_TIME, .integer = micros_of_day});
    }
    return batch_keep(rows, VALUE_TEXT, text, (size_t)(out - text));
}

/* Hours, minutes, seconds and microseconds, of which trailing zeros are left out. */
static int64_t clock_micros(const unsigned char *clock, ptrdiff_t size)
{
    int64_t seconds = size >= 3 ? clock[0] * 3600 + clock[1] * 60 + clock[2] : 0;
    clock += size >= 7 ? 3 : 0;
    return seconds * MICROS_PER_SECOND + (size >= 7 ? (int64_t)take(&clock, 4) : 0);
}

static value_kind dated(value_kind kind)
{
    return kind == VALUE_DATE || kind == VALUE_INSTANT ? kind : VALUE_DATETIME;
}

static value decode_datetime(batch *rows, value_kind kind, const unsigned char **at)
{
    ptrdiff_t size = **at;
    const unsigned char *fields = *at + 1;
    *at = fields + size;
    civil_date date =
        size >= 4 ? (civil_date){fields[0] | fields[1] << 8, fields[2], fields[3]} : (civil_date){0};
    return maria_date_value(rows, dated(kind), date, size > 4 ? clock_micros(fields + 4, size - 4) : 0);
}

static value decode_time(batch *rows, value_kind kind, const unsigned char **at)
{
    (void)rows;
    (void)kind;
    ptrdiff_t size = **at;
    const unsigned char *fields = *at + 1;
    *at = fields + size;
    if (size < 8)
        return value_of_integer(VALUE_TIME, 0);
    bool negative = *fields++;
    int64_t micros = (uint16_t)take(&fields, 4) * MICROS_PER_DAY;
    micros += clock_micros(fields, size - 5);
    return value_of_integer(VALUE_TIME, negative ? -micros : micros);
}

static value keep_bytes(batch *rows, value_kind kind, const void *bytes, size_t size)
{
    return batch_keep(rows, kind == VALUE_BINARY || kind == VALUE_DECIMAL ? kind : VALUE_TEXT, bytes, size);
}

static value decode_bytes(batch *rows, value_kind kind, const unsigned char **at)
{
    size_t size = *(*at)++;
    if (size > 250)
        size = size == 252 ? take(at, 2) : size == 253 ? take(at, 3) : take(at, 8);
    *at += size;
    return keep_bytes(rows, kind, *at - size, size);
}

maria_decoder *maria_decoder_find(int type, bool is_unsigned)
{
    switch (type) {
    case MYSQL_TYPE_TINY:
        return is_unsigned ? decode_uint8 : decode_int8;
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_YEAR:
        return is_unsigned ? decode_uint16 : decode_int16;
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
        return is_unsigned ? decode_uint32 : decode_int32;
    case MYSQL_TYPE_LONGLONG:
        return is_unsigned ? decode_uint64 : decode_int64;
    case MYSQL_TYPE_FLOAT:
        return decode_float;
    case MYSQL_TYPE_DOUBLE:
        return decode_double;
    case MYSQL_TYPE_DATE:
    case MYSQL_TYPE_DATETIME:
    case MYSQL_TYPE_TIMESTAMP:
        return decode_datetime;
    case MYSQL_TYPE_TIME:
        return decode_time;
    default:
        return decode_bytes;
    }
}

/* Takes some digits and the mark after them; gives 0 at the end of the text. */
static int take_digits(const char **at)
{
    int number = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        number = number * 10 + (**at - '0');
    *at += **at != '\0';
    return number;
}

static int64_t printed_micros(const char *clock)
{
    int64_t micros = 0;
    for (int part = 0; part < 3; part++)
        micros = micros * 60 + take_digits(&clock);
    for (int place = 0; place < 6; place++)
        micros = micros * 10 + (*clock ? *clock++ - '0' : 0);
    return micros;
}

static value printed_date(batch *rows, value_kind kind, const char *text)
{
    int year = take_digits(&text), month = take_digits(&text), day = take_digits(&text);
    return maria_date_value(rows, dated(kind), (civil_date){year, month, day}, printed_micros(text));
}

value maria_text_value(batch *rows, value_kind kind, int type, const char *text, size_t size)
{
    maria_decoder *decoder = maria_decoder_find(type, false);
    if (decoder == decode_bytes)
        return keep_bytes(rows, kind, text, size);
    if (decoder == decode_datetime)
        return printed_date(rows, kind, text);
    if (decoder == decode_time)
        return value_of_integer(VALUE_TIME, *text == '-' ? -printed_micros(text + 1) : printed_micros(text));
    if (decoder == decode_double || decoder == decode_float)
        return value_of_real(strtod(text, NULL));
    return *text == '-' ? value_of_integer(VALUE_INTEGER, strtoll(text, NULL, 10))
                        : maria_unsigned_value(rows, strtoull(text, NULL, 10));
}
