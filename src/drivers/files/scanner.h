/* The records of one file of any readable format, as the file spells them. */
#pragma once

#include "base/memory.h"
#include "drivers/files/input.h"
#include "model/value.h"

enum { SCANNER_FIELDS_MAX = 10000 };

typedef enum token_form {
    TOKEN_NULL,
    TOKEN_BARE,    /* CSV, without quotes */
    TOKEN_STRING,  /* CSV or JSON, in quotes */
    TOKEN_NUMBER,  /* JSON; also the NaN and Infinity that Python writes */
    TOKEN_BOOLEAN, /* JSON */
    TOKEN_NESTED,  /* JSON: an object or an array */
    TOKEN_TYPED,   /* Avro */
} token_form;

/* Valid until the next record. */
typedef struct token {
    token_form form;
    value cell;     /* text, unless the token is typed or null */
    value spelling; /* JSON: the value's own text; else null */
} token;

typedef struct scanner scanner;

typedef struct scanner_format {
    size_t state_size;
    bool is_text;
    bool takes_line_end; /* with each record, and not before the next one */

    /* Reads the header, and adds the fields that it names. */
    MUST_CHECK status (*begin)(scanner *self, error *err);
    MUST_CHECK status (*next)(scanner *self, bool *found, error *err);

    /* Optional. Passes over some records without decoding them; over none at the end. */
    MUST_CHECK status (*skip)(scanner *self, uint64_t *records, error *err);
    void (*free)(scanner *self); /* optional */
} scanner_format;

extern const scanner_format avro_scanner, csv_scanner, jsonl_scanner;

struct scanner {
    const scanner_format *format;
    void *state; /* the format's own, zeroed at first */
    const json_t *settings;
    bool exact; /* this program wrote the file, so nothing needs to be made out */
    input in;
    arena storage; /* the record's */

    /* JSON Lines adds fields as they appear. Each is {name}, and in Avro also has its type. */
    json_t *fields;
    json_t *places; /* of the fields, by name */
    token *tokens;
    size_t width;

    uint64_t line, next_line; /* of this record and the next; in Avro, `line` is the byte of the block */
    bool divisible;           /* another scanner could start at input_offset and `next_line` */
    uint64_t valid_offset;    /* up to which the text is known to be UTF-8 */
    char delimiter;
    uint64_t empty_rows; /* CSV: rows of bare delimiters that were passed over */
};

/* Takes `file` over and reads its header; call scanner_free whether this fails or not. `settings` must
 * outlive the scanner: {format, exact, encoding, delimiter, null, no_header, names, skip_lines}, and
 * `step_bytes` for tests. `described` is the file's {codec, xxh3}. */
MUST_CHECK status scanner_open(scanner *self, channel file, const json_t *settings, const json_t *described,
                               error *err);

/* Sets the tokens, unless the file has ended. An error names its line or byte. */
MUST_CHECK status scanner_next(scanner *self, bool *found, error *err);

/* For a format that has `skip`. */
MUST_CHECK status scanner_skip(scanner *self, uint64_t *records, error *err);

/* Moves a seekable text to the first place after `offset` where a record ends, if no record spans lines.
 * Lines are then counted from 0. */
MUST_CHECK status scanner_guess_boundary(scanner *self, uint64_t offset, error *err);

/* Puts the record's position before the message. Always returns FAILED. */
status scanner_locate(const scanner *self, error *err);

/* The place of the field of that name, or -1. */
ptrdiff_t scanner_find(const scanner *self, const char *name, size_t size);
void scanner_free(scanner *self);

/* For the formats. */

/* The new field, which the scanner owns; NULL after an error. */
json_t *scanner_add_field(scanner *self, const char *name, size_t size, error *err);

/* Fails unless the window's first `size` bytes are UTF-8. */
MUST_CHECK status scanner_check_record(scanner *self, size_t size, error *err);

/* Passes over a line, whichever way it ends. */
MUST_CHECK status scanner_skip_line(scanner *self, error *err);

/* The size of the first line in the window, without its end. */
MUST_CHECK status scanner_peek_line(scanner *self, size_t *size, error *err);

/* The line ends in a text. */
uint64_t scanner_count_lines(const char *text, const char *end);
