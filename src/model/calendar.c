#include "model/calendar.h"

#include "model/number.h"

#include <string.h>

/* Counting years from March puts the leap day last; 400 of them always have the same number of days. */
enum { DAYS_PER_CYCLE = 146097, MARCH_2000 = 60 };

static int64_t floor_divide(int64_t number, int64_t by)
{
    return number / by - (number % by < 0);
}

bool calendar_is_valid(civil_date date)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    return date.day <= lengths[date.month - 1] || (date.month == 2 && date.day == 29 && date.year % 4 == 0 &&
                                                   (date.year % 100 || date.year % 400 == 0));
}

int64_t calendar_days(civil_date date)
{
    enum { EARLIER_CYCLES = 1 << 23 }; /* so that any year counts from 0 up */
    unsigned early = date.month <= 2, month = (unsigned)date.month + 12 * early - 3;
    uint64_t year = (uint64_t)(EARLIER_CYCLES * INT64_C(400) + date.year - 2000 - early);
    uint64_t days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    return (int64_t)days - (int64_t)EARLIER_CYCLES * DAYS_PER_CYCLE + date.day - 1 + MARCH_2000;
}

civil_date calendar_date(int64_t days)
{
    int64_t cycles = floor_divide(days - MARCH_2000, DAYS_PER_CYCLE);
    unsigned day = (unsigned)(days - MARCH_2000 - cycles * DAYS_PER_CYCLE);
    unsigned year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= year * 365 + year / 4 - year / 100;
    unsigned month = (5 * day + 2) / 153;
    return (civil_date){.year = (int)(2000 + cycles * 400 + year + (month >= 10)),
                        .month = (int)(month >= 10 ? month - 9 : month + 3),
                        .day = (int)(day - (153 * month + 2) / 5 + 1)};
}

int64_t calendar_split(int64_t micros, int64_t *micros_of_day)
{
    int64_t rest = micros % MICROS_PER_DAY;
    *micros_of_day = rest < 0 ? rest + MICROS_PER_DAY : rest;
    return floor_divide(micros, MICROS_PER_DAY);
}

static char *write_field(char *out, char separator, uint64_t number, int digits)
{
    *out = separator;
    return number_write_padded(out + 1, number, digits);
}

static char *write_clock(char *out, uint64_t micros, uint32_t nanos)
{
    uint64_t seconds = micros / MICROS_PER_SECOND, hours = seconds / 3600;
    out = hours < 100 ? number_write_padded(out, hours, 2) : number_write_unsigned(out, hours);
    out = write_field(write_field(out, ':', seconds / 60 % 60, 2), ':', seconds % 60, 2);
    if (micros % MICROS_PER_SECOND || nanos)
        out = write_field(out, '.', micros % MICROS_PER_SECOND, 6);
    return nanos ? number_write_padded(out, nanos, 3) : out;
}

char *calendar_write(char *out, const value *cell)
{
    int64_t days = cell->integer, micros = cell->integer;
    if (cell->kind == VALUE_TIME) {
        if (micros < 0)
            *out++ = '-';
        return write_clock(out, micros < 0 ? -(uint64_t)micros : (uint64_t)micros, cell->nanos);
    }
    if (cell->integer == VALUE_FUTURE || cell->integer == VALUE_PAST)
        return cell->integer == VALUE_PAST ? mempcpy(out, "-infinity", 9) : mempcpy(out, "infinity", 8);

    if (cell->kind != VALUE_DATE)
        days = calendar_split(cell->integer, &micros);
    civil_date date = calendar_date(days);
    uint64_t year = (uint64_t)(date.year > 0 ? date.year : 1 - (int64_t)date.year);
    out = year < 10000 ? number_write_padded(out, year, 4) : number_write_unsigned(out, year);
    out = write_field(write_field(out, '-', (uint64_t)date.month, 2), '-', (uint64_t)date.day, 2);
    if (cell->kind != VALUE_DATE) {
        *out = ' ';
        out = write_clock(out + 1, (uint64_t)micros, cell->nanos);
    }
    return date.year > 0 ? out : mempcpy(out, " BC", 3);
}

typedef struct cursor {
    const char *at, *end;
} cursor;

static bool take(cursor *in, char expected)
{
    bool found = in->at < in->end && *in->at == expected;
    in->at += found;
    return found;
}

/* The number that `least` to `most` digits spell, or -1. */
static inline int take_digits(cursor *in, int least, int most)
{
    const char *at = in->at;
    if (in->end - at < least)
        return -1;
    unsigned number = 0, digit;
    bool wrong = false;
#pragma GCC unroll 4
    for (int i = 0; i < least; i++, at++) {
        digit = (unsigned)(*at - '0');
        wrong |= digit > 9;
        number = number * 10 + digit;
    }
    for (int i = least; i < most && at < in->end && (digit = (unsigned)(*at - '0')) <= 9; i++, at++)
        number = number * 10 + digit;
    in->at = at;
    return wrong ? -1 : (int)number;
}

static inline bool read_clock(cursor *in, value *cell)
{
    int hours = take_digits(in, 2, 9), minutes = take(in, ':') ? take_digits(in, 2, 2) : -1;
    int seconds = 0, nanos = 0;
    if (take(in, ':')) {
        seconds = take_digits(in, 2, 2);
        if (take(in, '.')) {
            const char *start = in->at;
            nanos = take_digits(in, 1, 9);
            for (ptrdiff_t digits = in->at - start; nanos > 0 && digits < 9; digits++)
                nanos *= 10;
        }
    }
    if (hours < 0 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 59 || nanos < 0)
        return false;
    cell->integer = (((int64_t)hours * 60 + minutes) * 60 + seconds) * MICROS_PER_SECOND + nanos / 1000;
    cell->nanos = (uint32_t)(nanos % 1000);
    return true;
}

static bool read_zone(cursor *in, int64_t *offset_micros)
{
    *offset_micros = 0;
    if (take(in, 'Z'))
        return true;
    (void)take(in, ' ');
    int sign = take(in, '-') ? -1 : take(in, '+') ? 1 : 0, hours = take_digits(in, 2, 2);
    int minutes = take(in, ':') || in->at < in->end ? take_digits(in, 2, 2) : 0;
    *offset_micros = MICROS_PER_SECOND * 60 * sign * (hours * 60 + minutes);
    return sign != 0 && hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60;
}

static bool read_time(cursor in, value *cell)
{
    bool negative = take(&in, '-');
    *cell = (value){.kind = VALUE_TIME};
    if (!read_clock(&in, cell) || in.at != in.end || (negative && cell->nanos))
        return false;
    cell->integer *= negative ? -1 : 1;
    return true;
}

bool calendar_read(const char *text, size_t size, value *cell)
{
    cursor whole = {text, text + size}, in = whole;
    if ((size == 8 && memcmp(text, "infinity", 8) == 0) || (size == 9 && memcmp(text, "-infinity", 9) == 0)) {
        *cell = value_of_integer(VALUE_DATE, size == 8 ? VALUE_FUTURE : VALUE_PAST);
        return true;
    }
    civil_date date = {.year = take_digits(&in, 4, 7)};
    if (date.year < 0 || !take(&in, '-'))
        return read_time(whole, cell);
    date.month = take_digits(&in, 2, 2);
    date.day = take(&in, '-') ? take_digits(&in, 2, 2) : 0;
    if (date.year == 0)
        return false;
    if (in.end - in.at >= 3 && memcmp(in.end - 3, " BC", 3) == 0) {
        in.end -= 3;
        date.year = 1 - date.year;
    }
    if (!calendar_is_valid(date))
        return false;
    int64_t days = calendar_days(date), offset = 0, midnight;
    *cell = value_of_integer(VALUE_DATE, days);
    if (in.at == in.end)
        return true;

    if (!(take(&in, ' ') || take(&in, 'T')) || !read_clock(&in, cell) || cell->integer >= MICROS_PER_DAY)
        return false;
    cell->kind = in.at == in.end ? VALUE_DATETIME : VALUE_INSTANT;
    if (cell->kind == VALUE_INSTANT && (!read_zone(&in, &offset) || in.at != in.end))
        return false;
    return !__builtin_mul_overflow(days, MICROS_PER_DAY, &midnight) &&
           !__builtin_add_overflow(midnight, cell->integer - offset, &cell->integer);
}
