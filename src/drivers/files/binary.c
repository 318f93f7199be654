#include "drivers/files/binary.h"

#include "model/number.h"

enum { GROUP_DIGITS = 16 };
#define GROUP_FACTOR UINT64_C(10000000000000000)

size_t unscaled_size(int precision)
{
    const double bits_per_digit = 3.321928094887362;
    return (size_t)(precision * bits_per_digit + 1) / 8 + 1;
}

static void negate(unsigned char *bytes, size_t size)
{
    for (unsigned carry = 1; size-- > 0; carry >>= 8) {
        carry += (unsigned char)~bytes[size];
        bytes[size] = (unsigned char)carry;
    }
}

/* bytes = bytes * factor + carry */
static void multiply_add(unsigned char *bytes, size_t size, uint64_t factor, uint64_t carry)
{
    for (; size-- > 0; carry >>= 8) {
        carry += bytes[size] * factor;
        bytes[size] = (unsigned char)carry;
    }
}

/* Digits gather in a word, so that a long number takes few passes over the bytes. */
static void write_long_magnitude(unsigned char *bytes, size_t size, const char *at, const char *end,
                                 int scale)
{
    bool in_fraction = false;
    uint64_t word = 0, factor = 1;
    for (memset(bytes, 0, size);;) {
        if (!in_fraction && (at == end || *at == '.')) {
            in_fraction = true;
            at += at < end;
        }
        if (in_fraction && scale-- == 0)
            break;
        if (factor == GROUP_FACTOR) {
            multiply_add(bytes, size, factor, word);
            word = 0;
            factor = 1;
        }
        word = word * 10 + (at < end ? (uint64_t)(*at++ - '0') : 0);
        factor *= 10;
    }
    multiply_add(bytes, size, factor, word);
}

int64_t unscaled_word(const value *cell, int scale)
{
    const char *at = cell->bytes + (*cell->bytes == '-'), *end = cell->bytes + cell->size;
    int64_t word = 0;
    for (; at < end && *at != '.'; at++)
        word = word * 10 + (*at - '0');
    if (at < end)
        at++;
    for (; scale > 0; scale--)
        word = word * 10 + (at < end ? *at++ - '0' : 0);
    return *cell->bytes == '-' ? -word : word;
}

char *unscaled_write(char *out, size_t size, const value *cell, int scale)
{
    if (size <= sizeof(int64_t))
        return big_endian_write(out, (uint64_t)unscaled_word(cell, scale), size);
    bool negative = *cell->bytes == '-';
    write_long_magnitude((unsigned char *)out, size, cell->bytes + negative, cell->bytes + cell->size, scale);
    if (negative)
        negate((unsigned char *)out, size);
    return out + size;
}

/* Divides in place and gives the remainder. */
static uint64_t divide(unsigned char *bytes, size_t size, uint64_t divisor)
{
    uint64_t rest = 0;
    for (size_t i = 0; i < size; i++) {
        rest = rest << 8 | bytes[i];
        bytes[i] = (unsigned char)(rest / divisor);
        rest %= divisor;
    }
    return rest;
}

/* Each writes the digits without their sign so that they stop at `end`, and gives their start. */
static char *read_short_magnitude(char *end, const char *bytes, size_t size)
{
    uint64_t word = size > 0 && bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        word = word << 8 | (unsigned char)bytes[i];
    for (word = word >> 63 ? -word : word; word > 0; word /= 10)
        *--end = (char)('0' + word % 10);
    return end;
}

static char *read_long_magnitude(char *end, const char *bytes, size_t size)
{
    unsigned char magnitude[DECIMAL_BYTES_MAX];
    char *first = end;
    memcpy(magnitude, bytes, size);
    if (magnitude[0] >= 0x80)
        negate(magnitude, size);
    for (size_t zeros = 0; zeros < size;) {
        first -= GROUP_DIGITS;
        number_write_padded(first, divide(magnitude + zeros, size - zeros, GROUP_FACTOR), GROUP_DIGITS);
        while (zeros < size && magnitude[zeros] == 0)
            zeros++;
    }
    while (first < end && *first == '0')
        first++;
    return first;
}

value unscaled_read(const char *bytes, size_t size, int scale, arena *storage)
{
    /* A byte gives under three digits. A sign, a zero and a point may join them. */
    size_t room = size * 3 + GROUP_DIGITS + (size_t)scale + 3;
    char *end = arena_bytes(storage, room) + room, *point = end - scale - 1;
    char *first = (size <= sizeof(uint64_t) ? read_short_magnitude : read_long_magnitude)(end, bytes, size);
    while (first > point)
        *--first = '0';
    if (scale > 0) {
        memmove(first - 1, first, (size_t)(point - first) + 1);
        first--;
        *point = '.';
    }
    if (size > 0 && bytes[0] & 0x80)
        *--first = '-';
    return value_of_bytes(VALUE_DECIMAL, first, (size_t)(end - first));
}

void base64_write(buffer *out, const char *bytes, size_t size)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *at = buffer_reserve(out, size / 3 * 4 + 4);
    for (size_t done = 0; done < size; done += 3) {
        size_t left = size - done;
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < left ? (unsigned char)bytes[done + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *at++ = (char)(i <= left ? letters[group >> (18 - 6 * i) & 63] : '=');
    }
    buffer_commit(out, at);
}

static int base64_digit(char letter)
{
    return letter >= 'A' && letter <= 'Z'   ? letter - 'A'
           : letter >= 'a' && letter <= 'z' ? letter - 'a' + 26
           : letter >= '0' && letter <= '9' ? letter - '0' + 52
           : letter == '+'                  ? 62
           : letter == '/'                  ? 63
                                            : -1;
}

char *base64_read(char *out, const char *text, size_t size)
{
    if (size % 4)
        return NULL;
    for (int padding = 0; padding < 2 && size > 0 && text[size - 1] == '='; padding++)
        size--;
    unsigned group = 0, bits = 0;
    for (size_t i = 0; i < size; i++) {
        int digit = base64_digit(text[i]);
        if (digit < 0)
            return NULL;
        group = group << 6 | (unsigned)digit;
        bits += 6;
        if (bits >= 8)
            *out++ = (char)(group >> (bits -= 8));
    }
    return out;
}

static int hex_digit(char letter)
{
    int lower = letter | 0x20;
    return letter >= '0' && letter <= '9' ? letter - '0'
           : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10
                                          : -1;
}

char *hex_read(char *out, const char *text, size_t size)
{
    for (; size >= 2; size -= 2, text += 2) {
        int high = hex_digit(text[0]), low = hex_digit(text[1]);
        if (high < 0 || low < 0)
            return NULL;
        *out++ = (char)(high << 4 | low);
    }
    return size ? NULL : out;
}
