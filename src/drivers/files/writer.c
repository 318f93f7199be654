#include "drivers/files/writer.h"

#include "drivers/files/binary.h"
#include "drivers/files/volume.h"
#include "model/text.h"

#include <stdlib.h>

static const char *const type_names[] = {
    [FIELD_STRING] = "string",   [FIELD_BOOLEAN] = "boolean", [FIELD_INT] = "int",
    [FIELD_LONG] = "long",       [FIELD_FLOAT] = "float",     [FIELD_DOUBLE] = "double",
    [FIELD_DECIMAL] = "decimal", [FIELD_BYTES] = "bytes",     [FIELD_UUID] = "uuid",
    [FIELD_JSON] = "json",       [FIELD_DATE] = "date",       [FIELD_TIME] = "time",
    [FIELD_MILLIS] = "millis",   [FIELD_MICROS] = "micros",   [FIELD_CLOCK] = "clock",
    [FIELD_ANY] = "any",
};

static status read_field(const json_t *described, field *stored, error *err)
{
    *stored = (field){.name = member_text(described, "name"),
                      .nullable = member_is_true(described, "nullable"),
                      .local = member_is_true(described, "local"),
                      .precision = (int)member_integer(described, "precision"),
                      .scale = (int)member_integer(described, "scale")};
    stored->size = unscaled_size(stored->precision);
    for (; stored->type < COUNT_OF(type_names); stored->type++)
        if (strcmp(type_names[stored->type], member_text(described, "type")) == 0 &&
            stored->precision <= DECIMAL_DIGITS_MAX && stored->scale >= 0)
            return OK;
    return error_set(err, ERROR_REFUSED, "files cannot store the type of column %s", stored->name);
}

static const writer_format *find_format(const char *name)
{
    return strcmp(name, "avro") == 0      ? &avro_writer
           : strcmp(name, "parquet") == 0 ? &parquet_writer
           : strcmp(name, "csv") == 0     ? &csv_writer
                                          : &jsonl_writer;
}

status writer_open(writer *self, json_t *layout, int descriptor, error *err)
{
    const json_t *fields = json_object_get(layout, "fields");
    *self = (writer){.format = find_format(member_text(layout, "format")),
                     .layout = json_incref(layout),
                     .width = json_array_size(fields),
                     .descriptor = descriptor,
                     .checksum = XXH3_createState()};
    XXH3_64bits_reset(self->checksum);
    self->state = memory_zeroed(1, self->format->state_size);
    self->fields = memory_zeroed(self->width, sizeof *self->fields);
    for (size_t i = 0; i < self->width; i++)
        TRY(read_field(json_array_get(fields, i), &self->fields[i], err));
    const char *method = member_text(layout, "codec");
    if (!codec_find(method, strlen(method), &self->compressor.method) || self->compressor.method > CODEC_ZSTD)
        return error_set(err, ERROR_REFUSED, "files cannot be written with the codec %s", method);
    return self->format->begin(self, err);
}

status writer_emit(writer *self, const void *bytes, size_t size, error *err)
{
    XXH3_64bits_update(self->checksum, bytes, size);
    self->bytes += size;
    return descriptor_write(self->descriptor, bytes, size, err);
}

status writer_flush(writer *self, error *err)
{
    if (self->block_rows == 0)
        return OK;
    TRY(self->format->flush(self, err));
    self->block.size = self->block_rows = self->held_bytes = 0;
    return OK;
}

status writer_add(writer *self, const value *cells, error *err)
{
    size_t before = self->block.size + self->held_bytes;
    TRY(self->format->add(self, cells, err));
    size_t after = self->block.size + self->held_bytes;
    self->largest_row = after - before > self->largest_row ? after - before : self->largest_row;
    self->rows++;
    self->block_rows++;
    return after < self->format->block_bytes ? OK : writer_flush(self, err);
}

status writer_end(writer *self, error *err)
{
    TRY(writer_flush(self, err));
    return self->format->end ? self->format->end(self, err) : OK;
}

void writer_free(writer *self)
{
    if (self->format && self->format->free)
        self->format->free(self);
    XXH3_freeState(self->checksum);
    compressor_free(&self->compressor);
    buffer_free(&self->block);
    free(self->fields);
    free(self->state);
    json_decref(self->layout);
    *self = (writer){0};
}

value field_text(const field *stored, const value *cell, char *scratch)
{
    if (stored->type == FIELD_CLOCK)
        return value_of_bytes(VALUE_TEXT, scratch, (size_t)(text_write_scalar(scratch, cell) - scratch));
    return text_of(cell, scratch);
}
