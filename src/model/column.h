/* What C knows of a column: the kind of its values and which of them it holds.
 * A dialect's `transfer` function describes it, under the same field names. */
#pragma once

#include "model/value.h"

typedef struct column {
    const char *name;
    const char *type_name; /* as its engine spells it, for messages */
    const char *wire;      /* the dialect's word to its driver on how to encode it; "" if it has none */
    value_kind kind;
    bool nullable;

    int64_t min, max;     /* in the unit of value.integer; `min` is also the fewest bytes of a text */
    int precision;        /* digits of a decimal or second, bits of a float or JSON's numbers; or -1 */
    int scale;            /* digits after the point, of a number or of a text's numerals; -1 if any */
    int64_t max_length;   /* characters of text, bytes of binary; -1 if unlimited */
    bool fixed;           /* the engine pads shorter values to max_length */
    bool holds_nul;       /* U+0000 in text */
    bool holds_nan;       /* in floats and decimals */
    bool holds_infinity;  /* in floats, decimals and dates */
    bool holds_bad_dates; /* impossible dates, which come as VALUE_TEXT */
    bool holds_bad_text;  /* text that is not UTF-8, such as surrogates; the engine is the judge */
    bool reads_numerals;  /* text that looks like a number would be stored as that number */
    bool normalized;      /* JSON that is stored by its meaning, not its text */

    /* An unfit value asks for a new plan. In a source, because the plan has not looked for rare values. In a
     * target, only if it would fit as NULL; the failure's hint is then the name of the source's column. */
    bool assumed;

    /* Only of a source's column. */
    bool zero_date_is_null;    /* the text 0000-00-00 means "no date" */
    int64_t epoch_unit_micros; /* numbers count this unit from 1970; 0 if they are no dates */
} column;
