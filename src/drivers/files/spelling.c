#include "drivers/files/spelling.h"

#include "model/calendar.h"
#include "model/number.h"

#include <string.h>
#include <strings.h>
#include <time.h>

enum { NUMERAL_BYTES_MAX = 200000, DATE_BYTES_MAX = 64 };

static bool is_digit(const char *at, const char *end)
{
    return at < end && *at >= '0' && *at <= '9';
}

static size_t starts_with(const char *at, const char *end, const char *word)
{
    size_t size = strlen(word);
    return (size_t)(end - at) >= size && memcmp(at, word, size) == 0 ? size : 0;
}

static bool read_nonfinite(value text, value *number)
{
    static const char *const words[][2] = {
        {"NaN", "NaN"},      {"nan", "NaN"},        {"Infinity", "Infinity"}, {"-Infinity", "-Infinity"},
        {"inf", "Infinity"}, {"-inf", "-Infinity"}, {"Inf", "Infinity"},      {"-Inf", "-Infinity"},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (starts_with(text.bytes, text.bytes + text.size, words[i][0]) == text.size) {
            *number = value_of_bytes(VALUE_DECIMAL, words[i][1], strlen(words[i][1]));
            return true;
        }
    }
    return false;
}

static size_t separator_size(const char *at, const char *end, numeral_style style)
{
    static const char *const separators[] = {" ", "'", "\u00A0", "\u202F", "\u2019"};
    size_t size = style == NUMERAL_PLAIN ? 0 : starts_with(at, end, style == NUMERAL_POINT ? "," : ".");
    for (size_t i = 0; style != NUMERAL_PLAIN && size == 0 && i < COUNT_OF(separators); i++)
        size = starts_with(at, end, separators[i]);
    return size;
}

/* Copies the digits before the mark. NULL if they are not in groups of three. */
static const char *copy_whole(const char *at, const char *end, numeral_style style, char **out)
{
    const char *first = at;
    while (is_digit(at, end))
        *(*out)++ = *at++;
    bool may_group = at > first && at - first <= 3 && *first != '0';
    if (at - first > 1 && *first == '0')
        return NULL;
    for (size_t size; may_group && (size = separator_size(at, end, style)) > 0;) {
        for (first = at += size; is_digit(at, end);)
            *(*out)++ = *at++;
        if (at - first != 3)
            return NULL;
    }
    return at;
}

bool spelling_read_numeral(value text, numeral_style style, arena *storage, value *number)
{
    const char *at = text.bytes, *end = at + text.size;
    char mark = style == NUMERAL_COMMA ? ',' : '.';
    size_t sign = starts_with(at, end, "-") + starts_with(at, end, "\u2212");
    at += sign;
    if (text.size == 0 || text.size > NUMERAL_BYTES_MAX)
        return false;
    if (!is_digit(at, end) && !(is_digit(at + 1, end) && *at == mark))
        return read_nonfinite(text, number);
    char *start = arena_bytes(storage, text.size), *out = mempcpy(start, "-", sign ? 1 : 0);
    if (!(at = copy_whole(at, end, style, &out)))
        return false;
    if (at < end && *at == mark && is_digit(at + 1, end)) {
        *out++ = '.';
        out = mempcpy(out, at + 1, (size_t)(end - at - 1));
    } else if (at == end || (end - at > 2 && (*at | 0x20) == 'e' && (at[1] == '+' || at[1] == '-'))) {
        out = mempcpy(out, at, (size_t)(end - at));
    } else {
        return false;
    }
    size_t size = (size_t)(out - start);
    const char *digits = decimal_normalize(start, &size, storage);
    *number = value_of_bytes(VALUE_DECIMAL, digits, size);
    return digits != NULL;
}

/* What follows a date: `9:05`, `09:05:00.25` or `9:05 PM`. */
static bool read_time_of_day(const char *text, value *time)
{
    char padded[DATE_BYTES_MAX + 1] = "0";
    text += strspn(text, " ,T");
    size_t size = strspn(text, "0123456789:."), padding = size > 1 && text[1] == ':';
    memcpy(padded + padding, text, size);
    if (!calendar_read(padded, padding + size, time) || time->kind != VALUE_TIME ||
        time->integer >= MICROS_PER_DAY)
        return false;
    text += size + strspn(text + size, " ");
    bool afternoon = strcasecmp(text, "PM") == 0;
    if (!afternoon && strcasecmp(text, "AM") != 0)
        return *text == '\0';
    const int64_t hour = MICROS_PER_DAY / 24;
    bool on_the_dial = time->integer >= hour && time->integer < 13 * hour;
    time->integer = time->integer % (12 * hour) + afternoon * (12 * hour);
    return on_the_dial;
}

static const char *fill_separators(const char *pattern, char separator, char filled[DATE_BYTES_MAX])
{
    if (!separator || strlen(pattern) >= DATE_BYTES_MAX)
        return pattern;
    for (size_t i = 0; i <= strlen(pattern); i++)
        filled[i] = (char)(pattern[i] == '?' ? separator : pattern[i]);
    return filled;
}

bool spelling_read_date(value text, const char *pattern, value *moment)
{
    char copy[DATE_BYTES_MAX];
    if (text.size >= sizeof copy || memchr(text.bytes, '\0', text.size))
        return false;
    *(char *)mempcpy(copy, text.bytes, text.size) = '\0';
    char filled[DATE_BYTES_MAX];
    if (strchr(pattern, '?'))
        pattern = fill_separators(pattern, copy[strcspn(copy, "/-.")], filled);
    struct tm parts = {.tm_year = -1900, .tm_mday = 1, .tm_hour = -1};
    const char *rest = strptime(copy, pattern, &parts);
    civil_date date = {.year = parts.tm_year + 1900, .month = parts.tm_mon + 1, .day = parts.tm_mday};
    if (!rest || date.year < 1000 || !calendar_is_valid(date) || parts.tm_sec > 59)
        return false;
    *moment = value_of_integer(VALUE_DATE, calendar_days(date));
    if (parts.tm_hour < 0 && !*rest)
        return true;
    value time = {.integer = ((parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec - parts.tm_gmtoff) *
                             MICROS_PER_SECOND};
    if (parts.tm_hour < 0 ? !read_time_of_day(rest, &time) : *rest != '\0')
        return false;
    *moment = (value){.kind = strstr(pattern, "%z") ? VALUE_INSTANT : VALUE_DATETIME,
                      .integer = moment->integer * MICROS_PER_DAY + time.integer,
                      .nanos = time.nanos};
    return true;
}
