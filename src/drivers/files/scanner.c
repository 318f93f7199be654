#include "drivers/files/scanner.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

static status check_text(const char *text, size_t size, error *err)
{
    size_t valid = utf8_valid_prefix(text, size);
    if (valid == size)
        return OK;
    error_set(err, ERROR_OTHER, "the text is not UTF-8: it has the byte 0x%02X", (unsigned char)text[valid]);
    return error_hint(err, "name its encoding with --encoding: spreadsheets save CSV as windows-1252, and "
                           "Unicode text as utf-16");
}

/* The whole window is checked at once, which is quicker than a record at a time. */
status scanner_check_record(scanner *self, size_t size, error *err)
{
    uint64_t offset = input_offset(&self->in);
    if (offset + size > self->valid_offset)
        self->valid_offset = offset + utf8_valid_prefix(self->in.at, input_size(&self->in));
    return offset + size <= self->valid_offset ? OK : check_text(self->in.at, size, err);
}

uint64_t scanner_count_lines(const char *text, const char *end)
{
    uint64_t count = 0;
    for (; text < end; text++)
        count += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return count;
}

status scanner_peek_line(scanner *self, size_t *size, error *err)
{
    for (*size = 0;; ++*size) {
        if (*size + 2 > input_size(&self->in) && !self->in.ended)
            TRY(input_more(&self->in, err));
        if (*size == input_size(&self->in) || self->in.at[*size] == '\n' || self->in.at[*size] == '\r')
            return input_need(&self->in, *size + 2, err);
    }
}

status scanner_skip_line(scanner *self, error *err)
{
    size_t size;
    TRY(scanner_peek_line(self, &size, err));
    self->in.at += size;
    self->in.at += *self->in.at == '\r';
    self->in.at += *self->in.at == '\n';
    self->line = ++self->next_line;
    return OK;
}

/* These would otherwise be taken for text in some other encoding. */
static status refuse_binary(const char *start, error *err)
{
    static const struct {
        const char *signature, *name, *hint;
    } kinds[] = {
        {"PK\3\4", "a workbook or a zip archive", "save the sheet as CSV, or unpack the archive"},
        {"\xD0\xCF\x11\xE0", "an old workbook", "save the sheet as CSV"},
        {"\x1F\x8B\x08", "gzip data", "end its name in .gz, or pipe it through zcat"},
        {"\x28\xB5\x2F\xFD", "zstd data", "end its name in .zst, or pipe it through zstdcat"},
        {"Obj\1", "Avro", "read it as avro:LOCATION"},
        {"PAR1\x15", "Parquet", "Parquet is written, but not read"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strncmp(start, kinds[i].signature, strlen(kinds[i].signature)) == 0) {
            error_set(err, ERROR_OTHER, "this is %s, not text", kinds[i].name);
            return error_hint(err, "%s", kinds[i].hint);
        }
    }
    return OK;
}

static status begin_text(scanner *self, error *err)
{
    const char *encoding = member_text(self->settings, "encoding");
    if (*encoding) {
        filter *recoder = filter_recode(encoding);
        if (!recoder) {
            error_set(err, ERROR_REFUSED, "the encoding %s is unknown", encoding);
            return error_hint(err, "`iconv --list` shows the names that --encoding takes");
        }
        input_add_stage(&self->in, recoder);
    }
    self->line = self->next_line = 1;
    TRY(input_need(&self->in, 8, err));
    TRY(refuse_binary(self->in.at, err));
    if (strncmp(self->in.at, "\xEF\xBB\xBF", 3) == 0)
        self->in.at += 3;
    for (int64_t left = member_integer(self->settings, "skip_lines"); left > 0 && *self->in.at; left--) {
        TRY(scanner_skip_line(self, err));
        TRY(input_need(&self->in, 1, err));
    }
    size_t size;
    TRY(scanner_peek_line(self, &size, err));
    return scanner_check_record(self, size, err);
}

status scanner_open(scanner *self, channel file, const json_t *settings, const json_t *described, error *err)
{
    const char *name = member_text(settings, "format"), *packing = member_text(described, "codec");
    *self = (scanner){.format = strcmp(name, "avro") == 0  ? &avro_scanner
                                : strcmp(name, "csv") == 0 ? &csv_scanner
                                                           : &jsonl_scanner,
                      .settings = settings,
                      .exact = member_is_true(settings, "exact"),
                      .fields = json_array(),
                      .places = json_object()};
    self->state = memory_zeroed(1, self->format->state_size);
    input_init(&self->in, file);
    if (member_integer(settings, "step_bytes") > 0)
        self->in.step_bytes = (size_t)member_integer(settings, "step_bytes");
    if (*member_text(described, "xxh3"))
        input_add_checksum(&self->in);
    codec method;
    if (codec_find(packing, strlen(packing), &method) && method != CODEC_NONE && method != CODEC_SNAPPY)
        input_add_stage(&self->in, filter_decompress(method));
    if ((self->format->is_text && begin_text(self, err) != OK) || self->format->begin(self, err) != OK)
        return scanner_locate(self, err);
    return OK;
}

status scanner_next(scanner *self, bool *found, error *err)
{
    arena_reset(&self->storage);
    return self->format->next(self, found, err) == OK ? OK : scanner_locate(self, err);
}

status scanner_skip(scanner *self, uint64_t *records, error *err)
{
    return self->format->skip(self, records, err) == OK ? OK : scanner_locate(self, err);
}

status scanner_guess_boundary(scanner *self, uint64_t offset, error *err)
{
    size_t size;
    TRY(input_seek(&self->in, offset, err));
    TRY(scanner_peek_line(self, &size, err));
    self->in.at += size;
    if (self->format->takes_line_end)
        TRY(scanner_skip_line(self, err));
    self->next_line = 0;
    return OK;
}

status scanner_locate(const scanner *self, error *err)
{
    return error_wrap(err, "%s %" PRIu64, self->format->is_text ? "line" : "byte", self->line);
}

ptrdiff_t scanner_find(const scanner *self, const char *name, size_t size)
{
    const json_t *place = json_object_getn(self->places, name, size);
    return place ? (ptrdiff_t)json_integer_value(place) : -1;
}

json_t *scanner_add_field(scanner *self, const char *name, size_t size, error *err)
{
    if (check_text(name, size, err) != OK)
        return NULL;
    const char *fault = self->width == SCANNER_FIELDS_MAX     ? "there are more than 10,000 columns"
                        : size == 0                           ? "a column has no name"
                        : memchr(name, '\0', size)            ? "a column's name holds a NUL, as UTF-16 would"
                        : scanner_find(self, name, size) >= 0 ? "two columns have the same name"
                                                              : NULL;
    if (fault) {
        error_set(err, ERROR_OTHER, "%s", fault);
        return NULL;
    }
    json_t *added = json_pack("{ss%}", "name", name, size);
    json_array_append_new(self->fields, added);
    json_object_setn_new(self->places, name, size, json_integer((json_int_t)self->width));
    self->tokens = memory_resize(self->tokens, (self->width + 1) * sizeof *self->tokens);
    self->tokens[self->width++] = (token){0};
    return added;
}

void scanner_free(scanner *self)
{
    if (self->format && self->format->free)
        self->format->free(self);
    input_free(&self->in);
    arena_free(&self->storage);
    json_decref(self->fields);
    json_decref(self->places);
    free(self->tokens);
    free(self->state);
    *self = (scanner){0};
}
