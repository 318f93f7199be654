/* How a column's tokens become values. The dialect names the way in the column's `wire`:
 *
 *     ""                    the text as it stands, or Avro's value
 *     trim                  without spaces at its ends, and NULL if that leaves nothing
 *     plain, point, comma   a numeral of that style
 *     %...                  a date in that pattern
 *     hex, base64           binary
 *     float                 the shortest text of a 32-bit float
 *     json                  JSON Lines' own spelling of the value
 *     any                   of the kind that its spelling shows
 *
 * A text that does not fit its reading goes on as text, for the converter to refuse or set aside. */
#pragma once

#include "drivers/files/scanner.h"
#include "drivers/files/spelling.h"
#include "model/column.h"

typedef struct reading reading;

struct reading {
    value (*apply)(const reading *self, const token *found, arena *storage);
    const char *wire;
    value_kind kind;
    numeral_style style;
};

reading reading_of(const column *described);

/* A text as a value of the kind, if it spells one. */
value reading_parse(value text, value_kind kind, arena *storage);

static inline value reading_apply(const reading *self, const token *found, arena *storage)
{
    if (found->form == TOKEN_NULL)
        return value_null();
    value cell = found->form == TOKEN_TYPED || !self->apply ? found->cell : self->apply(self, found, storage);
    bool is_text = cell.kind == VALUE_TEXT || cell.kind == VALUE_DECIMAL;
    return is_text && cell.kind != self->kind ? reading_parse(cell, self->kind, storage) : cell;
}
