/* The writers and scanners of files, against each other, against avro-c, and on damaged bytes. */
#include "drivers/files/binary.h"
#include "drivers/files/reading.h"
#include "drivers/files/writer.h"
#include "model/text.h"

#include <avro.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { WIDTH = 6 };

/* In the order of the fuzz target's settings. */
static const char *const formats[] = {"avro", "csv", "jsonl"};

static const char schema[] =
    "{\"type\": \"record\", \"name\": \"r\", \"fields\": [{\"name\": \"n\", \"type\": \"long\"},"
    "{\"name\": \"t\", \"type\": [\"null\", \"string\"]}, {\"name\": \"b\", \"type\": [\"null\", \"bytes\"]},"
    "{\"name\": \"f\", \"type\": \"float\"},"
    "{\"name\": \"d\", \"type\": {\"type\": \"bytes\", \"logicalType\": \"decimal\", \"precision\": 50, "
    "\"scale\": 3}},"
    "{\"name\": \"a\", \"type\": [\"null\", \"long\", \"double\", \"string\", \"bytes\"], \"columnType\": "
    "\"any\"}]}";

static const char fields[] =
    "[{\"name\": \"n\", \"type\": \"long\"}, {\"name\": \"t\", \"type\": \"string\", \"nullable\": true},"
    "{\"name\": \"b\", \"type\": \"bytes\", \"nullable\": true}, {\"name\": \"f\", \"type\": \"float\"},"
    "{\"name\": \"d\", \"type\": \"decimal\", \"precision\": 50, \"scale\": 3}, {\"name\": \"a\", \"type\": "
    "\"any\"}]";

static uint64_t draw(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 32 | *seed << 32;
}

static value draw_text(uint64_t *seed, value_kind kind, arena *storage)
{
    static const char *const pieces[] = {"a", ",", "\"",    "\n", "\r",   " ", "\\",
                                         "é", "😀", "\\x00", "1",  "null", "\t"};
    char *start = arena_bytes(storage, 400), *end = start;
    for (uint64_t left = draw(seed) % (draw(seed) % 8 ? 6 : 90); left > 0; left--)
        end = draw(seed) % 20 ? stpcpy(end, pieces[draw(seed) % COUNT_OF(pieces)]) : mempcpy(end, "", 1);
    return draw(seed) % 5 ? value_of_bytes(kind, start, (size_t)(end - start)) : value_null();
}

static value draw_decimal(uint64_t *seed, int whole_digits, int scale, arena *storage)
{
    char *start = arena_bytes(storage, (size_t)whole_digits + (size_t)scale + 3), *end = start;
    if (draw(seed) % 2)
        *end++ = '-';
    for (int place = 1 + (int)(draw(seed) % (uint64_t)whole_digits); place > -scale; place--) {
        if (place == 0)
            *end++ = '.';
        *end = (char)(end - start < 2 ? '1' + draw(seed) % 9 : '0' + draw(seed) % 10);
        end++;
    }
    return value_of_bytes(VALUE_DECIMAL, start, (size_t)(end - start));
}

static void draw_row(uint64_t *seed, value *cells, arena *storage)
{
    static const double reals[] = {0.0, -0.0, 1.0, 0.1, 1e22, 5e-324, INFINITY, -INFINITY};
    float narrow;
    memcpy(&narrow, &(uint32_t){(uint32_t)draw(seed)}, sizeof narrow);
    cells[0] = value_of_integer(VALUE_INTEGER, (int64_t)draw(seed) >> draw(seed) % 64);
    cells[1] = draw_text(seed, VALUE_TEXT, storage);
    cells[2] = draw_text(seed, VALUE_BINARY, storage);
    cells[3] = value_of_real(draw(seed) % 2 ? narrow : (float)(draw(seed) % 100000) / 100);
    cells[4] = draw_decimal(seed, 47, 3, storage);
    cells[5] = draw(seed) % 4 ? cells[draw(seed) % 3] : value_of_real(reals[draw(seed) % COUNT_OF(reals)]);
}

static int write_file(const char *format, const char *codec_word, size_t rows)
{
    int file = memfd_create("rows", 0);
    json_t *layout = json_pack("{ss ss ss so ss sb}", "format", format, "codec", codec_word, "schema", schema,
                               "fields", json_loads(fields, 0, NULL), "delimiter", ",", "header", true);
    writer out;
    error err;
    arena storage = {0};
    value cells[WIDTH];
    assert_int_equal(writer_open(&out, layout, file, &err), OK);
    for (uint64_t seed = 1; out.rows < rows; arena_reset(&storage)) {
        draw_row(&seed, cells, &storage);
        assert_int_equal(writer_add(&out, cells, &err), OK);
        if (out.rows % 3 == 0 && out.rows < 10)
            assert_int_equal(writer_flush(&out, &err), OK);
    }
    assert_int_equal(writer_end(&out, &err), OK);
    assert_int_equal(lseek(file, 0, SEEK_CUR), out.bytes);
    writer_free(&out);
    arena_free(&storage);
    json_decref(layout);
    lseek(file, 0, SEEK_SET);
    return file;
}

static void assert_same_text(const value *expected, const value *actual)
{
    char scratch[2][TEXT_SCALAR_MAX];
    assert_int_equal(expected->kind == VALUE_NULL, actual->kind == VALUE_NULL);
    if (expected->kind == VALUE_NULL)
        return;
    value left = text_of(expected, scratch[0]), right = text_of(actual, scratch[1]);
    assert_int_equal(left.size, right.size);
    assert_memory_equal(left.bytes, right.bytes, left.size);
}

static void check_round_trip(const char *format, const char *codec_word)
{
    enum { ROWS = 6000 };
    const char *wires[WIDTH] = {"", "", *format == 'c' ? "hex" : "base64", "float", "", "any"};
    json_t *settings = json_pack("{ss sb ss}", "format", format, "exact", true, "delimiter", ",");
    json_t *described = json_pack("{ss}", "codec", *format == 'a' ? "null" : codec_word);
    scanner in;
    error err;
    bool found;
    channel file = {.descriptor = write_file(format, codec_word, ROWS)};
    assert_int_equal(scanner_open(&in, file, settings, described, &err), OK);
    for (uint64_t seed = 1, row = 0; row <= ROWS; row++) {
        value cells[WIDTH];
        assert_int_equal(scanner_next(&in, &found, &err), OK);
        assert_int_equal(found, row < ROWS);
        draw_row(&seed, cells, &in.storage);
        for (size_t i = 0; found && i < WIDTH; i++) {
            reading way = reading_of(&(column){.wire = wires[i], .kind = i < 5 ? cells[i].kind : VALUE_ANY});
            value cell = reading_apply(&way, &in.tokens[i], &in.storage);
            assert_same_text(&cells[i], &cell);
            assert_int_equal(cell.kind, cells[i].kind);
        }
    }
    scanner_free(&in);
    json_decref(settings);
    json_decref(described);
}

static void every_format_and_codec_gives_back_its_rows(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        check_round_trip(formats[i], "null");
        check_round_trip(formats[i], "zstandard");
        check_round_trip(formats[i], i == 0 ? "deflate" : "gzip");
    }
    check_round_trip("avro", "snappy");
}

static void check_with_avro_c(const char *codec_word)
{
    enum { ROWS = 5000 };
    avro_file_reader_t in;
    avro_value_t record;
    arena storage = {0};
    assert_int_equal(avro_file_reader_fp(fdopen(write_file("avro", codec_word, ROWS), "r"), "rows", 1, &in),
                     0);
    avro_schema_t declared = avro_file_reader_get_writer_schema(in);
    avro_value_iface_t *class = avro_generic_class_from_schema(declared);
    avro_generic_value_new(class, &record);
    size_t rows = 0;
    for (uint64_t seed = 1; avro_file_reader_read_value(in, &record) == 0; rows++) {
        value cells[WIDTH];
        int64_t number = 0;
        const void *bytes = NULL;
        size_t size = 0;
        draw_row(&seed, cells, &storage);
        avro_value_t member = record, branch = record;
        assert_int_equal(avro_value_get_by_index(&record, 0, &member, NULL), 0);
        assert_int_equal(avro_value_get_long(&member, &number), 0);
        assert_int_equal(number, cells[0].integer);
        assert_int_equal(avro_value_get_by_index(&record, 2, &member, NULL), 0);
        assert_int_equal(avro_value_get_current_branch(&member, &branch), 0);
        bool is_null = avro_value_get_bytes(&branch, &bytes, &size) != 0;
        value read = is_null ? value_null() : value_of_bytes(VALUE_BINARY, bytes, size);
        assert_same_text(&cells[2], &read);
    }
    assert_int_equal(rows, ROWS);
    avro_value_decref(&record);
    avro_value_iface_decref(class);
    avro_schema_decref(declared);
    avro_file_reader_close(in);
    arena_free(&storage);
}

static void avro_c_reads_our_avro(void **state)
{
    (void)state;
    check_with_avro_c("null");
    check_with_avro_c("deflate");
    check_with_avro_c("snappy");
}

static void check_unscaled(const char *text, int scale, const char *bytes, size_t size)
{
    char written[DECIMAL_BYTES_MAX];
    value cell = value_of_bytes(VALUE_DECIMAL, text, strlen(text));
    unscaled_write(written, size, &cell, scale);
    assert_memory_equal(written, bytes, size);
}

static void check_scaled(const char *bytes, size_t size, int scale, const char *text)
{
    arena storage = {0};
    value read = unscaled_read(bytes, size, scale, &storage);
    assert_string_equal(arena_text(&storage, read.bytes, read.size), text);
    arena_free(&storage);
}

static void decimals_are_twos_complement(void **state)
{
    (void)state;
    check_unscaled("1.25", 2, "\x00\x7D", 2);
    check_unscaled("-1.28", 2, "\x80", 1);
    check_unscaled("-1", 3, "\xFF\xFC\x18", 3);
    check_unscaled("0012.3400", 2, "\x04\xD2", 2);
    check_unscaled("18446744073709551615", 0, "\x00\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", 9);
    check_scaled("", 0, 0, "0");
    check_scaled("\x00", 1, 2, "0.00");
    check_scaled("\xFB", 1, 3, "-0.005");
    check_scaled("\x80\0\0\0\0\0\0\0", 8, 0, "-9223372036854775808");
    check_scaled("\0\0\0\0\0\0\0\0\0", 9, 0, "0");
    check_scaled("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x80", 9, 20, "-0.00000000000000000128");
    assert_int_equal(unscaled_size(2), 1);
    assert_int_equal(unscaled_size(3), 2);
    assert_int_equal(unscaled_size(18), 8);
    assert_int_equal(unscaled_size(38), 16);
    assert_int_equal(unscaled_size(DECIMAL_DIGITS_MAX), DECIMAL_BYTES_MAX);

    arena storage = {0};
    uint64_t seed = 7;
    for (int precision = 1; precision <= DECIMAL_DIGITS_MAX; precision++) {
        char bytes[DECIMAL_BYTES_MAX];
        int scale = (int)(draw(&seed) % (uint64_t)precision);
        value cell = draw_decimal(&seed, precision - scale, scale, &storage);
        unscaled_write(bytes, unscaled_size(precision), &cell, scale);
        value read = unscaled_read(bytes, unscaled_size(precision), scale, &storage);
        assert_same_text(&cell, &read);
    }
    arena_free(&storage);
}

/* The fuzz target aborts if a reading crashes or contradicts another. */
static void damaged_files_are_read_or_refused(void **state)
{
    (void)state;
    static const char telling[] = "\"\n\r,;[]{}\\ -0.e:\xFF\x80\x01";
    static const char *const avro_codecs[] = {"null", "null", "deflate", "snappy", "zstandard"};
    uint64_t seed = 3;
    for (size_t round = 0; round < 15; round++) {
        uint8_t whole[4096] = {(uint8_t)(round % 3)}, damaged[sizeof whole];
        int file = write_file(formats[round % 3], round % 3 ? "null" : avro_codecs[round / 3], 8);
        size_t size = 1 + (size_t)read(file, whole + 1, sizeof whole - 1);
        close(file);
        for (int attempt = 0; attempt < 200; attempt++) {
            memcpy(damaged, whole, size);
            for (uint64_t left = draw(&seed) % 3; left > 0; left--)
                damaged[1 + draw(&seed) % (size - 1)] = (uint8_t)telling[draw(&seed) % sizeof telling];
            assert_int_equal(LLVMFuzzerTestOneInput(damaged, attempt % 4 ? size : 1 + draw(&seed) % size), 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_and_codec_gives_back_its_rows),
        cmocka_unit_test(avro_c_reads_our_avro),
        cmocka_unit_test(decimals_are_twos_complement),
        cmocka_unit_test(damaged_files_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
