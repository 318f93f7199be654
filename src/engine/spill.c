#include "engine/spill.h"

#include <stdlib.h>
#include <unistd.h>

static status fail(error *err)
{
    error_system(err, "cannot keep rows in a temporary file");
    return error_hint(err, "set TMPDIR to a directory with room");
}

static FILE *create(void)
{
    const char *directory = getenv("TMPDIR");
    buffer path = {0};
    buffer_print(&path, "%s/migrate-XXXXXX", directory && *directory ? directory : P_tmpdir);
    int descriptor = mkstemp((char *)buffer_text(&path));
    if (descriptor >= 0)
        (void)unlink(path.bytes);
    buffer_free(&path);
    return descriptor < 0 ? NULL : fdopen(descriptor, "w+");
}

status spill_write(FILE **file, const void *bytes, size_t size, error *err)
{
    if (!*file)
        *file = create();
    return *file && fwrite(bytes, 1, size, *file) == size ? OK : fail(err);
}

status spill_write_row(FILE **file, const value *cells, size_t width, uint64_t *place, error *err)
{
    *place = *file ? (uint64_t)ftello(*file) : 0;
    TRY(spill_write(file, cells, width * sizeof *cells, err));
    for (size_t i = 0; i < width; i++)
        if (value_has_bytes(&cells[i]))
            TRY(spill_write(file, cells[i].bytes, cells[i].size, err));
    return OK;
}

status spill_read_at(FILE *file, uint64_t place, void *bytes, size_t size, error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fileno(file), (char *)bytes + done, size - done, (off_t)(place + done));
        if (got <= 0)
            return fail(err);
        done += (size_t)got;
    }
    return OK;
}

status spill_read_row(FILE *file, uint64_t place, batch *rows, error *err)
{
    value *cells = batch_add_row(rows);
    size_t size = 0;
    TRY(spill_read_at(file, place, cells, rows->width * sizeof *cells, err));
    for (size_t i = 0; i < rows->width; i++)
        size += value_has_bytes(&cells[i]) ? cells[i].size : 0;
    char *bytes = arena_bytes(&rows->storage, size);
    rows->bytes += size;
    for (size_t i = 0, at = 0; i < rows->width; i++) {
        if (value_has_bytes(&cells[i])) {
            cells[i].bytes = bytes + at;
            at += cells[i].size;
        }
    }
    return spill_read_at(file, place + rows->width * sizeof *cells, bytes, size, err);
}

status spill_flush(FILE *file, error *err)
{
    return !file || fflush(file) == 0 ? OK : fail(err);
}

status spill_read_all(FILE *file, void **bytes, size_t *size, error *err)
{
    *size = file ? (size_t)ftello(file) : 0;
    *bytes = memory_zeroed(*size + 1, 1);
    TRY(spill_flush(file, err));
    return spill_read_at(file, 0, *bytes, *size, err);
}

void spill_close(FILE *file)
{
    if (file)
        (void)fclose(file);
}

static status open_rows(connection *link, const char *query, const column *columns, size_t width,
                        reader **opened, error *err)
{
    (void)query;
    (void)columns;
    (void)width;
    spill_source *self = (spill_source *)link;
    *opened = &self->cursor;
    return !self->places || fseeko(self->places, 0, SEEK_SET) == 0 ? OK : fail(err);
}

static status read_rows(reader *cursor, batch *rows, error *err)
{
    spill_source *self = (spill_source *)cursor->connection;
    for (uint64_t place;
         self->places && !batch_is_full(rows) && fread(&place, sizeof place, 1, self->places);)
        TRY(spill_read_row(self->rows, place, rows, err));
    return self->places && ferror(self->places) ? fail(err) : OK;
}

connection *spill_source_init(spill_source *self, FILE *rows, FILE *places)
{
    static const driver spill_driver = {.read_open = open_rows, .read = read_rows};
    *self = (spill_source){
        .base.driver = &spill_driver, .cursor.connection = &self->base, .rows = rows, .places = places};
    return &self->base;
}
