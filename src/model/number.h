/* Numbers to and from text, exactly. Writers return the end of what they wrote, and add no NUL. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

enum { NUMBER_TEXT_MAX = 48 };

char *number_write_unsigned(char *out, uint64_t number);
char *number_write_integer(char *out, int64_t number);

/* Exactly `digits` digits, with leading zeros. */
char *number_write_padded(char *out, uint64_t number, int digits);

/* The fewest digits that read back as the same double; NaN, Infinity or -Infinity otherwise. */
char *number_write_real(char *out, double number);

/* Whether a double is what a decimal of so few digits reads as. `units` is then that decimal without its sign
 * and point. Never with more than 15 digits in all. */
bool number_scale_real(double number, int whole_digits, int scale, uint64_t *units);

/* Each takes the whole text or fails. */
bool number_read_integer(const char *text, size_t size, int64_t *number);
bool number_read_real(const char *text, size_t size, double *number);

/* The parts of a decimal, pointing into its text. */
typedef struct decimal {
    enum { DECIMAL_FINITE, DECIMAL_NAN, DECIMAL_INFINITE } state;
    bool negative;
    const char *whole, *fraction;
    size_t whole_digits;    /* without leading zeros */
    size_t fraction_digits; /* without trailing zeros */
    size_t scale;           /* digits after the point, as written */
} decimal;

/* Fails on anything but the text of a VALUE_DECIMAL. */
bool decimal_split(const char *text, size_t size, decimal *parts);

/* Digits from the first to the last that is not zero. */
size_t decimal_significant_digits(const decimal *parts);

/* Rewrites any numeral (`+1.5e3`, `.5`) as the text of a VALUE_DECIMAL, in `storage` if it must change.
 * NULL if it is no numeral, or its exponent is beyond 200,000. */
const char *decimal_normalize(const char *text, size_t *size, arena *storage);
