#include "drivers/files/csv_record.h"

#include "drivers/files/search.h"

_Static_assert((int)INPUT_PADDING_BYTES > SEARCH_STEP_BYTES, "a search stops at the NUL after the window");

typedef enum progress { PARSED, CUT_SHORT, UNCLOSED, STRAY_TEXT, TOO_WIDE } progress;

static value undouble(arena *storage, const char *at, const char *end)
{
    char *start = arena_bytes(storage, (size_t)(end - at)), *out = start;
    for (; at < end; at += 1 + (*at == '"'))
        *out++ = *at;
    return value_of_bytes(VALUE_TEXT, start, (size_t)(out - start));
}

/* The next `wanted` byte or line end, or the window's end. */
static inline const char *find_stop(search *stops, const char *end, char wanted)
{
    for (;;) {
        const char *at = search_next(stops);
        if (*at == wanted || *at == '\n' || *at == '\r' || at == end)
            return at;
    }
}

/* From the opening quote to what ends the field. NULL if the quote is not closed in the window. */
static inline const char *parse_quoted(scanner *self, search *stops, token *field, uint64_t *lines)
{
    const char *start = search_next(stops) + 1, *at;
    bool doubled = false;
    while (*(at = find_stop(stops, self->in.end, '"')) != '"' || at[1] == '"') {
        if (at == self->in.end)
            return NULL;
        doubled = doubled || *at == '"';
        *lines += scanner_count_lines(at, at + 1);
        if (*at == '"')
            (void)search_next(stops);
    }
    *field = (token){.form = TOKEN_STRING,
                     .cell = doubled ? undouble(&self->storage, start, at)
                                     : value_of_bytes(VALUE_TEXT, start, (size_t)(at - start))};
    for (at++; *at == ' ';)
        at++;
    (void)search_next(stops);
    return at;
}

static inline const char *parse_bare(search *stops, const char *start, const char *end, token *field)
{
    const char *at = find_stop(stops, end, (char)stops->wanted.one);
    *field = (token){.form = TOKEN_BARE, .cell = value_of_bytes(VALUE_TEXT, start, (size_t)(at - start))};
    return at;
}

static token *add_field(csv_record *record)
{
    if (record->count == record->capacity) {
        record->capacity = record->capacity * 2 + 16;
        record->fields = memory_resize(record->fields, record->capacity * sizeof *record->fields);
    }
    return &record->fields[record->count++];
}

static progress parse(scanner *self, csv_syntax syntax, const char *start, csv_record *record)
{
    const char *at = start, *end = self->in.end;
    search stops = {.ahead = start, .wanted = {(unsigned char)syntax.delimiter, '"', '\r' + 1}};
    record->count = record->size = 0;
    record->lines = 1;
    if (at == end)
        return self->in.ended ? PARSED : CUT_SHORT;
    for (;; at += 1 + (syntax.spaced && at[1] == ' ')) {
        if (record->count > 2 * SCANNER_FIELDS_MAX) /* a sheet may pad its rows to 16,384 cells */
            return TOO_WIDE;
        token *field = add_field(record);
        at = *at == '"' ? parse_quoted(self, &stops, field, &record->lines)
                        : parse_bare(&stops, at, end, field);
        if (!at)
            return self->in.ended ? UNCLOSED : CUT_SHORT;
        if (*at != syntax.delimiter)
            break;
    }
    if (!self->in.ended && (at == end || (*at == '\r' && at + 1 == end)))
        return CUT_SHORT;
    if (at < end && *at != '\r' && *at != '\n')
        return STRAY_TEXT;
    at += *at == '\r';
    at += *at == '\n';
    record->size = (size_t)(at - start);
    return PARSED;
}

status csv_record_read(scanner *self, csv_syntax syntax, size_t skip, csv_record *record, error *err)
{
    progress outcome;
    while ((outcome = parse(self, syntax, self->in.at + skip, record)) == CUT_SHORT)
        TRY(input_more(&self->in, err));
    if (outcome == PARSED)
        return OK;
    if (outcome == TOO_WIDE)
        return error_set(err, ERROR_OTHER, "there are more than 10,000 columns");
    if (outcome == UNCLOSED)
        return error_set(err, ERROR_OTHER, "field %zu opens a quote that the file never closes",
                         record->count);
    error_set(err, ERROR_OTHER, "field %zu goes on after its closing quote", record->count);
    return error_hint(err, "a quote inside a quoted field is written twice; if the fields are separated in "
                           "another way, name it with --delimiter");
}
