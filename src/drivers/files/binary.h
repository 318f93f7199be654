/* Byte forms that several formats share. Writers return the end of what they wrote. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "model/calendar.h"

#include <endian.h>

#define UNIX_EPOCH_MICROS (UNIX_EPOCH_DAYS * MICROS_PER_DAY)

/* PostgreSQL's largest declared precision, and the bytes that hold it. */
enum { VARINT_MAX = 10, DECIMAL_DIGITS_MAX = 1000, DECIMAL_BYTES_MAX = 416 };

static inline char *varint_write(char *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (char)(number | 0x80);
    *out++ = (char)number;
    return out;
}

static inline char *zigzag_write(char *out, int64_t number)
{
    return varint_write(out, (uint64_t)number << 1 ^ (uint64_t)(number >> 63));
}

static inline void zigzag_add(buffer *out, int64_t number)
{
    buffer_commit(out, zigzag_write(buffer_reserve(out, VARINT_MAX), number));
}

/* Writes the low `size` bytes, least first. There must be room for eight. */
static inline char *little_endian_write(char *out, uint64_t number, int size)
{
    number = htole64(number);
    memcpy(out, &number, sizeof number);
    return out + size;
}

/* Writes the low `size` bytes, most first. There must be room for eight. */
static inline char *big_endian_write(char *out, uint64_t number, size_t size)
{
    number = htobe64(number << (64 - 8 * size));
    memcpy(out, &number, sizeof number);
    return out + size;
}

static inline uint32_t float_bits(double real)
{
    float narrow = (float)real;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}

/* The fewest bytes of two's complement that hold any number of that many digits. */
size_t unscaled_size(int precision);

/* A finite decimal times 10^scale, which must fit. */
int64_t unscaled_word(const value *cell, int scale);

/* Writes that number in `size` bytes of big-endian two's complement, which must hold it. There must be room
 * for at least eight. */
char *unscaled_write(char *out, size_t size, const value *cell, int scale);

/* The decimal that such bytes stand for. There are at most DECIMAL_BYTES_MAX of them. */
value unscaled_read(const char *bytes, size_t size, int scale, arena *storage);

void base64_write(buffer *out, const char *bytes, size_t size);

/* Each gives the end of the bytes, which need no more room than their text, or NULL if the text is bad. */
char *base64_read(char *out, const char *text, size_t size);
char *hex_read(char *out, const char *text, size_t size);
