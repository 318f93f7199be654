/* From values to db-lib's structures, refusing those that would not arrive as they are. */
#include "drivers/mssql/private.h"
#include "model/calendar.h"
#include "model/number.h"

#include <math.h>
#include <stdlib.h>

static const char counts_twice[] = "it is too long, as a character beyond U+FFFF counts as two";

static bool is_type(const column *field, const char *name)
{
    size_t size = strcspn(field->wire, "/");
    return size == strlen(name) && memcmp(field->wire, name, size) == 0;
}

static const char *hold_fixed(mssql_encoder *self)
{
    self->bytes = &self->fixed;
    self->size = sizeof self->fixed;
    return NULL;
}

static const char *encode_bit(mssql_encoder *self, const value *cell)
{
    self->fixed.bit = (DBBIT)cell->integer;
    return hold_fixed(self);
}

static const char *encode_integer(mssql_encoder *self, const value *cell)
{
    self->fixed.integer = cell->integer;
    return hold_fixed(self);
}

static const char *encode_float(mssql_encoder *self, const value *cell)
{
    int class = is_type(self->field, "real") ? fpclassify((float)cell->real) : fpclassify(cell->real);
    if (class == FP_SUBNORMAL)
        return "it is nearer to zero than SQL Server's floats go";
    self->fixed.real = cell->real;
    return hold_fixed(self);
}

static const char *encode_bytes(mssql_encoder *self, const value *cell)
{
    self->bytes = cell->bytes;
    self->size = cell->size;
    return NULL;
}

static const char *encode_money(mssql_encoder *self, const value *cell)
{
    decimal parts;
    int64_t units = 0;
    bool fits = decimal_split(cell->bytes, cell->size, &parts);
    for (size_t i = 0; fits && i < parts.whole_digits + MSSQL_MONEY_SCALE; i++) {
        size_t place = i - parts.whole_digits;
        int digit = i < parts.whole_digits          ? parts.whole[i] - '0'
                    : place < parts.fraction_digits ? parts.fraction[place] - '0'
                                                    : 0;
        fits = !__builtin_mul_overflow(units, 10, &units) &&
               !__builtin_add_overflow(units, parts.negative ? -digit : digit, &units);
    }
    if (!fits || (is_type(self->field, "smallmoney") && units != (int32_t)units))
        return "it is out of range";
    self->fixed.money = (DBMONEY){.mnyhigh = (DBINT)(units >> 32), .mnylow = (DBUINT)units};
    return hold_fixed(self);
}

static const char *encode_guid(mssql_encoder *self, const value *cell)
{
    mssql_swap_guid(self->fixed.guid, cell->bytes);
    return hold_fixed(self);
}

static const char *encode_moment(mssql_encoder *self, const value *cell)
{
    int64_t days = cell->integer, micros = 0;
    if (cell->kind != VALUE_DATE)
        days = calendar_split(cell->integer, &micros);
    self->fixed.moment = (DBDATETIMEALL){
        .date = cell->kind == VALUE_TIME ? 0 : (DBINT)(days - MSSQL_EPOCH_DAYS),
        .time = (DBUBIGINT)micros * 10 + cell->nanos / 100,
        .time_prec = 7,
        .has_date = cell->kind != VALUE_TIME,
        .has_time = cell->kind != VALUE_DATE,
        .has_offset = cell->kind == VALUE_INSTANT,
    };
    return hold_fixed(self);
}

static const char *encode_datetime(mssql_encoder *self, const value *cell)
{
    int64_t step = (cell->integer % 10000 + 10000) % 10000;
    if (step != 0 && step != 3000 && step != 7000)
        return "its milliseconds would be rounded to end in 0, 3 or 7";
    return encode_moment(self, cell);
}

static const char *encode_smalldatetime(mssql_encoder *self, const value *cell)
{
    if (cell->integer % (60 * MICROS_PER_SECOND))
        return "it would be rounded to the minute";
    return encode_moment(self, cell);
}

/* Between SQL Servers a datetimeoffset travels as the text that decode.c writes, to keep its offset. */
static const char *encode_offset_text(mssql_encoder *self, const value *cell)
{
    enum { ZONE_BYTES = sizeof "+00:00" - 1, WIDEST_MINUTES = 14 * 60 };
    value instant, local;
    if (!calendar_read(cell->bytes, cell->size, &instant) || instant.kind != VALUE_INSTANT ||
        !calendar_read(cell->bytes, cell->size - ZONE_BYTES, &local) || local.kind != VALUE_DATETIME)
        return "it is not a date and time that ends in an offset such as +02:00";
    int64_t minutes = (local.integer - instant.integer) / (60 * MICROS_PER_SECOND), unit = 1;
    if (llabs(minutes) > WIDEST_MINUTES)
        return "its offset is over 14 hours";
    for (int digits = self->field->precision; digits < 9; digits++)
        unit *= 10;
    if ((instant.integer % MICROS_PER_SECOND * 1000 + instant.nanos) % unit)
        return "its fraction of a second would be rounded";
    encode_moment(self, &instant);
    self->fixed.moment.offset = (DBSMALLINT)minutes;
    return NULL;
}

/* Windows gives the five bytes that code page 1252 leaves unassigned to the controls of the same number. */
static bool is_unassigned_1252(const mssql_encoder *self, const char *text, size_t size)
{
    return size >= 2 && text[0] == '\xC2' && text[1] && strchr("\x81\x8D\x8F\x90\x9D", text[1]) &&
           strcmp(self->charset, "CP1252") == 0;
}

/* Bulk copy converts no character set and cuts what is too long; an INSERT turns what it lacks into `?`. */
static const char *encode_text(mssql_encoder *self, const value *cell)
{
    size_t left = cell->size, room = 2 * left, unit = self->field->wire[0] == 'n' ? 2 : 1;
    char *in = (char *)cell->bytes, *start = buffer_reserve(&self->text, room), *out = start;
    for (size_t replaced; (replaced = iconv(self->converter, &in, &left, &out, &room)) != 0;) {
        if (replaced != (size_t)-1 || !is_unassigned_1252(self, in, left))
            return "the column's code page lacks one of its characters";
        *out++ = in[1];
        in += 2, left -= 2, room--;
    }
    self->bytes = start;
    self->size = (size_t)(out - start);
    if (self->field->max_length >= 0 && self->size > unit * (size_t)self->field->max_length)
        return unit == 2 ? counts_twice : "it is too long, as the column counts bytes";
    return NULL;
}

static void choose(mssql_encoder *self, const column *field)
{
    static const struct {
        value_kind kind;
        int type;
        const char *wire; /* NULL for any other of that kind */
        const char *(*encode)(mssql_encoder *self, const value *cell);
    } choices[] = {
        {VALUE_BOOLEAN, SYBBIT, NULL, encode_bit},
        {VALUE_INTEGER, SYBINT8, NULL, encode_integer},
        {VALUE_FLOAT, SYBFLT8, NULL, encode_float},
        {VALUE_DECIMAL, SYBMONEY, "money", encode_money},
        {VALUE_DECIMAL, SYBMONEY, "smallmoney", encode_money},
        {VALUE_DECIMAL, SYBCHAR, NULL, encode_bytes},
        {VALUE_TEXT, SYBMSDATETIMEOFFSET, "datetimeoffset", encode_offset_text},
        {VALUE_TEXT, SYBCHAR, NULL, encode_text},
        {VALUE_UUID, MSSQL_GUID, NULL, encode_guid},
        {VALUE_DATE, SYBMSDATE, NULL, encode_moment},
        {VALUE_TIME, SYBMSTIME, NULL, encode_moment},
        {VALUE_DATETIME, SYBMSDATETIME2, "datetime", encode_datetime},
        {VALUE_DATETIME, SYBMSDATETIME2, "smalldatetime", encode_smalldatetime},
        {VALUE_DATETIME, SYBMSDATETIME2, NULL, encode_moment},
        {VALUE_INSTANT, SYBMSDATETIMEOFFSET, NULL, encode_moment},
    };
    *self = (mssql_encoder){.field = field, .type = SYBBINARY, .encode = encode_bytes};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (choices[i].kind == field->kind && (!choices[i].wire || is_type(field, choices[i].wire))) {
            self->type = choices[i].type;
            self->encode = choices[i].encode;
            return;
        }
    }
}

static status open_encoder(mssql_encoder *self, const column *field, error *err)
{
    const char *qualifier = strchr(field->wire, '/');
    choose(self, field);
    self->identity = qualifier && strcmp(qualifier, "/identity") == 0;
    if (self->encode != encode_text)
        return OK;
    const char *charset = qualifier && !is_type(field, "sql_variant") ? qualifier + 1 : "UTF-16LE";
    self->converter = iconv_open(charset, "UTF-8");
    if ((intptr_t)self->converter == -1)
        return error_system(err, "cannot write column %s in %s", field->name, charset);
    self->charset = charset;
    return OK;
}

status mssql_encoders_open(const column *columns, size_t width, mssql_encoder **opened, error *err)
{
    mssql_encoder *encoders = memory_zeroed(width, sizeof *encoders);
    for (size_t i = 0; i < width; i++) {
        if (open_encoder(&encoders[i], &columns[i], err) != OK) {
            mssql_encoders_close(encoders, width);
            return FAILED;
        }
    }
    *opened = encoders;
    return OK;
}

void mssql_encoders_close(mssql_encoder *encoders, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        if (encoders[i].charset)
            iconv_close(encoders[i].converter);
        buffer_free(&encoders[i].text);
    }
    free(encoders);
}

status mssql_encode_row(mssql_encoder *encoders, const value *cells, size_t width, error *err)
{
    for (size_t i = 0; i < width; i++) {
        const char *cause = NULL;
        if (cells[i].kind != VALUE_NULL)
            cause = encoders[i].encode(&encoders[i], &cells[i]);
        else if (!encoders[i].field->nullable)
            cause = "it is NOT NULL"; /* FreeTDS would abort the process */
        if (cause) {
            buffer shown = {0};
            text_describe(&shown, &cells[i]);
            error_set(err, encoders[i].field->assumed && cause == counts_twice ? ERROR_REPLAN : ERROR_UNFIT,
                      "column %s (%s) cannot hold %s: %s", encoders[i].field->name,
                      encoders[i].field->type_name, buffer_text(&shown), cause);
            buffer_free(&shown);
            return FAILED;
        }
    }
    return OK;
}
