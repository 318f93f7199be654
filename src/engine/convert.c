#include "engine/convert.h"

#include "base/utf8.h"
#include "model/calendar.h"
#include "model/number.h"
#include "model/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *coercion_name(coercion kind)
{
    static const char *const names[] = {"nul", "fraction", "dates", "floats", "encoding", "zero dates"};
    return names[kind];
}

static bool refuse(converter *self, const char *reason)
{
    self->reason = reason;
    self->remedy = COERCE_NONE;
    self->needs_null = false;
    return false;
}

/* Whether the value may be altered, which is then counted. */
static bool may_alter(converter *self, coercion kind, const char *reason)
{
    self->reason = reason;
    self->remedy = kind;
    self->needs_null = false;
    bool allowed = kind == COERCE_ZERO_DATES || self->allowed & 1U << kind;
    self->altered[kind] += allowed;
    return allowed;
}

static bool become_null(converter *self, value *cell, coercion kind, const char *reason)
{
    if (!self->to->nullable && (kind == COERCE_ZERO_DATES || self->allowed & 1U << kind)) {
        refuse(self, "would become NULL, which is not allowed in NOT NULL");
        self->needs_null = true;
        return false;
    }
    *cell = value_null();
    return may_alter(self, kind, reason);
}

static void become_text(converter *self, value *cell)
{
    bool own_bytes = value_has_bytes(cell) && cell->kind != VALUE_UUID;
    *cell = text_of(cell, own_bytes ? NULL : arena_bytes(self->storage, TEXT_SCALAR_MAX));
}

/* Makes any number, or a text that spells one, a VALUE_DECIMAL. */
static bool become_decimal(converter *self, value *cell, decimal *parts)
{
    if (cell->kind == VALUE_DECIMAL && decimal_split(cell->bytes, cell->size, parts))
        return true;
    if (cell->kind > VALUE_TEXT)
        return false;
    become_text(self, cell);
    size_t size = cell->size;
    const char *digits = decimal_normalize(cell->bytes, &size, self->storage);
    if (digits)
        *cell = value_of_bytes(VALUE_DECIMAL, digits, size);
    return digits && decimal_split(digits, size, parts);
}

static bool to_integer(converter *self, value *cell)
{
    bool truth;
    if (self->from->kind == VALUE_BOOLEAN && cell->kind == VALUE_TEXT &&
        text_read_boolean(cell->bytes, cell->size, &truth))
        *cell = value_of_integer(VALUE_INTEGER, truth);
    decimal parts;
    int64_t number = cell->integer;
    if (cell->kind == VALUE_FLOAT && cell->real == trunc(cell->real) && fabs(cell->real) < 0x1p63) {
        number = (int64_t)cell->real;
    } else if (cell->kind != VALUE_INTEGER && cell->kind != VALUE_BOOLEAN &&
               !(cell->kind == VALUE_TEXT && number_read_integer(cell->bytes, cell->size, &number))) {
        if (!become_decimal(self, cell, &parts) || parts.state != DECIMAL_FINITE || parts.fraction_digits)
            return refuse(self, "is not a whole number, for");
        if (!number_read_integer(cell->bytes, (size_t)(parts.whole - cell->bytes) + parts.whole_digits,
                                 &number))
            return refuse(self, "is out of the range of");
    }
    *cell = value_of_integer(VALUE_INTEGER, number);
    return (number >= self->to->min && number <= self->to->max) || refuse(self, "is out of the range of");
}

static bool to_boolean(converter *self, value *cell)
{
    bool truth;
    if (cell->kind == VALUE_TEXT && text_read_boolean(cell->bytes, cell->size, &truth))
        *cell = value_of_integer(VALUE_INTEGER, truth);
    else if (cell->kind == VALUE_BINARY && cell->size == 1)
        *cell = value_of_integer(VALUE_INTEGER, cell->bytes[0]);
    if (!to_integer(self, cell) || (cell->integer != 0 && cell->integer != 1))
        return refuse(self, "is neither 0 nor 1, for");
    cell->kind = VALUE_BOOLEAN;
    return true;
}

static bool holds_nonfinite(converter *self, value *cell, bool is_nan)
{
    return (is_nan ? self->to->holds_nan : self->to->holds_infinity) ||
           become_null(self, cell, COERCE_FLOATS, "cannot be held by");
}

/* Whether a float, written with as many digits as a decimal has, is that decimal. */
static bool spells(converter *self, double real, const value *number, const decimal *parts)
{
    size_t digits = decimal_significant_digits(parts);
    char text[NUMBER_TEXT_MAX * 2];
    if (digits > NUMBER_TEXT_MAX)
        return false;
    int size = snprintf(text, sizeof text, "%.*e", digits ? (int)digits - 1 : 0, real);
    value written = value_of_bytes(VALUE_TEXT, text, (size_t)size);
    decimal ignored;
    return become_decimal(self, &written, &ignored) && value_hash(&written, 0) == value_hash(number, 0);
}

static bool to_float(converter *self, value *cell)
{
    bool narrow = self->to->precision == 32;
    double real = cell->real;
    if (cell->kind != VALUE_FLOAT || (narrow && isfinite(real) && (float)real != real)) {
        decimal parts;
        if (cell->kind == VALUE_FLOAT && self->from->precision == 64)
            return refuse(self, "would be rounded by");
        if (!become_decimal(self, cell, &parts) || !number_read_real(cell->bytes, cell->size, &real))
            return refuse(self, "is not a number that fits");
        real = narrow ? (float)real : real;
        size_t digits = parts.whole_digits + parts.fraction_digits;
        if (parts.state == DECIMAL_FINITE && digits > (narrow ? 6 : 15) && !spells(self, real, cell, &parts))
            return refuse(self, "would be rounded by");
        *cell = value_of_real(real);
    }
    if (!isfinite(real))
        return holds_nonfinite(self, cell, isnan(real));
    if (self->to->scale < 0)
        return true;
    double unit = pow(10, self->to->scale), rounded = rint(real * unit) / unit;
    return (narrow ? (float)rounded : rounded) == real || refuse(self, "would be rounded by");
}

static bool to_decimal(converter *self, value *cell)
{
    const column *to = self->to;
    decimal parts;
    if (!become_decimal(self, cell, &parts))
        return refuse(self, "is not a number, for");
    if (parts.state != DECIMAL_FINITE)
        return holds_nonfinite(self, cell, parts.state == DECIMAL_NAN);
    if (to->precision < 0)
        return true;
    if (to->scale < 0) {
        int64_t whole;
        return decimal_significant_digits(&parts) <= (size_t)to->precision ||
               number_read_integer(cell->bytes, cell->size, &whole) ||
               refuse(self, "has too many digits for");
    }
    if (parts.fraction_digits > (size_t)to->scale)
        return refuse(self, "has too many digits after the point for");
    if (parts.whole_digits > 0 && (int64_t)parts.whole_digits > to->precision - to->scale)
        return refuse(self, "is out of the range of");
    if (parts.scale > (size_t)to->scale)
        cell->size -= (uint32_t)(parts.scale - (size_t)to->scale + (to->scale == 0));
    return true;
}

static void replace_bad_bytes(converter *self, value *cell)
{
    char *start = arena_bytes(self->storage, (size_t)cell->size * 3), *out = start;
    for (size_t at = 0; at < cell->size; at++) {
        size_t valid = utf8_valid_prefix(cell->bytes + at, cell->size - at);
        out = mempcpy(out, cell->bytes + at, valid);
        at += valid;
        if (at < cell->size)
            out = mempcpy(out, "\xEF\xBF\xBD", 3);
    }
    *cell = value_of_bytes(VALUE_TEXT, start, (size_t)(out - start));
}

/* Copies text without its NULs, and JSON also without their escapes. Gives the size; `out` may be NULL. */
static size_t copy_without_nul(char *out, const value *cell, bool is_json)
{
    size_t size = 0;
    for (const char *at = cell->bytes, *end = at + cell->size; at < end;) {
        size_t run = is_json && *at == '\\' && at + 1 < end ? 2 : 1;
        bool escaped_nul = run == 2 && end - at >= 6 && memcmp(at, "\\u0000", 6) == 0;
        if (*at && !escaped_nul) {
            if (out)
                memcpy(out + size, at, run);
            size += run;
        }
        at += escaped_nul ? 6 : run;
    }
    return size;
}

static bool remove_nul(converter *self, value *cell)
{
    bool is_json = self->to->normalized;
    if (!memchr(cell->bytes, 0, cell->size) && !(is_json && memmem(cell->bytes, cell->size, "\\u0000", 6) &&
                                                 copy_without_nul(NULL, cell, true) < cell->size))
        return true;
    if (!may_alter(self, COERCE_NUL, "has a NUL character, which cannot be held by"))
        return false;
    char *out = arena_bytes(self->storage, cell->size);
    *cell = value_of_bytes(VALUE_TEXT, out, copy_without_nul(out, cell, is_json));
    return true;
}

static bool fits_64_bits(converter *self, value number)
{
    decimal parts;
    int64_t integer;
    double real;
    bool is_unsigned =
        strspn(number.bytes, "0123456789") >= number.size &&
        (number.size < 20 || (number.size == 20 && memcmp(number.bytes, "18446744073709551615", 20) <= 0));
    return is_unsigned || number_read_integer(number.bytes, number.size, &integer) ||
           (number_read_real(number.bytes, number.size, &real) && become_decimal(self, &number, &parts) &&
            spells(self, real, &number, &parts));
}

/* Whether each number of a JSON document survives as an integer or a float. */
static bool keeps_numbers(converter *self, const value *document)
{
    enum { SAFE_LENGTH = 15 };
    for (const char *at = document->bytes, *end = at + document->size; at < end;) {
        const char *start = at++;
        if (*start == '"') {
            while (at < end && *at != '"')
                at += *at == '\\' && at + 1 < end ? 2 : 1;
            at += at < end;
        } else if (*start == '-' || (*start >= '0' && *start <= '9')) {
            while (at < end && *at && strchr("0123456789+-.eE", *at))
                at++;
            size_t size = (size_t)(at - start);
            if (size > SAFE_LENGTH &&
                !fits_64_bits(self, value_of_bytes(VALUE_TEXT, arena_text(self->storage, start, size), size)))
                return false;
        }
    }
    return true;
}

/* Whether a numeral in a text, such as an array's, may have more than `scale` digits after the point. */
static bool has_finer_numeral(const value *text, int scale)
{
    int64_t place = -1;
    for (size_t at = 0; at < text->size; at++) {
        char letter = text->bytes[at];
        bool is_digit = letter >= '0' && letter <= '9';
        place = letter == '.' ? 0 : is_digit && place >= 0 ? place + 1 : -1;
        if ((place > scale && letter != '0') ||
            (letter == '-' && at > 0 && (text->bytes[at - 1] == 'e' || text->bytes[at - 1] == 'E')))
            return true;
    }
    return false;
}

static bool to_text(converter *self, value *cell)
{
    const column *to = self->to;
    become_text(self, cell);
    bool judged = to->holds_bad_text && !(self->allowed & 1U << COERCE_ENCODING);
    if (!judged && utf8_valid_prefix(cell->bytes, cell->size) < cell->size) {
        if (!may_alter(self, COERCE_ENCODING, "is not valid UTF-8, for"))
            return false;
        replace_bad_bytes(self, cell);
    }
    if (!to->holds_nul && !remove_nul(self, cell))
        return false;
    while (to->fixed && cell->size > 0 && cell->bytes[cell->size - 1] == ' ') {
        if (!self->from->fixed)
            return refuse(self, "would lose its trailing spaces in");
        cell->size--;
    }
    if (to->max_length >= 0 && cell->size > to->max_length &&
        utf8_length(cell->bytes, cell->size) > (size_t)to->max_length)
        return refuse(self, "is too long for");
    if ((to->normalized && to->precision == 64 && !keeps_numbers(self, cell)) ||
        (to->scale >= 0 && has_finer_numeral(cell, to->scale)))
        return refuse(self, "has a number that would be rounded by");
    if (cell->size < to->min)
        return refuse(self, "is not a label of");
    int64_t integer;
    double real;
    char text[NUMBER_TEXT_MAX];
    if (to->reads_numerals && number_read_real(cell->bytes, cell->size, &real) && isfinite(real))
        return (number_read_integer(cell->bytes, cell->size, &integer) &&
                number_write_integer(text, integer) - text == cell->size) ||
               refuse(self, "would be stored as a number by");
    return true;
}

static bool to_binary(converter *self, value *cell)
{
    const column *to = self->to;
    if (!value_has_bytes(cell))
        become_text(self, cell);
    cell->kind = VALUE_BINARY;
    if (to->max_length >= 0 && cell->size > to->max_length)
        return refuse(self, "is too long for");
    return !to->fixed || cell->size == to->max_length || refuse(self, "would be padded by");
}

static bool to_uuid(converter *self, value *cell)
{
    if (cell->kind == VALUE_UUID || (cell->kind == VALUE_BINARY && cell->size == 16)) {
        cell->kind = VALUE_UUID;
        return true;
    }
    char *bytes = arena_bytes(self->storage, 16);
    if (cell->kind != VALUE_TEXT || !text_read_uuid(cell->bytes, cell->size, bytes))
        return refuse(self, "is not a UUID, for");
    *cell = value_of_bytes(VALUE_UUID, bytes, 16);
    return true;
}

static bool read_epoch(int64_t unit_micros, value *cell)
{
    int64_t micros;
    if (cell->kind == VALUE_FLOAT) {
        double scaled = round(cell->real * (double)unit_micros);
        if (!(fabs(scaled) < 0x1p62))
            return false;
        micros = (int64_t)scaled;
    } else if (__builtin_mul_overflow(cell->integer, unit_micros, &micros)) {
        return false;
    }
    *cell = value_of_integer(VALUE_INSTANT, 0);
    return !__builtin_add_overflow(micros, UNIX_EPOCH_DAYS * MICROS_PER_DAY, &cell->integer);
}

/* Moves between date, datetime and instant where nothing is lost. A datetime is taken as UTC. */
static bool change_calendar_kind(value *cell, value_kind kind)
{
    value_kind was = cell->kind;
    cell->kind = kind;
    if (was == kind || was < VALUE_DATE || was == VALUE_TIME || kind == VALUE_TIME)
        return was == kind;
    if (cell->integer == VALUE_FUTURE || cell->integer == VALUE_PAST)
        return true;
    if (was == VALUE_DATE)
        return !__builtin_mul_overflow(cell->integer, MICROS_PER_DAY, &cell->integer);
    int64_t micros_of_day = 0;
    if (kind == VALUE_DATE)
        cell->integer = calendar_split(cell->integer, &micros_of_day);
    return kind != VALUE_DATE || (micros_of_day == 0 && cell->nanos == 0);
}

static bool cut_fraction(converter *self, value *cell)
{
    static const int64_t units_nanos[] = {1000000000, 100000000, 10000000, 1000000, 100000,
                                          10000,      1000,      100,      10};
    int digits = self->to->precision;
    if (digits < 0 || digits > 8 || cell->kind == VALUE_DATE || (digits >= 6 && cell->nanos == 0))
        return true;
    int64_t micros = cell->integer % MICROS_PER_SECOND;
    if (micros < 0 && cell->kind != VALUE_TIME)
        micros += MICROS_PER_SECOND;
    int64_t excess = (micros * 1000 + cell->nanos) % units_nanos[digits];
    if (excess == 0)
        return true;
    cell->integer -= excess / 1000;
    cell->nanos -= (uint32_t)(excess % 1000);
    return may_alter(self, COERCE_FRACTION, "has a finer fraction of a second than");
}

static bool is_zero_date(const value *cell)
{
    static const char zero[] = "0000-00-00 00:00:00.000000";
    return cell->size >= 10 && cell->size < sizeof zero && memcmp(cell->bytes, zero, cell->size) == 0;
}

static bool to_calendar(converter *self, value *cell)
{
    const column *from = self->from, *to = self->to;
    if (cell->kind == VALUE_TEXT) {
        value text = *cell;
        if (!calendar_read(text.bytes, text.size, cell)) {
            *cell = text;
            if (from->holds_bad_dates && to->holds_bad_dates)
                return true;
            bool zero = from->zero_date_is_null && is_zero_date(cell);
            return become_null(self, cell, zero ? COERCE_ZERO_DATES : COERCE_DATES,
                               "is not a valid value of");
        }
    } else if ((cell->kind == VALUE_INTEGER || cell->kind == VALUE_FLOAT) && from->epoch_unit_micros &&
               !read_epoch(from->epoch_unit_micros, cell)) {
        return become_null(self, cell, COERCE_DATES, "is out of the range of");
    }
    if (!change_calendar_kind(cell, to->kind))
        return refuse(self, "cannot be held exactly by");
    if (cell->integer == VALUE_FUTURE || cell->integer == VALUE_PAST)
        return to->holds_infinity || become_null(self, cell, COERCE_DATES, "cannot be held by");
    if (cell->integer < to->min || cell->integer > to->max)
        return become_null(self, cell, COERCE_DATES, "is out of the range of");
    return cut_fraction(self, cell);
}

static bool to_any(converter *self, value *cell)
{
    if (cell->kind == VALUE_BOOLEAN)
        cell->kind = VALUE_INTEGER;
    else if (cell->kind == VALUE_FLOAT)
        return to_float(self, cell);
    else if (cell->kind != VALUE_INTEGER && cell->kind != VALUE_BINARY)
        become_text(self, cell);
    return true;
}

bool convert_value(converter *self, value *cell)
{
    static bool (*const by_kind[])(converter *, value *) = {
        [VALUE_BOOLEAN] = to_boolean,   [VALUE_INTEGER] = to_integer,  [VALUE_FLOAT] = to_float,
        [VALUE_DECIMAL] = to_decimal,   [VALUE_TEXT] = to_text,        [VALUE_BINARY] = to_binary,
        [VALUE_UUID] = to_uuid,         [VALUE_DATE] = to_calendar,    [VALUE_TIME] = to_calendar,
        [VALUE_DATETIME] = to_calendar, [VALUE_INSTANT] = to_calendar, [VALUE_ANY] = to_any,
    };
    if (cell->kind == VALUE_NULL)
        return self->to->nullable || refuse(self, "is not allowed in NOT NULL");
    return by_kind[self->to->kind](self, cell);
}

/* Whether text is ASCII without NUL. */
static inline bool is_plain(const char *text, size_t size)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t seen = 0, word;
    if (size < sizeof word) {
        for (size_t at = 0; at < size; at++)
            seen |= (unsigned char)(text[at] | (text[at] - 1));
        return !(seen & 0x80);
    }
    for (size_t at = 0; at + sizeof word < size && !(seen & ones * 0x80); at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        seen |= word | (word - ones);
    }
    memcpy(&word, text + size - sizeof word, sizeof word);
    return !((seen | word | (word - ones)) & ones * 0x80);
}

/* Whether a decimal has just the column's digits after the point, and not too many before. */
static inline bool has_layout(const column *to, const value *cell)
{
    int64_t digits = (int64_t)cell->size - (cell->bytes[0] == '-') - (to->scale > 0);
    if (to->scale <= 0 || digits <= to->scale)
        return false;
    bool only_fraction = digits == to->scale + 1 && cell->bytes[cell->size - to->scale - 2] == '0';
    return cell->bytes[cell->size - to->scale - 1] == '.' && digits - only_fraction <= to->precision;
}

/* The commonest cases in which convert_value would leave a value of the column's kind as it is. */
static inline bool plainly_fits(const column *to, const value *cell)
{
    switch (to->kind) {
    case VALUE_INTEGER:
        return cell->integer >= to->min && cell->integer <= to->max;
    case VALUE_FLOAT:
        return to->precision != 32 && to->scale < 0 && isfinite(cell->real);
    case VALUE_DECIMAL:
        return has_layout(to, cell);
    case VALUE_DATE:
        return cell->integer > to->min && cell->integer < to->max;
    case VALUE_DATETIME:
    case VALUE_INSTANT:
        return cell->integer > to->min && cell->integer < to->max && cell->nanos == 0 &&
               (to->precision < 0 || to->precision >= 6 || cell->integer % MICROS_PER_SECOND == 0);
    case VALUE_TEXT:
        return cell->size >= to->min && cell->size <= (uint64_t)to->max_length &&
               !(to->reads_numerals | to->normalized) && to->scale < 0 &&
               !(to->fixed && cell->size > 0 && cell->bytes[cell->size - 1] == ' ') &&
               is_plain(cell->bytes, cell->size);
    default:
        return false;
    }
}

size_t convert_column(converter *self, value *cells, size_t count, size_t stride)
{
    const column to = *self->to;
    for (size_t done = 0; done < count; done++, cells += stride) {
        if (cells->kind == to.kind ? plainly_fits(&to, cells) : cells->kind == VALUE_NULL && to.nullable)
            continue;
        value cell = *cells;
        if (!convert_value(self, &cell))
            return done;
        *cells = cell;
    }
    return count;
}
