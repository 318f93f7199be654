#include "drivers/files/survey.h"

#include "drivers/files/evidence.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A run that resumes must find the same pieces, so nothing here goes by the number of cores. */
enum { PIECE_BYTES = 4 << 20, STRETCH_BYTES = 8 << 20, STRETCHES_MAX = 8 };

typedef struct survey {
    const json_t *settings;
    uint64_t piece_rows, stretch_bytes, empty_rows;
    json_t *columns, *places, *pieces;
    evidence *findings; /* for each column of a text format */
    char delimiter;
    const atomic_bool *cancelled; /* NULL unless it is a stretch's */

    size_t file, *mapping, mapped; /* each field's column, in the file being read */
} survey;

status survey_open(const volume *place, const json_t *settings, const json_t *file, scanner *opened,
                   error *err)
{
    channel stream = CHANNEL_CLOSED;
    *opened = (scanner){0};
    TRY(place->methods->open(place, member_text(file, "path"), &stream, err));
    return scanner_open(opened, stream, settings, file, err);
}

/* Avro's schemas may change between files in the ways that lose nothing. */
static status merge_types(json_t *column, const json_t *field, error *err)
{
    json_t *known = json_object_get(column, "type"), *type = json_object_get(field, "type");
    const char *kind = member_text(known, "kind");
    if (member_is_true(field, "nullable"))
        json_object_set_new(column, "nullable", json_true());
    if (strcmp(member_text(column, "declared"), member_text(field, "declared")) != 0)
        json_object_del(column, "declared");
    if (json_equal(known, type))
        return OK;
    if (strcmp(kind, member_text(type, "kind")) != 0)
        return error_set(err, ERROR_OTHER, "column %s is %s here, but %s in an earlier file",
                         member_text(column, "name"), member_text(type, "kind"), kind);
    json_t *wider = strcmp(kind, "enum") == 0      ? json_pack("{ss}", "kind", "text")
                    : strcmp(kind, "decimal") == 0 ? json_pack("{ss}", "kind", kind)
                    : member_integer(type, "bits") + member_integer(type, "precision") >
                            member_integer(known, "bits") + member_integer(known, "precision")
                        ? json_incref(type)
                        : json_incref(known);
    json_object_set_new(column, "type", wider);
    return OK;
}

static status add_column(survey *self, const scanner *file, const json_t *field, error *err)
{
    size_t count = json_array_size(self->columns);
    if (count == SCANNER_FIELDS_MAX)
        return error_set(err, ERROR_OTHER, "there are more than 10,000 columns");
    json_t *column = json_deep_copy(field);
    if (file->format->is_text || self->file > 0)
        json_object_set_new(column, "nullable", json_true());
    json_array_append_new(self->columns, column);
    json_object_set_new(self->places, member_text(field, "name"), json_integer((json_int_t)count));
    self->findings = memory_resize(self->findings, (count + 1) * sizeof *self->findings);
    evidence_init(&self->findings[count], file);
    return OK;
}

static status map_new_fields(survey *self, const scanner *file, error *err)
{
    self->mapping = memory_resize(self->mapping, file->width * sizeof *self->mapping);
    for (; self->mapped < file->width; self->mapped++) {
        const json_t *field = json_array_get(file->fields, self->mapped);
        const json_t *place = json_object_get(self->places, member_text(field, "name"));
        self->mapping[self->mapped] =
            place ? (size_t)json_integer_value(place) : json_array_size(self->columns);
        if (!place)
            TRY(add_column(self, file, field, err));
        else if (!file->format->is_text)
            TRY(merge_types(json_array_get(self->columns, self->mapping[self->mapped]), field, err));
    }
    return OK;
}

/* An empty file has no header to differ. */
static status match_header(survey *self, const scanner *file, error *err)
{
    size_t known = json_array_size(self->columns), i;
    json_t *column;
    self->mapped = 0;
    TRY(map_new_fields(self, file, err));
    json_array_foreach (self->columns, i, column) {
        const char *name = member_text(column, "name");
        if (known == 0 || file->width == 0 || (i < known && scanner_find(file, name, strlen(name)) >= 0))
            continue;
        json_object_set_new(column, "nullable", json_true());
        if (file->format == &csv_scanner) {
            error_set(err, ERROR_OTHER, "only some of the table's files have the column %s", name);
            return error_hint(err, "load the files one by one, or give --no-header if they have no header");
        }
    }
    return OK;
}

static status weigh_record(survey *self, scanner *file, uint64_t *records, error *err)
{
    bool found;
    TRY(scanner_next(file, &found, err));
    *records = found;
    if (self->mapped < file->width)
        TRY(map_new_fields(self, file, err));
    for (size_t i = 0; found && i < file->width; i++)
        evidence_add(&self->findings[self->mapping[i]], file, &file->tokens[i]);
    return OK;
}

/* The piece that starts a file names no offset, since the file may not be seekable. */
static json_t *add_piece(survey *self, uint64_t start, uint64_t line)
{
    json_t *piece = json_pack("{sI sb}", "file", (json_int_t)self->file + 1, "followed", true);
    if (start > 0) {
        json_object_set_new(piece, "start", json_integer((json_int_t)start));
        json_object_set_new(piece, "line", json_integer((json_int_t)line));
    }
    json_array_append_new(self->pieces, piece);
    return piece;
}

/* Reads the records that start from here, which is `start`, up to `stop`. */
static status read_stretch(survey *self, scanner *file, uint64_t start, uint64_t stop, error *err)
{
    json_t *piece = add_piece(self, start, file->next_line);
    bool seekable = input_is_seekable(&file->in);
    if (file->format->skip && !seekable)
        return OK;
    for (uint64_t rows = 0;;) {
        uint64_t offset = input_offset(&file->in), line = file->next_line, records = 0;
        if (self->cancelled && *self->cancelled)
            return error_set(err, ERROR_STOPPED, "stopped");
        if (offset < stop)
            TRY(file->format->skip ? scanner_skip(file, &records, err)
                                   : weigh_record(self, file, &records, err));
        bool cut = seekable && file->divisible && (rows >= self->piece_rows || offset - start >= PIECE_BYTES);
        if (records == 0 || cut)
            json_object_set_new(piece, "rows", json_integer((json_int_t)rows));
        if (records == 0)
            return OK;
        if (cut) {
            piece = add_piece(self, start = offset, line);
            rows = 0;
        }
        rows += records;
    }
}

static survey survey_like(const survey *model)
{
    return (survey){.settings = model->settings,
                    .piece_rows = model->piece_rows,
                    .stretch_bytes = model->stretch_bytes,
                    .file = model->file,
                    .columns = json_array(),
                    .places = json_object(),
                    .pieces = json_array()};
}

static void survey_free(survey *self)
{
    for (size_t i = 0; i < json_array_size(self->columns); i++)
        evidence_free(&self->findings[i]);
    json_decref(self->columns);
    json_decref(self->places);
    json_decref(self->pieces);
    free(self->findings);
    free(self->mapping);
}

/* A later part of a large text file, which a thread surveys ahead from a guess at where a record starts. It
 * counts only if the survey of all before it ends just there. Otherwise, and after a failure, it is read
 * again in its turn, so an error comes with its true line. */
typedef struct stretch {
    survey found;
    scanner file;
    uint64_t start, stop;
    pthread_t thread;
    bool running, sound;
} stretch;

static void *survey_ahead(void *argument)
{
    stretch *self = argument;
    error ignored;
    self->sound = self->sound && match_header(&self->found, &self->file, &ignored) == OK &&
                  read_stretch(&self->found, &self->file, self->start, self->stop, &ignored) == OK;
    return NULL;
}

static void open_stretch(stretch *self, const volume *place, const json_t *described, uint64_t guess)
{
    error ignored;
    self->sound = survey_open(place, self->found.settings, described, &self->file, &ignored) == OK;
    self->file.in.record_bytes_max = PIECE_BYTES; /* a wrong guess may open a quote that never closes */
    self->sound = self->sound && scanner_guess_boundary(&self->file, guess, &ignored) == OK;
    self->start = self->sound ? input_offset(&self->file.in) : guess;
}

static void await_stretch(stretch *self)
{
    if (self->running)
        pthread_join(self->thread, NULL);
    self->running = false;
}

static status absorb(survey *self, scanner *file, const stretch *ahead, error *err)
{
    json_t *item;
    size_t i;
    json_array_foreach (ahead->found.columns, i, item) {
        const char *name = member_text(item, "name");
        if (!json_object_get(self->places, name))
            TRY(add_column(self, file, item, err));
        evidence_merge(&self->findings[member_integer(self->places, name)], &ahead->found.findings[i],
                       file->next_line);
    }
    json_array_foreach (ahead->found.pieces, i, item)
        json_object_set_new(item, "line",
                            json_integer(member_integer(item, "line") + (json_int_t)file->next_line));
    json_array_extend(self->pieces, ahead->found.pieces);
    file->next_line += ahead->file.next_line;
    file->empty_rows += ahead->file.empty_rows;
    return input_seek(&file->in, input_offset(&ahead->file.in), err);
}

static status take_stretch(survey *self, scanner *file, stretch *ahead, error *err)
{
    uint64_t offset = input_offset(&file->in);
    if (offset != ahead->start)
        return read_stretch(self, file, offset, ahead->stop, err);
    await_stretch(ahead);
    return ahead->sound ? absorb(self, file, ahead, err) : read_stretch(self, file, offset, ahead->stop, err);
}

static size_t count_stretches(const survey *self, const scanner *file, uint64_t bytes)
{
    bool divides = file->format->is_text && file->divisible && input_is_seekable(&file->in);
    uint64_t count = divides ? bytes / self->stretch_bytes : 1;
    return count < 1 ? 1 : count > STRETCHES_MAX ? STRETCHES_MAX : (size_t)count;
}

static status read_through(survey *self, const volume *place, const json_t *described, scanner *file,
                           error *err)
{
    uint64_t bytes = (uint64_t)member_integer(described, "bytes"), stop = UINT64_MAX;
    size_t count = count_stretches(self, file, bytes) - 1;
    stretch later[STRETCHES_MAX];
    atomic_bool cancelled = false;
    for (size_t i = count; i-- > 0; stop = later[i].start) {
        later[i] = (stretch){.found = survey_like(self), .stop = stop};
        later[i].found.cancelled = &cancelled;
        open_stretch(&later[i], place, described, bytes / (count + 1) * (i + 1));
        later[i].running = pthread_create(&later[i].thread, NULL, survey_ahead, &later[i]) == 0;
        if (!later[i].running)
            later[i].sound = false;
    }
    status outcome = read_stretch(self, file, 0, stop, err);
    for (size_t i = 0; outcome == OK && i < count; i++)
        outcome = take_stretch(self, file, &later[i], err);
    cancelled = true;
    for (size_t i = 0; i < count; i++) {
        await_stretch(&later[i]);
        scanner_free(&later[i].file);
        survey_free(&later[i].found);
    }
    json_object_del(json_array_get(self->pieces, json_array_size(self->pieces) - 1), "followed");
    return outcome;
}

static status survey_file(survey *self, const volume *place, const json_t *described, error *err)
{
    scanner file;
    status outcome = survey_open(place, self->settings, described, &file, err);
    if (outcome == OK)
        outcome = match_header(self, &file, err);
    if (outcome == OK)
        outcome = read_through(self, place, described, &file, err);
    self->empty_rows += file.empty_rows;
    self->delimiter = (char)(file.width > 0 ? file.delimiter : self->delimiter);
    scanner_free(&file);
    return outcome == OK ? OK : error_wrap(err, "%s", member_text(described, "name"));
}

static uint64_t amount_or(const json_t *command, const char *name, uint64_t otherwise)
{
    return member_integer(command, name) > 0 ? (uint64_t)member_integer(command, name) : otherwise;
}

status survey_run(const volume *place, const json_t *command, json_t **report, error *err)
{
    survey self = survey_like(&(survey){.settings = json_object_get(command, "settings"),
                                        .piece_rows = amount_or(command, "piece_rows", UINT64_MAX),
                                        .stretch_bytes = amount_or(command, "stretch_bytes", STRETCH_BYTES)});
    const json_t *files = json_object_get(command, "files");
    status outcome = OK;
    for (; outcome == OK && self.file < json_array_size(files); self.file++)
        outcome = survey_file(&self, place, json_array_get(files, self.file), err);
    for (size_t i = 0; outcome == OK && i < json_array_size(self.columns); i++) {
        json_t *column = json_array_get(self.columns, i);
        if (!json_object_get(column, "type"))
            evidence_conclude(&self.findings[i], self.settings, self.delimiter, column);
    }
    if (outcome == OK)
        *report = json_pack("{sO sO sI}", "columns", self.columns, "pieces", self.pieces, "empty_rows",
                            (json_int_t)self.empty_rows);
    survey_free(&self);
    return outcome;
}
