/* A query is {settings, columns: [NAME], pieces: [PIECE]}, and a piece is a file or a stretch of one:
 *     {path, name, codec, start, line, rows, followed, bytes, xxh3, constants: {NAME: TEXT}, skip, spare}
 * Its first `skip` and last `spare` rows are not given. Whichever of `rows`, `bytes` and `xxh3` it gives are
 * checked before its end is reported. */
#include "drivers/files/private.h"
#include "drivers/files/reading.h"
#include "drivers/files/survey.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct selected {
    const char *name;
    reading reading;
    ptrdiff_t place; /* among the scanner's fields, or -1 */
    token absent;    /* stands in for a field that the file lacks */
} selected;

typedef struct files_reader {
    reader base;
    const volume *place;
    json_t *query;
    selected *columns;
    size_t width, next_piece;

    const json_t *piece;
    scanner file;
    size_t mapped_width;
    int64_t rows, rows_limit, first_wanted, beyond_wanted;
} files_reader;

status files_read_open(connection *link, const char *query, const column *columns, size_t width,
                       reader **opened, error *err)
{
    json_t *parsed;
    TRY(files_parse(query, &parsed, err));
    files_reader *self = memory_zeroed(1, sizeof *self);
    *self = (files_reader){.base.connection = link,
                           .place = &((files_connection *)link)->store->volume,
                           .query = parsed,
                           .columns = memory_zeroed(width, sizeof *self->columns),
                           .width = width};
    for (size_t i = 0; i < width; i++) {
        const char *name = json_string_value(json_array_get(json_object_get(parsed, "columns"), i));
        self->columns[i] = (selected){.name = name ? name : "", .reading = reading_of(&columns[i])};
    }
    *opened = &self->base;
    return OK;
}

static void map_columns(files_reader *self)
{
    for (size_t i = 0; i < self->width; i++) {
        selected *wanted = &self->columns[i];
        const json_t *constant = json_object_get(json_object_get(self->piece, "constants"), wanted->name);
        wanted->place = scanner_find(&self->file, wanted->name, strlen(wanted->name));
        wanted->absent = (token){
            .form = json_is_string(constant) ? TOKEN_STRING : TOKEN_NULL,
            .cell = value_of_bytes(VALUE_TEXT, json_string_value(constant), json_string_length(constant))};
    }
    self->mapped_width = self->file.width;
}

static status open_piece(files_reader *self, error *err)
{
    TRY(survey_open(self->place, json_object_get(self->query, "settings"), self->piece, &self->file, err));
    if (member_integer(self->piece, "start") > 0) {
        TRY(input_seek(&self->file.in, (uint64_t)member_integer(self->piece, "start"), err));
        self->file.next_line = (uint64_t)member_integer(self->piece, "line");
    }
    self->rows = 0;
    self->rows_limit = member_is_true(self->piece, "followed") ? member_integer(self->piece, "rows") : -1;
    int64_t spare = member_integer(self->piece, "spare");
    self->first_wanted = member_integer(self->piece, "skip");
    self->beyond_wanted = spare > 0 ? member_integer(self->piece, "rows") - spare : INT64_MAX;
    map_columns(self);
    return OK;
}

static status check_piece(const files_reader *self, error *err)
{
    const input *in = &self->file.in;
    int64_t rows = member_integer(self->piece, "rows");
    if (in->checksum &&
        (in->stored_bytes != (uint64_t)member_integer(self->piece, "bytes") ||
         XXH3_64bits_digest(in->checksum) != strtoull(member_text(self->piece, "xxh3"), NULL, 16))) {
        error_set(err, ERROR_OTHER, "its %" PRIu64 " bytes do not match the manifest's checksum",
                  in->stored_bytes);
        return error_hint(err, "the file was damaged or edited; restore it, or export the table again");
    }
    if (json_object_get(self->piece, "rows") && self->rows != rows) {
        error_set(err, ERROR_OTHER, "it has %" PRId64 " rows where %" PRId64 " were counted", self->rows,
                  rows);
        return error_hint(err, "the file changed while it was read; run the command again");
    }
    return OK;
}

static void add_row(files_reader *self, batch *rows)
{
    if (self->mapped_width != self->file.width)
        map_columns(self);
    value *cells = batch_add_row(rows);
    for (size_t i = 0; i < self->width; i++) {
        const selected *wanted = &self->columns[i];
        const token *found = wanted->place < 0 ? &wanted->absent : &self->file.tokens[wanted->place];
        value cell = reading_apply(&wanted->reading, found, &self->file.storage);
        cells[i] = value_has_bytes(&cell) ? batch_keep(rows, cell.kind, cell.bytes, cell.size) : cell;
    }
}

static status read_piece(files_reader *self, batch *rows, error *err)
{
    if (!self->file.format)
        TRY(open_piece(self, err));
    while (!batch_is_full(rows)) {
        bool found = self->rows != self->rows_limit;
        if (found)
            TRY(scanner_next(&self->file, &found, err));
        if (!found) {
            TRY(check_piece(self, err));
            scanner_free(&self->file);
            self->next_piece++;
            return OK;
        }
        if (self->rows >= self->first_wanted && self->rows < self->beyond_wanted)
            add_row(self, rows);
        self->rows++;
    }
    return OK;
}

status files_read(reader *cursor, batch *rows, error *err)
{
    files_reader *self = (files_reader *)cursor;
    const json_t *pieces = json_object_get(self->query, "pieces");
    while (!batch_is_full(rows) && (self->piece = json_array_get(pieces, self->next_piece)))
        if (read_piece(self, rows, err) != OK)
            return error_wrap(err, "%s", member_text(self->piece, "name"));
    return OK;
}

void files_read_close(reader *cursor, bool drain)
{
    (void)drain;
    files_reader *self = (files_reader *)cursor;
    scanner_free(&self->file);
    json_decref(self->query);
    free(self->columns);
    free(self);
}
