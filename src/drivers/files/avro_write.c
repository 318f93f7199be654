/* Avro's object container files. avro-c would drop the logical types, and has no zstd. */
#include "drivers/files/binary.h"
#include "drivers/files/writer.h"
#include "model/text.h"

#include <libdeflate.h>
#include <sys/random.h>

typedef struct avro_state {
    char sync[16];
} avro_state;

static void add_string(buffer *out, const char *bytes, size_t size)
{
    buffer_commit(out,
                  mempcpy(zigzag_write(buffer_reserve(out, VARINT_MAX + size), (int64_t)size), bytes, size));
}

static void add_entry(buffer *out, const char *key, const char *text)
{
    add_string(out, key, strlen(key));
    add_string(out, text, strlen(text));
}

static status begin(writer *self, error *err)
{
    avro_state *state = self->state;
    if (getentropy(state->sync, sizeof state->sync) != 0)
        return error_system(err, "cannot make a sync marker");
    json_t *metadata = json_object_get(self->layout, "metadata"), *text;
    const char *key;
    buffer header = {0};
    buffer_add(&header, "Obj\1", 4);
    zigzag_add(&header, 2 + (int64_t)json_object_size(metadata));
    add_entry(&header, "avro.schema", member_text(self->layout, "schema"));
    add_entry(&header, "avro.codec", codec_name(self->compressor.method));
    json_object_foreach (metadata, key, text)
        add_entry(&header, key, json_string_value(text));
    zigzag_add(&header, 0);
    buffer_add(&header, state->sync, sizeof state->sync);
    status outcome = writer_emit(self, header.bytes, header.size, err);
    buffer_free(&header);
    self->owed_bytes = 2 * VARINT_MAX + 4 + sizeof state->sync;
    return outcome;
}

/* Avro takes as few bytes as hold the number. */
static void add_decimal(buffer *out, const field *stored, const value *cell)
{
    if (stored->size <= sizeof(int64_t)) {
        int64_t word = unscaled_word(cell, stored->scale);
        size_t size = sizeof word - (size_t)__builtin_clrsbll(word) / 8;
        char *at = zigzag_write(buffer_reserve(out, 1 + sizeof word), (int64_t)size);
        buffer_commit(out, big_endian_write(at, (uint64_t)word, size));
        return;
    }
    char bytes[DECIMAL_BYTES_MAX], *end = unscaled_write(bytes, stored->size, cell, stored->scale);
    const char *first = bytes;
    while (end - first > 1 && (signed char)first[0] == (signed char)first[1] >> 7)
        first++;
    add_string(out, first, (size_t)(end - first));
}

static void add_value(buffer *out, const field *stored, const value *cell)
{
    char scratch[TEXT_SCALAR_MAX];
    switch (stored->type) {
    case FIELD_BOOLEAN:
        buffer_add_byte(out, (char)cell->integer);
        break;
    case FIELD_INT:
    case FIELD_LONG:
    case FIELD_TIME:
        zigzag_add(out, cell->integer);
        break;
    case FIELD_DATE:
    case FIELD_MILLIS:
    case FIELD_MICROS:
        zigzag_add(out, field_number(stored, cell));
        break;
    case FIELD_FLOAT:
    case FIELD_DOUBLE:
        buffer_commit(out, little_endian_write(buffer_reserve(out, 8), (uint64_t)field_number(stored, cell),
                                               stored->type == FIELD_FLOAT ? 4 : 8));
        break;
    case FIELD_DECIMAL:
        add_decimal(out, stored, cell);
        break;
    default: {
        value text = cell->kind == VALUE_TEXT ? *cell : field_text(stored, cell, scratch);
        add_string(out, text.bytes, text.size);
    }
    }
}

/* The union is ["null", "long", "double", "string", "bytes"]. */
static void add_any(buffer *out, const value *cell)
{
    static const field branches[] = {
        {.type = FIELD_LONG}, {.type = FIELD_DOUBLE}, {.type = FIELD_STRING}, {.type = FIELD_BYTES}};
    int branch = cell->kind == VALUE_INTEGER  ? 0
                 : cell->kind == VALUE_FLOAT  ? 1
                 : cell->kind == VALUE_BINARY ? 3
                                              : 2;
    zigzag_add(out, branch + 1);
    add_value(out, &branches[branch], cell);
}

static status add(writer *self, const value *cells, error *err)
{
    (void)err;
    for (size_t i = 0; i < self->width; i++) {
        const field *stored = &self->fields[i];
        if (cells[i].kind == VALUE_NULL) {
            buffer_add_byte(&self->block, 0);
        } else if (stored->type == FIELD_ANY) {
            add_any(&self->block, &cells[i]);
        } else {
            if (stored->nullable)
                buffer_add_byte(&self->block, 2);
            add_value(&self->block, stored, &cells[i]);
        }
    }
    return OK;
}

static status flush(writer *self, error *err)
{
    const avro_state *state = self->state;
    buffer *packed = compressor_pack(&self->compressor, &self->block);
    if (self->compressor.method == CODEC_SNAPPY) {
        uint32_t check = htobe32(libdeflate_crc32(0, self->block.bytes, self->block.size));
        buffer_add(packed, &check, sizeof check);
    }
    char head[2 * VARINT_MAX];
    char *end = zigzag_write(zigzag_write(head, (int64_t)self->block_rows), (int64_t)packed->size);
    buffer_add(packed, state->sync, sizeof state->sync);
    TRY(writer_emit(self, head, (size_t)(end - head), err));
    return writer_emit(self, packed->bytes, packed->size, err);
}

const writer_format avro_writer = {
    .state_size = sizeof(avro_state), .block_bytes = 256 * 1024, .begin = begin, .add = add, .flush = flush};
