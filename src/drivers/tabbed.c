#include "drivers/tabbed.h"

#include "model/number.h"
#include "model/text.h"

/* Whether any of eight bytes may need an escape: one below 14, or a backslash. */
static bool may_need_escape(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t backslashes = word ^ ones * '\\';
    return (((word - ones * 14) & ~word) | ((backslashes - ones) & ~backslashes)) & ones * 0x80;
}

static char *write_escaped(char *out, const char *text, const char *end)
{
    static const char escapes[256] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    while (text < end) {
        uint64_t word;
        size_t run = (size_t)(end - text) < sizeof word ? (size_t)(end - text) : sizeof word;
        if (run == sizeof word && (memcpy(&word, text, sizeof word), !may_need_escape(word))) {
            out = mempcpy(out, &word, sizeof word);
            text += sizeof word;
            continue;
        }
        for (; run > 0; run--, text++) {
            char escape = escapes[(unsigned char)*text];
            if (escape)
                *out++ = '\\';
            *out++ = (char)(escape ? escape : *text);
        }
    }
    return out;
}

static char *write_hundredths(char *out, int64_t number)
{
    uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;
    out = number_write_unsigned(number < 0 ? mempcpy(out, "-", 1) : out, size / 100);
    return number_write_padded(mempcpy(out, ".", 1), size % 100, 2);
}

static size_t room_for(const value *cell)
{
    return (size_t)cell->size * 2 + TEXT_SCALAR_MAX + 1;
}

static inline char *write_cell(char *out, const column *field, const value *cell)
{
    if (cell->kind == VALUE_NULL)
        return mempcpy(out, "\\N", 2);
    if (*field->wire == 'm' && strcmp(field->wire, "money") == 0)
        return write_hundredths(out, cell->integer);
    if (!value_has_bytes(cell) || cell->kind == VALUE_UUID)
        return text_write_scalar(out, cell);
    if (cell->kind == VALUE_BINARY && strcmp(field->wire, "bytea") == 0)
        return text_write_hex(mempcpy(out, "\\\\x", 3), cell->bytes, cell->size);
    if (cell->kind == VALUE_BINARY && strcmp(field->wire, "hex") == 0)
        return text_write_hex(out, cell->bytes, cell->size);
    return write_escaped(out, cell->bytes, cell->bytes + cell->size);
}

void tabbed_write(buffer *out, const column *columns, const batch *rows)
{
    for (size_t row = 0; row < rows->rows; row++) {
        const value *cells = batch_row(rows, row);
        for (size_t i = 0; i < rows->width; i++) {
            char *at = write_cell(buffer_reserve(out, room_for(&cells[i])), &columns[i], &cells[i]);
            *at = '\t';
            buffer_commit(out, at + 1);
        }
        if (rows->width == 0)
            buffer_add_byte(out, '\n');
        out->bytes[out->size - 1] = '\n';
    }
}

static void write_quoted(buffer *out, const char *prefix, const char *text, const char *end)
{
    buffer_add_text(out, prefix);
    char *at = buffer_reserve(out, (size_t)(end - text) * 2 + 2);
    for (*at++ = '\''; text < end; text++) {
        if (*text == '\'' || *text == '\0')
            at = mempcpy(at, *text ? "''" : "\\0", 2);
        else
            *at++ = *text;
    }
    buffer_commit(out, mempcpy(at, "'", 1));
}

void tabbed_write_insert(buffer *out, const load_spec *spec, const literal_style *style, const batch *rows)
{
    buffer scratch = {0};
    buffer_add_text(out, spec->insert_head);
    for (size_t i = 0; i < rows->rows * rows->width; i++) {
        const value *cell = &rows->cells[i];
        buffer_add_text(out, i == 0 ? "(" : i % rows->width == 0 ? "),(" : ",");
        char *text = buffer_reserve(&scratch, room_for(cell));
        char *end = write_cell(text, &spec->columns[i % rows->width], cell);
        if (cell->kind == VALUE_NULL)
            buffer_add_text(out, "NULL");
        else if (style->bare_integers && (cell->kind == VALUE_INTEGER || cell->kind == VALUE_BOOLEAN))
            buffer_add(out, text, (size_t)(end - text));
        else
            write_quoted(out, cell->kind == VALUE_BINARY ? style->binary_prefix : style->prefix, text, end);
    }
    buffer_add_byte(out, ')');
    buffer_free(&scratch);
}
