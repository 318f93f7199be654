/* One record of CSV: RFC 4180, with any line end and any one-byte delimiter. */
#pragma once

#include "drivers/files/scanner.h"

typedef struct csv_record {
    token *fields;
    size_t count, capacity;
    size_t size;    /* with its line end */
    uint64_t lines; /* that it spans */
} csv_record;

typedef struct csv_syntax {
    char delimiter;
    bool spaced; /* a space follows each delimiter */
} csv_syntax;

/* Parses the record that starts `skip` bytes into the window, and consumes nothing. It has no fields at the
 * end of the file. The fields point into the window or the scanner's storage. */
MUST_CHECK status csv_record_read(scanner *self, csv_syntax syntax, size_t skip, csv_record *record,
                                  error *err);
