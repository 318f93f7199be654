/* Tab-separated rows with backslash escapes, which PostgreSQL's COPY and MySQL's LOAD DATA both read. */
#pragma once

#include "drivers/driver.h"

/* Binary values go as they are, unless their column's `wire` is "bytea" (\x and hexadecimal digits) or
 * "hex" (the digits alone). The integers of "money" are hundredths. */
void tabbed_write(buffer *out, const column *columns, const batch *rows);

/* Both also read those escapes between quotes. */
typedef struct literal_style {
    const char *prefix, *binary_prefix; /* of the opening quote */
    bool bare_integers;
} literal_style;

/* Appends an INSERT of one or more rows. */
void tabbed_write_insert(buffer *out, const load_spec *spec, const literal_style *style, const batch *rows);
