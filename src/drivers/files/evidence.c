#include "drivers/files/evidence.h"

#include "base/utf8.h"
#include "model/calendar.h"
#include "model/number.h"
#include "model/text.h"

enum { EXAMPLE_BYTES = 40, SHORT_DECIMAL_DIGITS = 18, LONG_DECIMAL_DIGITS = 38, FLOAT_DIGITS = 15 };

/* The first three readings are the numeral styles; the patterns come last. */
enum { READING_BOOLEAN = NUMERAL_STYLES, READING_ISO, READING_PATTERN };

#define BIT(place) (1U << (place))
#define NUMERAL_READINGS (BIT(NUMERAL_STYLES) - 1)
#define MOMENT_READINGS (~(BIT(READING_ISO) - 1))

/* --date-format takes the place of them all. Nobody writes the month first with points. */
static const char *const patterns[] = {"%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y",
                                       "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"};

static const char *pattern_of(const json_t *settings, unsigned reading)
{
    const char *given = member_text(settings, "date_format");
    return *given ? given : patterns[reading - READING_PATTERN];
}

void evidence_init(evidence *self, const scanner *file)
{
    char mark = *member_text(file->settings, "decimal_mark");
    size_t count = *member_text(file->settings, "date_format") ? 1 : COUNT_OF(patterns);
    *self = (evidence){.readings = BIT(READING_PATTERN + count) - 1};
    if (mark && file->format == &csv_scanner)
        self->readings &= ~(mark == ',' ? BIT(NUMERAL_PLAIN) | BIT(NUMERAL_POINT) : BIT(NUMERAL_COMMA));
}

/* Whether a double would print as the same number. */
static bool is_float(value number, const decimal *parts, arena *storage)
{
    double real;
    char text[NUMBER_TEXT_MAX];
    if (decimal_significant_digits(parts) <= FLOAT_DIGITS && number.size < 300)
        return true;
    if (!number_read_real(number.bytes, number.size, &real))
        return false;
    size_t size = (size_t)(number_write_real(text, real) - text);
    const char *digits = decimal_normalize(text, &size, storage);
    value printed = value_of_bytes(VALUE_DECIMAL, digits, size);
    return value_hash(&printed, 0) == value_hash(&number, 0);
}

static void merge_shapes(numeral_shape *self, const numeral_shape *other)
{
    self->whole_digits = other->whole_digits > self->whole_digits ? other->whole_digits : self->whole_digits;
    self->scale = other->scale > self->scale ? other->scale : self->scale;
    self->beyond_integer |= other->beyond_integer;
    self->beyond_float |= other->beyond_float;
    self->nonfinite |= other->nonfinite;
    self->finite |= other->finite;
}

static inline void add_shape(numeral_shape *self, value number, const decimal *parts, arena *storage)
{
    int64_t integer;
    bool finite = parts->state == DECIMAL_FINITE;
    bool ends_in_zero = parts->scale == 1 && parts->fraction_digits == 0; /* as pandas writes integers */
    bool whole = finite && (parts->scale == 0 || ends_in_zero) &&
                 (parts->whole_digits <= SHORT_DECIMAL_DIGITS ||
                  number_read_integer(number.bytes, number.size - 2U * ends_in_zero, &integer));
    bool rounds =
        finite && number.size > FLOAT_DIGITS && !self->beyond_float && !is_float(number, parts, storage);
    merge_shapes(self, &(numeral_shape){.whole_digits = parts->whole_digits,
                                        .scale = parts->scale,
                                        .beyond_integer = !whole,
                                        .beyond_float = rounds,
                                        .nonfinite = !finite,
                                        .finite = finite});
}

static numeral_shape shape_in_style(const evidence *self, numeral_style style)
{
    numeral_shape shape = self->shapes[style];
    merge_shapes(&shape, &self->integers);
    if (style != NUMERAL_COMMA)
        merge_shapes(&shape, &self->fractions);
    return shape;
}

/* Most numerals need no rewriting. Gives the readings that it settled. */
static uint32_t add_simple_numeral(evidence *self, value text, arena *storage)
{
    decimal parts;
    uint32_t styles = self->readings & NUMERAL_READINGS;
    if (!styles || !decimal_split(text.bytes, text.size, &parts) || parts.state != DECIMAL_FINITE ||
        parts.whole - text.bytes - parts.negative > (parts.whole_digits == 0))
        return 0;
    self->has_point |= parts.scale > 0;
    text.kind = VALUE_DECIMAL;
    add_shape(parts.scale ? &self->fractions : &self->integers, text, &parts, storage);
    return parts.scale ? styles & ~BIT(NUMERAL_COMMA) : styles;
}

static bool add_numeral(evidence *self, value text, numeral_style style, const token *found, arena *storage)
{
    value number = value_of_bytes(VALUE_DECIMAL, NULL, 0);
    size_t size = text.size;
    decimal parts;
    if (found->form == TOKEN_NUMBER) {
        number.bytes = decimal_normalize(text.bytes, &size, storage);
        number.size = (uint32_t)size;
    }
    if (found->form == TOKEN_NUMBER ? !number.bytes : !spelling_read_numeral(text, style, storage, &number))
        return false;
    (void)decimal_split(number.bytes, number.size, &parts);
    add_shape(&self->shapes[style], number, &parts, storage);
    self->has_point = self->has_point || memchr(text.bytes, '.', text.size);
    self->has_exponent =
        self->has_exponent || memchr(text.bytes, 'e', text.size) || memchr(text.bytes, 'E', text.size);
    return true;
}

/* Dates go with times on a wall clock; nothing else mixes. */
static bool go_together(unsigned moments)
{
    return !(moments & (moments - 1)) || moments == (BIT(VALUE_DATE) | BIT(VALUE_DATETIME));
}

static bool add_moment(evidence *self, const value *moment)
{
    unsigned moments = self->moments | BIT(moment->kind);
    if (!go_together(moments))
        return false;
    int digits = moment->nanos % 100                                                 ? 9
                 : moment->nanos                                                     ? 7
                 : moment->kind != VALUE_DATE && moment->integer % MICROS_PER_SECOND ? 6
                                                                                     : 0;
    self->second_digits = digits > self->second_digits ? digits : self->second_digits;
    self->moments = moments;
    return true;
}

/* `12:30` may as well be minutes and seconds, or a score. */
static bool read_iso(value text, value *moment)
{
    return *text.bytes >= '0' && *text.bytes <= '9' && calendar_read(text.bytes, text.size, moment) &&
           (moment->kind != VALUE_TIME || (text.size >= 8 && moment->integer < MICROS_PER_DAY));
}

static bool holds(evidence *self, unsigned reading, value text, const token *found, scanner *file)
{
    value moment;
    bool truth;
    if (reading < NUMERAL_STYLES)
        return add_numeral(self, text, (numeral_style)reading, found, &file->storage);
    if (reading == READING_BOOLEAN)
        return text.size > 1 && text_read_boolean(text.bytes, text.size, &truth);
    return (reading == READING_ISO
                ? read_iso(text, &moment)
                : spelling_read_date(text, pattern_of(file->settings, reading), &moment)) &&
           add_moment(self, &moment);
}

/* JSON says itself what is a number or a boolean. */
static uint32_t possible_readings(const token *found)
{
    return found->spelling.kind == VALUE_NULL ? ~0U
           : found->form == TOKEN_NUMBER      ? BIT(NUMERAL_PLAIN)
           : found->form == TOKEN_BOOLEAN     ? BIT(READING_BOOLEAN)
           : found->form == TOKEN_STRING      ? MOMENT_READINGS
                                              : 0;
}

static void remember(json_t **kept, const scanner *file, value text)
{
    if (!*kept)
        *kept = json_pack("{sI ss%}", "line", (json_int_t)file->line, "text", text.bytes,
                          utf8_cut(text.bytes, text.size, EXAMPLE_BYTES));
}

/* A cheap guess, which only decides whether a column of text is worth a remark. */
static bool looks_typed(value text, const token *found)
{
    if (found->spelling.kind != VALUE_NULL && found->form != TOKEN_STRING)
        return true;
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] > ':' ? text.bytes[i] != 'T' && text.bytes[i] != 'Z'
                                : text.bytes[i] < '+' && text.bytes[i] != ' ')
            return false;
    return text.size > 0;
}

/* Such as `$12.50`, `15%` or `3.2 kg`. */
static bool has_unit(value text)
{
    enum { UNIT_BYTES = 4 };
    size_t first = 0, end = text.size;
    while (first < end && first < UNIT_BYTES && (text.bytes[first] == '$' || text.bytes[first] & 0x80))
        first++;
    while (end > first && text.size - end < UNIT_BYTES &&
           (text.bytes[end - 1] < '0' || text.bytes[end - 1] > '9'))
        end--;
    return looks_typed(value_of_bytes(VALUE_TEXT, text.bytes + first, end - first), &(token){0});
}

/* Such a column has no type, and is no longer likely to be worth a remark. */
static bool is_plainly_text(const evidence *self)
{
    enum { FAIR_SAMPLE = 1000 };
    return !self->readings && self->values > FAIR_SAMPLE && self->typed_values < self->values / 4;
}

void evidence_add(evidence *self, scanner *file, const token *found)
{
    bool is_json = found->spelling.kind != VALUE_NULL;
    value text = is_json || found->form == TOKEN_NULL ? found->cell : spelling_trim(found->cell);
    if (found->form == TOKEN_NULL || (text.size == 0 && !is_json)) {
        self->empty_forms |= BIT(found->form);
        return;
    }
    self->forms |= BIT(found->form);
    self->values++;
    if (is_plainly_text(self))
        return;
    bool had_type = self->readings && self->values > 1;
    self->readings &= text.size > 0 ? possible_readings(found) : 0;
    uint32_t settled = add_simple_numeral(self, text, &file->storage);
    for (uint32_t left = self->readings & ~settled; left; left &= left - 1)
        if (!holds(self, (unsigned)__builtin_ctz(left), text, found, file))
            self->readings &= ~BIT(__builtin_ctz(left));
    bool typed = self->readings || looks_typed(text, found);
    self->typed_values += typed || has_unit(text);
    if (!typed || (had_type && !self->readings))
        remember(&self->oddity, file, text);
    if (!self->example && (!(self->readings & BIT(NUMERAL_PLAIN)) || self->has_point))
        remember(&self->example, file, text);
}

static void inherit(json_t **kept, json_t *later, uint64_t first_line)
{
    if (*kept || !later)
        return;
    json_object_set_new(later, "line", json_integer(member_integer(later, "line") + (json_int_t)first_line));
    *kept = json_incref(later);
}

void evidence_merge(evidence *self, const evidence *later, uint64_t first_line)
{
    self->moments |= later->moments;
    self->readings &= later->readings & (go_together(self->moments) ? ~0U : ~MOMENT_READINGS);
    self->forms |= later->forms;
    self->empty_forms |= later->empty_forms;
    self->second_digits =
        later->second_digits > self->second_digits ? later->second_digits : self->second_digits;
    self->has_point |= later->has_point;
    self->has_exponent |= later->has_exponent;
    for (size_t style = 0; style < NUMERAL_STYLES; style++)
        merge_shapes(&self->shapes[style], &later->shapes[style]);
    merge_shapes(&self->integers, &later->integers);
    merge_shapes(&self->fractions, &later->fractions);
    self->values += later->values;
    self->typed_values += later->typed_values;
    inherit(&self->example, later->example, first_line);
    inherit(&self->oddity, later->oddity, first_line);
}

static json_t *numeral_type(const evidence *self, const numeral_shape *shape)
{
    size_t digits = shape->whole_digits + shape->scale;
    if (!shape->beyond_integer)
        return json_pack("{ss si}", "kind", "integer", "bits", 64);
    if (digits <= LONG_DECIMAL_DIGITS && !shape->nonfinite)
        return json_pack("{ss si si}", "kind", "decimal", "scale", (int)shape->scale, "precision",
                         digits <= SHORT_DECIMAL_DIGITS ? SHORT_DECIMAL_DIGITS : LONG_DECIMAL_DIGITS);
    return !shape->beyond_float && (shape->nonfinite || self->has_exponent)
               ? json_pack("{ss si}", "kind", "float", "bits", 64)
               : json_pack("{ss}", "kind", "decimal");
}

static void decide(json_t *column, json_t *type, const char *reading)
{
    json_object_set_new(column, "type", type);
    json_object_set_new(column, "reading", json_string(reading));
}

static void doubt(json_t *column, const char *cause, json_t *example)
{
    json_object_set_new(column, "doubt", json_string(cause));
    json_object_set(column, "example", example);
}

/* Semicolons separate fields where the comma is the decimal mark; elsewhere `1,5` may be a list. */
static void conclude_numerals(const evidence *self, bool mark_given, char delimiter, json_t *column)
{
    static const char *const readings[] = {"plain", "point", "comma"};
    uint32_t styles = self->readings & NUMERAL_READINGS;
    int style = __builtin_ctz(styles);
    numeral_shape shape = shape_in_style(self, (numeral_style)style);
    if (!shape.finite)
        return;
    if (style == NUMERAL_PLAIN && styles & BIT(NUMERAL_COMMA) && self->has_point && delimiter == ';')
        doubt(column, "thousands", self->example);
    else if (style == NUMERAL_PLAIN || mark_given || (styles == BIT(NUMERAL_POINT) && self->has_point) ||
             (styles == BIT(NUMERAL_COMMA) && delimiter == ';'))
        decide(column, numeral_type(self, &shape), readings[style]);
    else
        doubt(column, "numbers", self->example);
}

static json_t *moment_type(const evidence *self)
{
    value_kind kind = (value_kind)(31 - __builtin_clz(self->moments));
    return kind == VALUE_DATE
               ? json_pack("{ss}", "kind", "date")
               : json_pack("{ss si}", "kind", value_kind_name(kind), "precision", self->second_digits);
}

void evidence_conclude(const evidence *self, const json_t *settings, char delimiter, json_t *column)
{
    uint32_t patterned = self->readings & ~(BIT(READING_PATTERN) - 1);
    bool nested = self->forms & BIT(TOKEN_NESTED);
    decide(column, json_pack("{ss}", "kind", nested ? "json" : "text"), nested ? "json" : "");
    const unsigned null_and_empty = BIT(TOKEN_NULL) | BIT(TOKEN_STRING); /* only text keeps those apart */
    if (self->values == 0 || nested || (self->empty_forms & null_and_empty) == null_and_empty)
        return;
    if (patterned && *member_text(settings, "date_format"))
        decide(column, moment_type(self), member_text(settings, "date_format"));
    else if (self->readings & NUMERAL_READINGS)
        conclude_numerals(self, *member_text(settings, "decimal_mark"), delimiter, column);
    else if (self->readings & BIT(READING_BOOLEAN))
        decide(column, json_pack("{ss}", "kind", "boolean"), "trim");
    else if (self->readings & BIT(READING_ISO))
        decide(column, moment_type(self), "trim");
    else if (patterned & (patterned - 1))
        doubt(column, "dates", self->example);
    else if (patterned)
        decide(column, moment_type(self), pattern_of(settings, (unsigned)__builtin_ctz(patterned)));
    else if (self->oddity && self->typed_values * 2 >= self->values)
        doubt(column, "mixed", self->oddity);
}

void evidence_free(evidence *self)
{
    json_decref(self->example);
    json_decref(self->oddity);
}
