/* JSON Lines, and its near relatives: objects that span lines, and one array of objects. */
#include "drivers/files/json_scan.h"
#include "drivers/files/scanner.h"

#include <stdlib.h>

typedef struct jsonl_state {
    bool in_array, array_closed;
    bool after_record;
    value *keys; /* each field's name as it was first spelled, with its quotes */
    arena spellings;
} jsonl_state;

/* One try at a record, which starts again if the window proves too short. */
typedef struct attempt {
    scanner *scanner;
    json_cursor in;
    size_t expected; /* the field after the last one, which in most files comes next */
    bool failed;     /* `err` says why; otherwise the text is bad at `in.at` */
    error *err;
} attempt;

static bool refuse(attempt *try, const char *cause)
{
    try->failed = true;
    error_set(try->err, ERROR_OTHER, "%s", cause);
    return false;
}

static bool read_string(attempt *try, const char *quoted, value *text)
{
    size_t size = (size_t)(try->in.at - quoted);
    *text = value_of_bytes(VALUE_TEXT, quoted + 1, size - 2);
    return !try->in.escaped || json_read_string(quoted, size, &try->scanner->storage, text) ||
           refuse(try, "a string holds half of a surrogate pair, which is no character");
}

static bool add_field(attempt *try, value name, const char *quoted)
{
    scanner *self = try->scanner;
    jsonl_state *state = self->state;
    size_t size = (size_t)(try->in.at - quoted);
    if ((try->failed = !scanner_add_field(self, name.bytes, name.size, try->err)))
        return false;
    state->keys = memory_resize(state->keys, self->width * sizeof *state->keys);
    state->keys[self->width - 1] =
        value_of_bytes(VALUE_TEXT, arena_text(&state->spellings, quoted, size), size);
    return true;
}

static bool take_expected_key(attempt *try)
{
    const jsonl_state *state = try->scanner->state;
    if (try->expected >= try->scanner->width)
        return false;
    value key = state->keys[try->expected];
    bool found = try->in.end - try->in.at >= key.size && memcmp(try->in.at, key.bytes, key.size) == 0;
    try->in.at += found ? key.size : 0;
    return found;
}

/* The place of the field that the key names, or -1. */
static ptrdiff_t read_key(attempt *try)
{
    value name;
    json_skip_space(&try->in);
    if (take_expected_key(try))
        return (ptrdiff_t)try->expected;
    const char *quoted = try->in.at;
    if (!json_take(&try->in, '"') || !json_skip_string(&try->in) || !read_string(try, quoted, &name))
        return -1;
    ptrdiff_t place = scanner_find(try->scanner, name.bytes, name.size);
    return place < 0 && add_field(try, name, quoted) ? (ptrdiff_t)try->scanner->width - 1 : place;
}

static bool read_value(attempt *try, token *found)
{
    json_cursor *in = &try->in;
    bool spaced = in->at < in->end && *in->at == ' ';
    json_skip_space(in);
    const char *start = in->at;
    const char *word = *start == 'N' ? "NaN" : *start == 'I' ? "Infinity" : NULL;
    if (*start == '-' && start[1] == 'I')
        word = "-Infinity";
    if (!(word ? json_skip_word(in, word) : json_skip_value(in)))
        return false;
    found->cell = found->spelling = value_of_bytes(VALUE_TEXT, start, (size_t)(in->at - start));
    found->form = *start == '"'                    ? TOKEN_STRING
                  : *start == '{' || *start == '[' ? TOKEN_NESTED
                  : *start == 't' || *start == 'f' ? TOKEN_BOOLEAN
                  : *start != 'n'                  ? TOKEN_NUMBER
                  : spaced && try->scanner->exact  ? TOKEN_NESTED /* the document null */
                                                   : TOKEN_NULL;
    return found->form != TOKEN_STRING || read_string(try, start, &found->cell);
}

static bool read_member(attempt *try)
{
    ptrdiff_t place = read_key(try);
    if (place < 0 || !json_take(&try->in, ':'))
        return false;
    try->expected = (size_t)place + 1;
    token *found = &try->scanner->tokens[place];
    if (found->spelling.kind == VALUE_NULL)
        return read_value(try, found);
    const jsonl_state *state = try->scanner->state;
    try->failed = true;
    error_set(try->err, ERROR_OTHER, "the key %s comes twice in one object", state->keys[place].bytes);
    return false;
}

static bool read_object(attempt *try)
{
    for (size_t i = 0; i < try->scanner->width; i++)
        try->scanner->tokens[i] = (token){0};
    if (!json_take(&try->in, '{'))
        return refuse(try, "a record must be a JSON object, which starts with {");
    if (json_take(&try->in, '}'))
        return true;
    do {
        if (!read_member(try))
            return false;
    } while (json_take(&try->in, ','));
    return json_take(&try->in, '}');
}

static status describe_fault(scanner *self, const char *at, error *err)
{
    if (at == self->in.end)
        return error_set(err, ERROR_OTHER, "the file ends in the middle of a record");
    const char *line_start = at;
    while (line_start > self->in.at && line_start[-1] != '\n')
        line_start--;
    self->line += scanner_count_lines(self->in.at, at);
    if (*at == '[' || *at == '{')
        error_set(err, ERROR_OTHER, "this is not JSON, or nests deeper than 1,000 levels");
    else
        error_set(err, ERROR_OTHER, "this is not JSON");
    return error_wrap(err, "column %td", at - line_start + 1);
}

static status read_record(scanner *self, error *err)
{
    for (;;) {
        attempt try = {.scanner = self, .in = {.at = self->in.at, .end = self->in.end}, .err = err};
        if (read_object(&try)) {
            size_t size = (size_t)(try.in.at - self->in.at);
            TRY(scanner_check_record(self, size, err));
            if (memchr(self->in.at, '\n', size))
                self->next_line += scanner_count_lines(self->in.at, try.in.at);
            self->in.at += size;
            return OK;
        }
        if (try.failed)
            return FAILED;
        if (try.in.at < self->in.end || self->in.ended)
            return describe_fault(self, try.in.at, err);
        TRY(input_more(&self->in, err));
    }
}

static status skip_space(scanner *self, error *err)
{
    for (input *in = &self->in;; in->at++) {
        self->line = self->next_line;
        TRY(input_need(in, 2, err));
        if (!json_is_space(*in->at))
            return OK;
        self->next_line += scanner_count_lines(in->at, in->at + 1);
    }
}

static status pass_array_punctuation(scanner *self, error *err)
{
    jsonl_state *state = self->state;
    if (input_size(&self->in) == 0)
        return state->array_closed ? OK : error_set(err, ERROR_OTHER, "the file ends before its array does");
    if (*self->in.at == ']') {
        self->in.at++;
        state->array_closed = true;
        TRY(skip_space(self, err));
        return input_size(&self->in) == 0 ? OK
                                          : error_set(err, ERROR_OTHER, "a record must be a JSON object");
    }
    if (!state->after_record)
        return OK;
    if (*self->in.at != ',')
        return error_set(err, ERROR_OTHER, "this is not JSON: a comma or ] must follow an element");
    self->in.at++;
    TRY(skip_space(self, err));
    state->after_record = false;
    return pass_array_punctuation(self, err);
}

static status next(scanner *self, bool *found, error *err)
{
    jsonl_state *state = self->state;
    TRY(skip_space(self, err));
    if (state->in_array)
        TRY(pass_array_punctuation(self, err));
    state->after_record = *found = input_size(&self->in) > 0;
    return *found ? read_record(self, err) : OK;
}

static status begin(scanner *self, error *err)
{
    jsonl_state *state = self->state;
    TRY(skip_space(self, err));
    state->in_array = *self->in.at == '[';
    self->in.at += state->in_array;
    self->divisible = !state->in_array;
    return OK;
}

static void release(scanner *self)
{
    jsonl_state *state = self->state;
    free(state->keys);
    arena_free(&state->spellings);
}

const scanner_format jsonl_scanner = {
    .state_size = sizeof(jsonl_state), .is_text = true, .begin = begin, .next = next, .free = release};
