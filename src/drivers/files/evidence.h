/* What all the values of a text file's column say about its type. A column gets a type other than text only
 * if every value has it, under one reading that no other contradicts. */
#pragma once

#include "drivers/files/scanner.h"
#include "drivers/files/spelling.h"

typedef struct numeral_shape {
    size_t whole_digits, scale;
    bool beyond_integer, beyond_float, nonfinite, finite;
} numeral_shape;

typedef struct evidence {
    uint32_t readings; /* a bit for each that has held so far */
    unsigned forms;    /* a bit for each token_form seen */
    unsigned moments;  /* a bit for each value_kind of date or time seen */
    int second_digits;
    bool has_point, has_exponent;
    unsigned empty_forms; /* a bit for each token_form of the empty values */
    numeral_shape shapes[NUMERAL_STYLES];
    numeral_shape integers, fractions; /* spelled plainly, which most styles read alike */

    uint64_t values, typed_values;
    json_t *example, *oddity; /* {line, text} of a value that needs a reading, and of one that has none */
} evidence;

/* The scanner's settings may hold `decimal_mark` and `date_format`. */
void evidence_init(evidence *self, const scanner *file);
void evidence_add(evidence *self, scanner *file, const token *found);

/* Adds what a later stretch of the file says, whose lines were counted from 0 at `first_line`. */
void evidence_merge(evidence *self, const evidence *later, uint64_t first_line);

/* Sets `type` and `reading` on a column. Where it stays text though it might have been more, sets `doubt` to
 * `mixed`, `numbers`, `thousands` or `dates`, and `example`. */
void evidence_conclude(const evidence *self, const json_t *settings, char delimiter, json_t *column);
void evidence_free(evidence *self);
