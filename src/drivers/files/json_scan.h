/* Checks and takes apart JSON text in place. jansson would round its numbers. */
#pragma once

#include "base/memory.h"
#include "model/value.h"

enum { JSON_DEPTH_MAX = 1000 };

/* Each skip moves `at` past what it names, or fails and leaves `at` where the text went wrong, which is
 * `end` if more text might mend it. */
typedef struct json_cursor {
    const char *at, *end;
    bool escaped; /* the last string had a backslash */
} json_cursor;

static inline bool json_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline void json_skip_space(json_cursor *in)
{
    while (in->at < in->end && json_is_space(*in->at))
        in->at++;
}

/* Skips spaces, and `expected` if it comes next. */
static inline bool json_take(json_cursor *in, char expected)
{
    json_skip_space(in);
    bool found = in->at < in->end && *in->at == expected;
    in->at += found;
    return found;
}

bool json_skip_word(json_cursor *in, const char *word);

/* From just after its opening quote. */
bool json_skip_string(json_cursor *in);

/* With the spaces before it. */
bool json_skip_value(json_cursor *in);

bool json_is_document(const char *text, size_t size);

/* The text of a string that json_skip_string passed, given with its quotes, as a copy in `storage`.
 * Fails on half a surrogate pair, which UTF-8 cannot hold. */
bool json_read_string(const char *quoted, size_t size, arena *storage, value *text);
