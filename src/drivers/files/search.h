/* Finding the few bytes that matter in a text, sixteen at a time. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* A byte is special if it is `one`, `other` or less than `least`. */
typedef struct specials {
    unsigned char one, other, least;
} specials;

/* A bit for each of sixteen bytes, the first one lowest. */
static inline uint64_t search_sixteen(const char *at, specials wanted)
{
    /* Multiplying by this moves the low bit of each byte of a word into the top byte. */
    const uint64_t low_bits = 0x0101010101010101U, gathering = 0x0102040810204080U;
    unsigned char lanes __attribute__((vector_size(16)));
    uint64_t halves[2];
    memcpy(&lanes, at, sizeof lanes);
    lanes = (__typeof__(lanes))((lanes == wanted.one) | (lanes == wanted.other) | (lanes < wanted.least));
    memcpy(halves, &lanes, sizeof halves);
    return (le64toh(halves[0]) & low_bits) * gathering >> 56 |
           (le64toh(halves[1]) & low_bits) * gathering >> 56 << 8;
}

/* The first special byte; `end` if there is none. */
static inline const char *search_first(const char *at, const char *end, specials wanted)
{
    for (uint64_t found; end - at >= 16; at += 16)
        if ((found = search_sixteen(at, wanted)))
            return at + __builtin_ctzll(found);
    for (unsigned char byte; at < end; at++)
        if ((byte = (unsigned char)*at) == wanted.one || byte == wanted.other || byte < wanted.least)
            break;
    return at;
}

enum { SEARCH_STEP_BYTES = 64 };

/* The special bytes of a text in turn. Finding one does not wait for the one before, as search_first would.
 * The caller stops at a special byte, after which SEARCH_STEP_BYTES more can be read. */
typedef struct search {
    const char *ahead; /* what has not been looked at */
    specials wanted;
    uint64_t found; /* in the step before `ahead` */
} search;

static inline const char *search_next(search *self)
{
    for (; !self->found; self->ahead += SEARCH_STEP_BYTES)
        self->found = search_sixteen(self->ahead, self->wanted) |
                      search_sixteen(self->ahead + 16, self->wanted) << 16 |
                      search_sixteen(self->ahead + 32, self->wanted) << 32 |
                      search_sixteen(self->ahead + 48, self->wanted) << 48;
    const char *at = self->ahead - SEARCH_STEP_BYTES + __builtin_ctzll(self->found);
    self->found &= self->found - 1;
    return at;
}
