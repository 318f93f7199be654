/* Values in the rows of MySQL's binary and text protocols. Needs no server. */
#pragma once

#include "model/batch.h"
#include "model/calendar.h"

/* Decodes the value at `*at` and moves past it. `kind` is its column's. */
typedef value maria_decoder(batch *rows, value_kind kind, const unsigned char **at);

/* `type` is an enum_field_types. */
maria_decoder *maria_decoder_find(int type, bool is_unsigned);

/* What such a decoder gives for the same value, from the server's text of it, which ends in a NUL. */
value maria_text_value(batch *rows, value_kind kind, int type, const char *text, size_t size);

/* An unsigned number: an integer, or past 63 bits a decimal. */
value maria_unsigned_value(batch *rows, uint64_t number);

/* A date, datetime or instant. One that no calendar has, such as 0000-00-00, is given as text. */
value maria_date_value(batch *rows, value_kind kind, civil_date date, int64_t micros_of_day);
