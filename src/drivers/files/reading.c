#include "drivers/files/reading.h"

#include "drivers/files/binary.h"
#include "model/number.h"
#include "model/text.h"

#include <math.h>

static value read_trimmed(const reading *self, const token *found, arena *storage)
{
    (void)self;
    (void)storage;
    value text = spelling_trim(found->cell);
    return text.size > 0 ? text : value_null();
}

/* Most numerals need no rewriting, and only a comma for a mark changes what such a one means. */
static value read_numeral(const reading *self, const token *found, arena *storage)
{
    value text = read_trimmed(self, found, storage);
    if (text.kind == VALUE_NULL || found->form == TOKEN_NUMBER)
        return text;
    bool is_direct = self->style != NUMERAL_COMMA || self->kind == VALUE_INTEGER;
    value number = is_direct ? reading_parse(text, self->kind, storage) : text;
    return number.kind != VALUE_TEXT || spelling_read_numeral(text, self->style, storage, &number) ? number
                                                                                                   : text;
}

static value read_date(const reading *self, const token *found, arena *storage)
{
    value text = read_trimmed(self, found, storage), moment;
    return text.kind != VALUE_NULL && spelling_read_date(text, self->wire, &moment) ? moment : text;
}

static value decode(char *(*decoder)(char *, const char *, size_t), const token *found, size_t head,
                    size_t tail, arena *storage)
{
    value text = found->cell;
    char *start = arena_bytes(storage, text.size);
    const char *end =
        text.size < head + tail ? NULL : decoder(start, text.bytes + head, text.size - head - tail);
    return end ? value_of_bytes(VALUE_BINARY, start, (size_t)(end - start)) : text;
}

static value read_hex(const reading *self, const token *found, arena *storage)
{
    (void)self;
    bool marked = found->cell.size >= 2 && memcmp(found->cell.bytes, "\\x", 2) == 0;
    return marked ? decode(hex_read, found, 2, 0, storage) : found->cell;
}

static value read_base64(const reading *self, const token *found, arena *storage)
{
    (void)self;
    return decode(base64_read, found, 0, 0, storage);
}

static value read_float(const reading *self, const token *found, arena *storage)
{
    (void)self;
    (void)storage;
    double real;
    return number_read_real(found->cell.bytes, found->cell.size, &real) ? value_of_real((float)real)
                                                                        : found->cell;
}

static value read_json(const reading *self, const token *found, arena *storage)
{
    (void)self;
    (void)storage;
    return found->spelling.kind == VALUE_NULL ? found->cell : found->spelling;
}

static value read_any(const reading *self, const token *found, arena *storage)
{
    value text = found->cell;
    int64_t integer;
    double real;
    if (found->form == TOKEN_STRING || text.size == 0)
        return text;
    if (found->form == TOKEN_NESTED)
        return decode(base64_read, found, strlen("{\"base64\":\""), strlen("\"}"), storage);
    if (*text.bytes == '\\')
        return read_hex(self, found, storage);
    if (number_read_integer(text.bytes, text.size, &integer))
        return value_of_integer(VALUE_INTEGER, integer);
    if (number_read_real(text.bytes, text.size, &real))
        return value_of_real(real);
    return found->form == TOKEN_NUMBER ? value_of_real(*text.bytes == '-' ? -INFINITY : INFINITY) : text;
}

reading reading_of(const column *described)
{
    static const reading readings[] = {
        {.wire = "plain", .apply = read_numeral, .style = NUMERAL_PLAIN},
        {.wire = "point", .apply = read_numeral, .style = NUMERAL_POINT},
        {.wire = "comma", .apply = read_numeral, .style = NUMERAL_COMMA},
        {.wire = "trim", .apply = read_trimmed},
        {.wire = "hex", .apply = read_hex},
        {.wire = "base64", .apply = read_base64},
        {.wire = "float", .apply = read_float},
        {.wire = "json", .apply = read_json},
        {.wire = "any", .apply = read_any},
    };
    reading found = {.wire = described->wire, .apply = strchr(described->wire, '%') ? read_date : NULL};
    for (size_t i = 0; i < COUNT_OF(readings); i++)
        if (strcmp(readings[i].wire, described->wire) == 0)
            found = readings[i];
    found.kind = described->kind;
    return found;
}

value reading_parse(value text, value_kind kind, arena *storage)
{
    value cell = {.kind = kind};
    size_t size = text.size;
    bool truth;
    switch (kind) {
    case VALUE_BOOLEAN:
        return text_read_boolean(text.bytes, size, &truth) ? value_of_integer(kind, truth) : text;
    case VALUE_INTEGER:
        return number_read_integer(text.bytes, size, &cell.integer) ? cell : text;
    case VALUE_FLOAT:
        return number_read_real(text.bytes, size, &cell.real) ? cell : text;
    case VALUE_DECIMAL:
        cell.bytes = decimal_normalize(text.bytes, &size, storage);
        return cell.bytes ? value_of_bytes(kind, cell.bytes, size) : text;
    case VALUE_UUID: {
        char *bytes = arena_bytes(storage, 16);
        return text_read_uuid(text.bytes, size, bytes) ? value_of_bytes(kind, bytes, 16) : text;
    }
    default:
        return kind >= VALUE_DATE && kind <= VALUE_INSTANT && calendar_read(text.bytes, size, &cell) ? cell
                                                                                                     : text;
    }
}
