#include "drivers/files/json_scan.h"

#include "drivers/files/binary.h"
#include "drivers/files/search.h"

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

static bool take_one_of(json_cursor *in, const char *bytes)
{
    bool found = in->at < in->end && *in->at && strchr(bytes, *in->at);
    in->at += found;
    return found;
}

bool json_skip_word(json_cursor *in, const char *word)
{
    for (; *word; word++, in->at++)
        if (in->at == in->end || *in->at != *word)
            return false;
    return true;
}

static bool skip_escape(json_cursor *in)
{
    if (!take_one_of(in, "u"))
        return take_one_of(in, escape_letters);
    for (int i = 0; i < 4; i++)
        if (!take_one_of(in, "0123456789abcdefABCDEF"))
            return false;
    return true;
}

bool json_skip_string(json_cursor *in)
{
    for (in->escaped = false;; in->escaped = true) {
        const char *at = in->at = search_first(in->at, in->end, (specials){'"', '\\', ' '});
        if (at == in->end || (unsigned char)*at < ' ')
            return false;
        if (*in->at++ == '"')
            return true;
        if (!skip_escape(in))
            return false;
    }
}

static inline bool skip_digits(json_cursor *in)
{
    const char *start = in->at, *at = start;
    while (at < in->end && *at >= '0' && *at <= '9')
        at++;
    in->at = at;
    return at > start;
}

static bool skip_number(json_cursor *in)
{
    (void)json_skip_word(in, "-");
    if (!(json_skip_word(in, "0") || skip_digits(in)) || (json_skip_word(in, ".") && !skip_digits(in)))
        return false;
    if (!json_skip_word(in, "e") && !json_skip_word(in, "E"))
        return true;
    (void)take_one_of(in, "+-");
    return skip_digits(in);
}

static bool skip_value(json_cursor *in, int depth);

static bool skip_members(json_cursor *in, int depth, char close)
{
    if (depth == JSON_DEPTH_MAX)
        return false;
    in->at++;
    if (json_take(in, close))
        return true;
    do {
        if (close == '}' && !(json_take(in, '"') && json_skip_string(in) && json_take(in, ':')))
            return false;
        if (!skip_value(in, depth + 1))
            return false;
    } while (json_take(in, ','));
    return json_take(in, close);
}

static bool skip_value(json_cursor *in, int depth)
{
    if (json_take(in, '"'))
        return json_skip_string(in);
    switch (in->at < in->end ? *in->at : '\0') {
    case '{':
        return skip_members(in, depth, '}');
    case '[':
        return skip_members(in, depth, ']');
    case 't':
        return json_skip_word(in, "true");
    case 'f':
        return json_skip_word(in, "false");
    case 'n':
        return json_skip_word(in, "null");
    default:
        return skip_number(in);
    }
}

bool json_skip_value(json_cursor *in)
{
    return skip_value(in, 0);
}

bool json_is_document(const char *text, size_t size)
{
    json_cursor in = {.at = text, .end = text + size};
    bool valid = json_skip_value(&in);
    json_skip_space(&in);
    return valid && in.at == in.end;
}

static uint32_t read_unit(const char *digits)
{
    unsigned char bytes[2] = {0};
    (void)hex_read((char *)bytes, digits, 4);
    return (uint32_t)(bytes[0] << 8 | bytes[1]);
}

static char *write_character(char *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[more] | point >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3F));
    return out;
}

bool json_read_string(const char *quoted, size_t size, arena *storage, value *text)
{
    const char *at = quoted + 1, *end = quoted + size - 1;
    char *start = arena_bytes(storage, size), *out = start;
    while (at < end) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] != 'u') {
            *out++ = escaped_bytes[strchr(escape_letters, at[1]) - escape_letters];
            at += 2;
        } else {
            uint32_t point = read_unit(at + 2);
            at += 6;
            if (point >> 10 == 0x36 && at[0] == '\\' && at[1] == 'u' && read_unit(at + 2) >> 10 == 0x37) {
                point = 0x10000 + ((point & 0x3FF) << 10 | (read_unit(at + 2) & 0x3FF));
                at += 6;
            } else if (point >> 11 == 0x1B) {
                return false;
            }
            out = write_character(out, point);
        }
    }
    *text = value_of_bytes(VALUE_TEXT, start, (size_t)(out - start));
    return true;
}
