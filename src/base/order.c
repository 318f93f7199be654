#include "base/order.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static size_t digit_of(ranked one, unsigned shift)
{
    return ((uint64_t)one.rank ^ UINT64_C(1) << 63) >> shift & (DIGITS - 1);
}

static void order_by_digit(const ranked *from, ranked *to, size_t count, unsigned shift)
{
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[digit_of(from[i], shift) + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[digit_of(from[i], shift)]++] = from[i];
}

void order_by_rank(ranked *items, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= (uint64_t)items[i].rank ^ (uint64_t)items[0].rank;
    if (!varying)
        return;
    ranked *spare = memory_resize(NULL, count * sizeof *spare), *from = items;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (varying >> shift & (DIGITS - 1)) {
            ranked *to = from == items ? spare : items;
            order_by_digit(from, to, count, shift);
            from = to;
        }
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
    free(spare);
}
