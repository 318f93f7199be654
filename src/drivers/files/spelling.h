/* The ways in which text files spell numbers and dates. The readers take a text that has been trimmed. */
#pragma once

#include "base/memory.h"
#include "model/value.h"

typedef enum numeral_style {
    NUMERAL_PLAIN, /* -1234.5 or -1.2345e3 */
    NUMERAL_POINT, /* also -1,234.5 */
    NUMERAL_COMMA, /* -1234,5 or -1.234,5 */
    NUMERAL_STYLES
} numeral_style;

/* The size of the space, tab or no-break space that a text starts with, or ends with; 0 if there is none. */
static inline size_t spelling_first_space(const char *at, const char *end)
{
    return *at == ' ' || *at == '\t' ? 1 : *at == '\xC2' && end - at > 1 && at[1] == '\xA0' ? 2 : 0;
}

static inline size_t spelling_last_space(const char *at, const char *end)
{
    return end[-1] == ' ' || end[-1] == '\t'                        ? 1
           : end[-1] == '\xA0' && end - at > 1 && end[-2] == '\xC2' ? 2
                                                                    : 0;
}

static inline value spelling_trim(value text)
{
    const char *at = text.bytes, *end = at + text.size;
    for (size_t size; at < end && (size = spelling_first_space(at, end)) > 0;)
        at += size;
    for (size_t size; at < end && (size = spelling_last_space(at, end)) > 0;)
        end -= size;
    return value_of_bytes(VALUE_TEXT, at, (size_t)(end - at));
}

/* The text of a VALUE_DECIMAL. Spaces and apostrophes may group digits too, unless the style is plain.
 * Fails on what is more likely a code than a number: `007`, `+49` and `12e4`. */
bool spelling_read_numeral(value text, numeral_style style, arena *storage, value *number);

/* A date in a pattern of strptime's, with a four-digit year. A time of day may follow it. A `?` in the
 * pattern stands for whichever of `/`, `-` and `.` the text has first. */
bool spelling_read_date(value text, const char *pattern, value *moment);
