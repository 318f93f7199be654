/* Sorting by number without comparisons. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct ranked {
    int64_t rank;
    size_t item;
} ranked;

/* Sorts by rank. Equals keep their order. */
void order_by_rank(ranked *items, size_t count);
