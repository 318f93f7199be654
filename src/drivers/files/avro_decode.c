#include "drivers/files/avro_decode.h"

#include "drivers/files/binary.h"
#include "drivers/files/codec.h"
#include "drivers/files/json_scan.h"
#include "model/json.h"

static bool fail(avro_decoder *self, const char *fault)
{
    self->fault = fault;
    return false;
}

bool avro_decode_long(avro_decoder *self, int64_t *number)
{
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && self->at < self->end; shift += 7) {
        unsigned char byte = (unsigned char)*self->at++;
        bits |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            *number = (int64_t)(bits >> 1 ^ -(bits & 1));
            return shift < 63 || byte < 2 || fail(self, "a number is too large");
        }
    }
    return fail(self, "a number has no end");
}

static bool take(avro_decoder *self, uint64_t size, value *span)
{
    if (size > (size_t)(self->end - self->at))
        return fail(self, "a value runs past the end");
    *span = value_of_bytes(VALUE_BINARY, self->at, size);
    self->at += size;
    return true;
}

bool avro_decode_span(avro_decoder *self, value *span)
{
    int64_t size;
    return avro_decode_long(self, &size) && take(self, (uint64_t)size, span);
}

static bool decode_index(avro_decoder *self, size_t count, size_t *index)
{
    int64_t number = 0;
    bool decoded = avro_decode_long(self, &number);
    *index = (size_t)number;
    return decoded && (*index < count || fail(self, "a union or an enum has no such choice"));
}

static bool decode_number(avro_decoder *self, const avro_node *node, value *cell)
{
    int64_t number;
    if (!avro_decode_long(self, &number))
        return false;
    if (node->form == FORM_INT && number != (int32_t)number)
        return fail(self, "an int is too large");
    *cell = value_of_integer(node->kind, node->kind == VALUE_DATE ? number + UNIX_EPOCH_DAYS : number);
    if (node->unit_nanos == 1) {
        cell->nanos = (uint32_t)((number % 1000 + 1000) % 1000);
        cell->integer = number / 1000 - (number % 1000 < 0);
    }
    bool overflows = (node->unit_nanos > 1000 && __builtin_mul_overflow(number, 1000, &cell->integer)) ||
                     (node->kind >= VALUE_DATETIME &&
                      __builtin_add_overflow(cell->integer, UNIX_EPOCH_MICROS, &cell->integer));
    return !overflows || fail(self, "a timestamp is out of range");
}

static bool decode_real(avro_decoder *self, size_t size, value *cell)
{
    uint64_t bits = 0;
    if (!take(self, size, cell))
        return false;
    memcpy(&bits, cell->bytes, size);
    bits = le64toh(bits);
    *cell = value_of_integer(VALUE_FLOAT, (int64_t)bits);
    if (size == sizeof(float)) {
        float narrow;
        memcpy(&narrow, &(uint32_t){(uint32_t)bits}, size);
        cell->real = narrow;
    }
    return true;
}

static bool decode_bytes(avro_decoder *self, const avro_node *node, value *cell)
{
    if (!(node->form == FORM_FIXED ? take(self, node->size, cell) : avro_decode_span(self, cell)))
        return false;
    cell->kind = node->form == FORM_STRING ? VALUE_TEXT : node->kind;
    if (node->kind != VALUE_DECIMAL)
        return true;
    if (cell->size > DECIMAL_BYTES_MAX)
        return fail(self, "a decimal has more than 1,000 digits");
    *cell = unscaled_read(cell->bytes, cell->size, node->scale, self->storage);
    return true;
}

static bool decode_scalar(avro_decoder *self, const avro_node *node, value *cell)
{
    size_t index;
    switch (node->form) {
    case FORM_NULL:
        *cell = value_null();
        return true;
    case FORM_BOOLEAN:
        if (!take(self, 1, cell))
            return false;
        *cell = value_of_integer(VALUE_BOOLEAN, (unsigned char)*cell->bytes);
        return cell->integer <= 1 || fail(self, "a boolean is neither 0 nor 1");
    case FORM_INT:
    case FORM_LONG:
        return decode_number(self, node, cell);
    case FORM_FLOAT:
    case FORM_DOUBLE:
        return decode_real(self, node->form == FORM_FLOAT ? 4 : 8, cell);
    case FORM_ENUM: {
        if (!decode_index(self, json_array_size(node->names), &index))
            return false;
        const json_t *symbol = json_array_get(node->names, index);
        *cell = value_of_bytes(VALUE_TEXT, json_string_value(symbol), json_string_length(symbol));
        return json_is_string(symbol) || fail(self, "an enum's symbol is no string");
    }
    default:
        return decode_bytes(self, node, cell);
    }
}

static bool render(avro_decoder *self, const avro_node *node, int depth);

static void render_key(avro_decoder *self, const char *name, size_t size)
{
    json_write_string(&self->json, name, size);
    buffer_add_byte(&self->json, ':');
}

/* Each member leaves a comma after it; this turns the last one into the closing bracket. */
static bool close_members(avro_decoder *self, char bracket)
{
    self->json.size -= self->json.bytes[self->json.size - 1] == ',';
    buffer_add_byte(&self->json, bracket);
    return true;
}

static bool render_member(avro_decoder *self, const avro_node *node, int depth)
{
    bool rendered = render(self, node, depth + 1);
    buffer_add_byte(&self->json, ',');
    return rendered;
}

static bool render_record(avro_decoder *self, const avro_node *node, int depth)
{
    buffer_add_byte(&self->json, '{');
    for (size_t i = 0; i < node->count; i++) {
        const char *name = member_text(json_array_get(node->names, i), "name");
        render_key(self, name, strlen(name));
        if (!render_member(self, node->children[i], depth))
            return false;
    }
    return close_members(self, '}');
}

/* Items come in runs. A negative count is followed by the run's size in bytes. */
static bool render_items(avro_decoder *self, const avro_node *node, int depth)
{
    buffer_add_byte(&self->json, node->form == FORM_MAP ? '{' : '[');
    for (int64_t count, size;;) {
        if (!avro_decode_long(self, &count) || (count < 0 && !avro_decode_long(self, &size)))
            return false;
        if (count == 0)
            return close_members(self, node->form == FORM_MAP ? '}' : ']');
        for (uint64_t left = count < 0 ? -(uint64_t)count : (uint64_t)count; left > 0; left--) {
            value key;
            if (node->form == FORM_MAP) {
                if (!avro_decode_span(self, &key))
                    return false;
                render_key(self, key.bytes, key.size);
            }
            if (!render_member(self, node->children[0], depth))
                return false;
        }
    }
}

static bool render(avro_decoder *self, const avro_node *node, int depth)
{
    size_t index;
    value cell;
    if (depth > JSON_DEPTH_MAX)
        return fail(self, "a value nests deeper than 1,000 levels");
    if (self->budget-- == 0 || self->json.size > RECORD_BYTES_MAX)
        return fail(self, "a nested value is too large");
    if (node->form == FORM_UNION)
        return decode_index(self, node->count, &index) && render(self, node->children[index], depth + 1);
    if (node->form >= FORM_RECORD)
        return (node->form == FORM_RECORD ? render_record : render_items)(self, node, depth);
    if (!decode_scalar(self, node, &cell))
        return false;
    if (cell.kind != VALUE_BINARY) {
        json_write_value(&self->json, &cell);
        return true;
    }
    buffer_add_byte(&self->json, '"');
    base64_write(&self->json, cell.bytes, cell.size);
    buffer_add_byte(&self->json, '"');
    return true;
}

bool avro_decode(avro_decoder *self, const avro_node *node, bool as_json, value *cell)
{
    size_t index;
    if (node->form == FORM_UNION) {
        if (!decode_index(self, node->count, &index))
            return false;
        node = node->children[index];
    }
    if (node->form == FORM_NULL || (node->form < FORM_RECORD && !as_json))
        return decode_scalar(self, node, cell);
    self->json.size = 0;
    if (!render(self, node, 0))
        return false;
    *cell = value_of_bytes(VALUE_TEXT, arena_text(self->storage, self->json.bytes, self->json.size),
                           self->json.size);
    return true;
}

void avro_decoder_free(avro_decoder *self)
{
    buffer_free(&self->json);
}
