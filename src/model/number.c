#include "model/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXPONENT_LIMIT = 200000, REAL_TEXT_LIMIT = 1100 };

/* A double holds these and every integer of as many digits exactly, and rounds their quotient correctly. */
enum { EXACT_DIGITS = 15 };
static const double powers_of_ten[EXACT_DIGITS + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && is_digit(*at))
        at++;
    return at;
}

char *number_write_padded(char *out, uint64_t number, int digits)
{
    char *end = out + digits;
    for (; digits >= 2; number /= 100) {
        static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233"
                                    "34353637383940414243444546474849505152535455565758596061626364656667"
                                    "6869707172737475767778798081828384858687888990919293949596979899";
        digits -= 2;
        memcpy(out + digits, pairs + number % 100 * 2, 2);
    }
    if (digits)
        *out = (char)('0' + number % 10);
    return end;
}

char *number_write_unsigned(char *out, uint64_t number)
{
    int digits = 1;
    for (uint64_t limit = 10; digits < 20 && number >= limit; limit *= 10)
        digits++;
    return number_write_padded(out, number, digits);
}

char *number_write_integer(char *out, int64_t number)
{
    if (number < 0)
        *out++ = '-';
    return number_write_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

bool number_scale_real(double number, int whole_digits, int scale, uint64_t *units)
{
    if (whole_digits + scale > EXACT_DIGITS || !(fabs(number) < powers_of_ten[whole_digits]))
        return false;
    int64_t nearest = (int64_t)(fabs(number) * powers_of_ten[scale] + 0.5);
    *units = (uint64_t)nearest;
    return (double)nearest / powers_of_ten[scale] == fabs(number);
}

/* Most numbers that people store have a few decimals. */
static char *write_ten_thousandths(char *out, uint64_t units)
{
    uint64_t fraction = units % 10000;
    int decimals = 4;
    out = number_write_unsigned(out, units / 10000);
    if (fraction == 0)
        return out;
    for (; fraction % 10 == 0; fraction /= 10)
        decimals--;
    *out = '.';
    return number_write_padded(out + 1, fraction, decimals);
}

#ifdef __SIZEOF_INT128__
__extension__ typedef unsigned __int128 wide;

/* Up to the 27th. */
static uint64_t power_of_five(int exponent)
{
    uint64_t power = 1;
    for (uint64_t square = 5; exponent > 0; exponent /= 2, square *= square)
        power *= exponent % 2 ? square : 1;
    return power;
}

/* Tries ever more decimals until the rounded number lies nearer to `number` than to its neighbours. In 128
 * bits that is exact from 1e-4 to 1e15, where nearly all data lies, and ten times as fast as printf. No two
 * numbers of fifteen digits share a double, so it starts there and drops the zeros. */
static char *write_ordinary_real(char *out, double number)
{
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(number, &exponent) * 0x1p53);
    int shift = 53 - exponent;
    wide unit = (wide)1 << shift, fraction = mantissa & (unit - 1);
    unsigned margin =
        mantissa == UINT64_C(1) << 52 ? 4 : 2; /* below a power of two the gap is half as wide */

    char *point = number_write_unsigned(out, (uint64_t)((wide)mantissa >> shift));
    if (fraction == 0)
        return point;
    *point = '.';
    for (int decimals = EXACT_DIGITS - (int)(point - out);; decimals++) {
        wide power = (wide)power_of_five(decimals) << decimals, scaled = fraction * power;
        wide below = scaled & (unit - 1), miss = below * 2 > unit ? unit - below : below;
        if (miss * margin >= power)
            continue;
        uint64_t digits = (uint64_t)(scaled >> shift) + (miss != below);
        for (; digits % 10 == 0; digits /= 10)
            decimals--;
        return number_write_padded(point + 1, digits, decimals);
    }
}

/* The quotient has over sixty bits, and its lowest tells whether any were cut off, so turning it into a
 * double rounds just as strtod would. `units` is not 0. */
static double divide_by_power_of_ten(uint64_t units, int scale)
{
    uint64_t divisor = power_of_five(scale);
    int shift = 62 + __builtin_clzll(units) - __builtin_clzll(divisor);
    wide dividend = (wide)units << shift;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (wide)quotient * divisor != dividend;
    return ldexp((double)quotient, -shift - scale);
}
#endif

char *number_write_real(char *out, double number)
{
    if (isnan(number))
        return mempcpy(out, "NaN", 3);
    if (signbit(number))
        *out++ = '-';
    number = fabs(number);
    if (isinf(number))
        return mempcpy(out, "Infinity", 8);
    uint64_t units;
    if (number_scale_real(number, EXACT_DIGITS - 4, 4, &units))
        return write_ten_thousandths(out, units);
#ifdef __SIZEOF_INT128__
    if (number >= 1e-4 && number < 1e15)
        return write_ordinary_real(out, number);
#endif
    for (int digits = 15;; digits++) {
        int size = snprintf(out, NUMBER_TEXT_MAX - 1, "%.*g", digits, number);
        if (digits == 17 || strtod(out, NULL) == number)
            return out + size;
    }
}

bool number_read_integer(const char *text, size_t size, int64_t *number)
{
    const char *end = text + size;
    bool negative = size > 0 && *text == '-';
    text += negative;
    if (text == end)
        return false;
    int64_t sum = 0;
    for (; text < end; text++)
        if (!is_digit(*text) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? '0' - *text : *text - '0', &sum))
            return false;
    *number = sum;
    return true;
}

/* Takes only -?digits(.digits)? of up to nineteen digits, many times as fast as strtod. */
static bool read_ordinary_real(const char *text, size_t size, double *number)
{
    enum { MOST_CHARACTERS = 20 };
    bool negative = size > 0 && *text == '-';
    size_t point = 0, at = negative;
    uint64_t units = 0;
    if (size - negative > MOST_CHARACTERS || at == size || !is_digit(text[at]))
        return false;
    for (; at < size; at++) {
        if (is_digit(text[at]))
            units = units * 10 + (uint64_t)(text[at] - '0');
        else if (text[at] == '.' && !point)
            point = at;
        else
            return false;
    }
    int scale = point ? (int)(size - point - 1) : 0;
    if (size - negative <= EXACT_DIGITS)
        *number = (double)(int64_t)units / powers_of_ten[scale];
#ifdef __SIZEOF_INT128__
    else if (scale > 0 && units > 0)
        *number = divide_by_power_of_ten(units, scale);
#endif
    else
        return false;
    *number = negative ? -*number : *number;
    return true;
}

bool number_read_real(const char *text, size_t size, double *number)
{
    if (read_ordinary_real(text, size, number))
        return true;
    char copy[REAL_TEXT_LIMIT], *end;
    if (size == 0 || size >= sizeof copy || *text <= ' ' || memchr(text, 'x', size) ||
        memchr(text, 'X', size))
        return false;
    *(char *)mempcpy(copy, text, size) = '\0';
    *number = strtod(copy, &end);
    bool overflowed = isinf(*number) && is_digit(copy[size - 1]);
    return end == copy + size && !overflowed;
}

bool decimal_split(const char *text, size_t size, decimal *parts)
{
    const char *end = text + size;
    *parts = (decimal){.negative = size > 0 && *text == '-'};
    text += parts->negative;
    const char *point = skip_digits(text, end);
    if (point == text) {
        parts->whole = parts->fraction = text;
        parts->state =
            size == 3 && memcmp(text, "NaN", (size_t)(end - text)) == 0 ? DECIMAL_NAN : DECIMAL_INFINITE;
        return parts->state == DECIMAL_NAN ? !parts->negative
                                           : end - text == 8 && memcmp(text, "Infinity", 8) == 0;
    }
    while (text < point && *text == '0')
        text++;
    parts->whole = text;
    parts->whole_digits = (size_t)(point - text);
    parts->fraction = point;
    if (point == end)
        return true;
    if (*point != '.' || point + 1 == end || skip_digits(point + 1, end) != end)
        return false;
    parts->fraction = point + 1;
    parts->scale = parts->fraction_digits = (size_t)(end - parts->fraction);
    while (parts->fraction_digits > 0 && parts->fraction[parts->fraction_digits - 1] == '0')
        parts->fraction_digits--;
    return true;
}

size_t decimal_significant_digits(const decimal *parts)
{
    size_t digits = parts->whole_digits + parts->fraction_digits;
    if (parts->whole_digits == 0)
        for (const char *at = parts->fraction; digits > 0 && *at == '0'; at++)
            digits--;
    else if (parts->fraction_digits == 0)
        while (parts->whole[digits - 1] == '0')
            digits--;
    return digits;
}

const char *decimal_normalize(const char *text, size_t *size, arena *storage)
{
    decimal parts;
    if (decimal_split(text, *size, &parts))
        return text;

    const char *end = text + *size;
    bool negative = text < end && *text == '-';
    text += text < end && (*text == '-' || *text == '+');
    const char *point = skip_digits(text, end);
    const char *fraction = point + (point < end && *point == '.');
    const char *mark = skip_digits(fraction, end);
    int64_t whole_digits = point - text, digits = whole_digits + (mark - fraction), exponent = 0;
    if (digits == 0 || (mark < end && *mark != 'e' && *mark != 'E'))
        return NULL;
    if (mark < end) {
        mark += 1 + (mark + 2 < end && mark[1] == '+' && is_digit(mark[2]));
        if (!number_read_integer(mark, (size_t)(end - mark), &exponent) || exponent > EXPONENT_LIMIT ||
            exponent < -EXPONENT_LIMIT)
            return NULL;
    }

    int64_t point_at = whole_digits + exponent;
    char *start = arena_bytes(storage, (size_t)(digits + llabs(exponent)) + 3), *out = start;
    if (negative)
        *out++ = '-';
    for (int64_t i = point_at > 0 ? 0 : point_at - 1; i < digits || i < point_at; i++) {
        if (i == point_at)
            *out++ = '.';
        const char *digit = i < 0 || i >= digits ? "0"
                            : i < whole_digits   ? text + i
                                                 : fraction + (i - whole_digits);
        *out++ = *digit;
    }
    *size = (size_t)(out - start);
    return start;
}
