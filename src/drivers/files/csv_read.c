/* CSV files: the delimiter, the header, and rows that match it. */
#include "drivers/files/csv_record.h"
#include "drivers/files/spelling.h"
#include "model/number.h"

#include <stdio.h>
#include <stdlib.h>

static const char delimiters[] = ",;\t|";

static const char layout_hint[] = "--skip-lines passes over lines above the header, --no-header reads a file "
                                  "that has none, and --delimiter names what separates the fields";

typedef struct csv_state {
    csv_syntax syntax;
    csv_record record;
    ptrdiff_t *places; /* of each of the header's cells among the fields; -1 if it has no name */
    size_t header_cells;
    const char *null;
    size_t null_size;
} csv_state;

static bool is_empty(const csv_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (record->fields[i].form != TOKEN_BARE || spelling_trim(record->fields[i].cell).size > 0)
            return false;
    return true;
}

static void consume(scanner *self, const csv_record *record)
{
    self->in.at += record->size;
    self->next_line += record->lines;
}

/* How many fields a delimiter gives the first record, and whether it gives each of the next few as many. */
typedef struct trial {
    size_t first, rest; /* `rest` is 0 if they differ, and `first` if there are none */
} trial;

static trial try_delimiter(scanner *self, char delimiter)
{
    enum { RECORDS = 20, BYTES = 1 << 20 };
    csv_record *record = &((csv_state *)self->state)->record;
    const csv_syntax syntax = {.delimiter = delimiter, .spaced = true};
    trial result = {0};
    error ignored;
    for (size_t skip = 0, seen = 0; seen < RECORDS && skip < BYTES; skip += record->size) {
        if (csv_record_read(self, syntax, skip, record, &ignored) != OK)
            return (trial){.first = result.first};
        if (record->count == 0)
            break;
        if (record->count == 1 && is_empty(record))
            continue;
        result.first = seen == 0 ? record->count : result.first;
        result.rest = seen <= 1 || result.rest == record->count ? record->count : 0;
        seen++;
    }
    return result;
}

static status choose_delimiter(scanner *self, error *err)
{
    size_t best = 0, ties = 0;
    char unused = 0;
    self->delimiter = ',';
    for (const char *candidate = delimiters; *candidate; candidate++) {
        trial result = try_delimiter(self, *candidate);
        size_t score =
            result.first < 2 ? 0 : result.first + (result.rest == result.first) * 4U * SCANNER_FIELDS_MAX;
        ties = score > best ? 0 : ties + (score == best);
        if (score > best) {
            best = score;
            self->delimiter = *candidate;
        }
        if (result.first == 1 && result.rest > 1 && *candidate != ',')
            unused = *candidate;
    }
    if (best > 0 && ties > 0)
        error_set(err, ERROR_OTHER, "it is not clear what separates the fields");
    else if (best == 0 && unused)
        error_set(err, ERROR_OTHER, "this line has one field, but the lines after it have several");
    else
        return OK;
    return error_hint(err, "%s", layout_hint);
}

/* Excel's own way to name the delimiter is a first line of `sep=;`. */
static status find_delimiter(scanner *self, error *err)
{
    size_t size;
    for (;;) {
        TRY(scanner_peek_line(self, &size, err));
        if (self->exact || input_size(&self->in) == 0 || strspn(self->in.at, " ,;\t") < size)
            break;
        TRY(scanner_skip_line(self, err));
    }
    self->delimiter = *member_text(self->settings, "delimiter");
    if (!self->exact && size == 5 && strncmp(self->in.at, "sep=", 4) == 0 &&
        strchr(delimiters, self->in.at[4])) {
        self->delimiter = (char)(self->delimiter ? self->delimiter : self->in.at[4]);
        TRY(scanner_skip_line(self, err));
    }
    return self->delimiter ? OK : choose_delimiter(self, err);
}

/* Whether the header reads `a, b, c`. */
static status find_spacing(scanner *self, error *err)
{
    csv_state *state = self->state;
    size_t size, spaced = 0, unspaced = 0;
    bool quoted = false;
    TRY(scanner_peek_line(self, &size, err));
    for (const char *at = self->in.at; at + 1 < self->in.at + size; at++) {
        quoted ^= *at == '"';
        if (!quoted && *at == self->delimiter)
            *(at[1] == ' ' ? &spaced : &unspaced) += 1;
    }
    state->syntax.spaced = !self->exact && spaced > 0 && unspaced == 0;
    return OK;
}

/* A repeated name gets a number. */
static status add_named(scanner *self, value name, error *err)
{
    buffer unique = {0};
    buffer_add(&unique, name.bytes, name.size);
    for (size_t number = self->width + 1; scanner_find(self, unique.bytes, unique.size) >= 0; number++) {
        unique.size = name.size;
        buffer_print(&unique, "_%zu", number);
    }
    status outcome = scanner_add_field(self, unique.bytes, unique.size, err) ? OK : FAILED;
    buffer_free(&unique);
    return outcome;
}

static status add_numbered(scanner *self, size_t place, error *err)
{
    char numbered[NUMBER_TEXT_MAX];
    const char *name = json_string_value(json_array_get(json_object_get(self->settings, "names"), place));
    (void)snprintf(numbered, sizeof numbered, "column%zu", place + 1);
    name = name ? name : numbered;
    return add_named(self, value_of_bytes(VALUE_TEXT, name, strlen(name)), err);
}

/* Years make fair names, but not for the first column; fractions never do. */
static status check_header(const scanner *self, const csv_record *header, error *err)
{
    decimal parts;
    for (size_t i = 0; !self->exact && !json_object_get(self->settings, "skip_lines") && i < header->count;
         i++) {
        value name = spelling_trim(header->fields[i].cell);
        if (decimal_split(name.bytes, name.size, &parts) && parts.state == DECIMAL_FINITE &&
            (i == 0 || parts.scale)) {
            error_set(err, ERROR_OTHER, "the header has a number, %.*s, for a name", (int)name.size,
                      name.bytes);
            return error_hint(
                err, "give --no-header if this line is a row, or --skip-lines 0 if it is the header");
        }
    }
    return OK;
}

/* pandas and R leave the name of their row labels empty. */
static bool labels_rows(const csv_record *header, size_t place)
{
    for (size_t i = 1; place == 0 && i < header->count; i++)
        if (header->fields[i].cell.size == 0)
            return false;
    return place == 0;
}

static status read_header(scanner *self, error *err)
{
    csv_state *state = self->state;
    const csv_record *header = &state->record;
    bool absent = member_is_true(self->settings, "no_header");
    TRY(csv_record_read(self, state->syntax, 0, &state->record, err));
    if (!absent)
        TRY(check_header(self, header, err));
    state->header_cells = header->count;
    state->places = memory_zeroed(header->count, sizeof *state->places);
    for (size_t i = 0; i < header->count; i++) {
        value name = self->exact ? header->fields[i].cell : spelling_trim(header->fields[i].cell);
        state->places[i] = (ptrdiff_t)self->width;
        if (absent || (name.size == 0 && labels_rows(header, i)))
            TRY(add_numbered(self, i, err));
        else if (name.size > 0)
            TRY(add_named(self, name, err));
        else
            state->places[i] = -1;
    }
    if (!absent)
        consume(self, header);
    return OK;
}

static status begin(scanner *self, error *err)
{
    csv_state *state = self->state;
    state->null = member_text(self->settings, "null");
    state->null_size = strlen(state->null);
    self->divisible = true;
    TRY(find_delimiter(self, err));
    state->syntax.delimiter = self->delimiter;
    TRY(find_spacing(self, err));
    return read_header(self, err);
}

static status refuse_width(const csv_state *state, error *err)
{
    error_set(err, ERROR_OTHER, "this row has %zu field%s, but the first line has %zu", state->record.count,
              state->record.count == 1 ? "" : "s", state->header_cells);
    return error_hint(err, "%s", layout_hint);
}

/* Cells that have no name may be missing or added, as long as they are empty. */
static status place_fields(scanner *self, error *err)
{
    const csv_state *state = self->state;
    size_t placed = 0;
    for (size_t i = 0; i < state->record.count; i++) {
        const token *found = &state->record.fields[i];
        if (i < state->header_cells && state->places[i] >= 0) {
            bool is_null =
                found->form == TOKEN_BARE && found->cell.size == state->null_size &&
                (state->null_size == 0 || memcmp(found->cell.bytes, state->null, state->null_size) == 0);
            self->tokens[placed++] = is_null ? (token){0} : *found;
        } else if (i >= state->header_cells && (found->cell.size > 0 || state->record.count > i + 1)) {
            return refuse_width(state, err);
        } else if (found->cell.size > 0) {
            error_set(err, ERROR_OTHER, "field %zu has a value, but no name in the header", i + 1);
            return error_hint(err, "%s", layout_hint);
        }
    }
    return placed == self->width ? OK : refuse_width(state, err);
}

/* With one column, an empty line is the only way to write NULL. */
static status next(scanner *self, bool *found, error *err)
{
    csv_state *state = self->state;
    bool keeps_empty = self->exact || state->header_cells == 1;
    for (;;) {
        self->line = self->next_line;
        TRY(csv_record_read(self, state->syntax, 0, &state->record, err));
        if (!(*found = state->record.count > 0))
            return OK;
        TRY(scanner_check_record(self, state->record.size, err));
        consume(self, &state->record);
        if (keeps_empty || !is_empty(&state->record) ||
            (state->record.count > 1 && json_object_get(self->settings, "null")))
            return place_fields(self, err);
        self->empty_rows += state->record.count > 1;
    }
}

static void release(scanner *self)
{
    csv_state *state = self->state;
    free(state->record.fields);
    free(state->places);
}

const scanner_format csv_scanner = {.state_size = sizeof(csv_state),
                                    .is_text = true,
                                    .takes_line_end = true,
                                    .begin = begin,
                                    .next = next,
                                    .free = release};
