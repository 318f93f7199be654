/* Numbers, dates, text and JSON, against the C library where it has an answer. */
#include "base/order.h"
#include "base/utf8.h"
#include "model/calendar.h"
#include "model/json.h"
#include "model/number.h"
#include "support.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <time.h>

static void integers_are_written_as_printf_does(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t number = round == 0 ? INT64_MIN : round == 1 ? INT64_MAX : random_integer(), back;
        char ours[NUMBER_TEXT_MAX] = "", theirs[NUMBER_TEXT_MAX];
        number_write_integer(ours, number);
        snprintf(theirs, sizeof theirs, "%" PRId64, number);
        assert_string_equal(ours, theirs);
        assert_true(number_read_integer(ours, strlen(ours), &back));
        assert_int_equal(back, number);
    }
    int64_t ignored;
    assert_false(number_read_integer("9223372036854775808", 19, &ignored));
    assert_false(number_read_integer("-", 1, &ignored));
}

static void floats_read_back_bit_for_bit(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS * 5; round++) {
        value number = value_of_integer(VALUE_FLOAT, (int64_t)random_word());
        if (round % 3 == 1)
            number.real = (double)random_integer() / pow(10, (double)random_between(0, 18));
        else if (round % 3 == 2)
            number.real =
                nextafter(ldexp(1, (int)random_between(-20, 55)), (double)random_between(0, 1) * 1e99);
        char text[NUMBER_TEXT_MAX] = "";
        number_write_real(text, number.real);
        if (isnan(number.real))
            continue;
        assert_same_value(value_of_real(strtod(text, NULL)), number);
        assert_true(number_read_real(text, strlen(text), &number.real));
        assert_same_value(value_of_real(strtod(text, NULL)), number);
    }
    char text[NUMBER_TEXT_MAX] = "";
    number_write_real(text, 0.1);
    assert_string_equal(text, "0.1");
}

static void short_numerals_are_read_as_strtod_does_and_written_back(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS * 5; round++) {
        char text[NUMBER_TEXT_MAX], back[NUMBER_TEXT_MAX] = "";
        int64_t scale = random_between(1, 7), limit = (int64_t)pow(10, (double)random_between(1, 19 - scale));
        snprintf(text, sizeof text, "%" PRId64 ".%0*" PRId64 "%" PRId64, random_between(1 - limit, limit - 1),
                 (int)scale - 1, random_between(0, (int64_t)pow(10, (double)scale - 1) - 1),
                 random_between(1, 9));
        double number;
        assert_true(number_read_real(text, strlen(text), &number));
        assert_same_value(value_of_real(number), value_of_real(strtod(text, NULL)));
        number_write_real(back, number);
        if (fabs(number) >= 1e-4 && strlen(text) <= 16)
            assert_string_equal(back, text);
    }
}

static void dates_agree_with_gmtime(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t days = random_between(-3000000, 100000000);
        struct tm fields;
        gmtime_r(&(time_t){(days - UNIX_EPOCH_DAYS) * 86400}, &fields);
        civil_date date = calendar_date(days);
        assert_int_equal(date.year, fields.tm_year + 1900);
        assert_int_equal(date.month, fields.tm_mon + 1);
        assert_int_equal(date.day, fields.tm_mday);
        assert_int_equal(calendar_days(date), days);
    }
}

static void moments_read_back_from_their_text(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        value moment = value_of_integer(VALUE_DATETIME, random_integer() / 2), back;
        moment.nanos = round % 4 ? 0 : (uint32_t)random_between(0, 999);
        char text[CALENDAR_TEXT_MAX];
        assert_true(calendar_read(text, (size_t)(calendar_write(text, &moment) - text), &back));
        assert_same_value(back, moment);
    }
    const char *const impossible[] = {"2023-02-29", "2020-00-15", "0000-01-01", "2020-01-01 24:00", "12:60"};
    for (size_t i = 0; i < COUNT_OF(impossible); i++)
        assert_false(calendar_read(impossible[i], strlen(impossible[i]), &(value){0}));
}

static void text_is_valid_exactly_when_jansson_takes_it(void **state)
{
    (void)state;
    static const char bytes[] =
        "ab\"\\\n\x01\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5";
    for (int round = 0; round < ROUNDS * 5; round++) {
        char text[16] = "0123456789abcde";
        for (int64_t at = random_between(0, 11), left = random_between(1, 4); left > 0; left--)
            text[at++] = bytes[random_word() % (sizeof bytes - 1)];
        json_t *string = json_string(text);
        assert_int_equal(utf8_valid_prefix(text, 15) == 15, string != NULL);
        buffer out = {0};
        json_write_string(&out, text, 15);
        json_t *back = json_loadb(out.bytes, out.size, JSON_DECODE_ANY, NULL);
        assert_true(!string || json_equal(string, back));
        json_decref(back);
        json_decref(string);
        buffer_free(&out);
    }
}

static uint64_t meaning(const char *text)
{
    uint64_t hash;
    assert_true(json_hash(text, strlen(text), &hash));
    return hash;
}

static void documents_hash_by_their_meaning(void **state)
{
    (void)state;
    assert_int_equal(meaning("{\"a\": [1.50, \"\\u00e9\\ud83d\\ude00\"], \"b\": null}"),
                     meaning("{\"b\":null,\"a\":[15e-1,\"é😀\"]}"));
    assert_int_not_equal(meaning("[1, 2]"), meaning("[2, 1]"));
    assert_int_not_equal(meaning("{\"a\": 1, \"b\": 2}"), meaning("{\"a\": 2, \"b\": 1}"));
    assert_int_not_equal(meaning("12345678901234567890123"), meaning("12345678901234567890124"));
    assert_false(json_hash("[1,]", 4, &(uint64_t){0}));
}

static void rows_hash_by_value_and_place(void **state)
{
    (void)state;
    value row[] = {text_value("a"), text_value(""), value_null(), decimal_value("1.50")};
    value same[] = {text_value("a"), row[1], row[2], row[3]}, swapped[] = {row[0], row[2], row[1], row[3]};
    assert_int_equal(value_hash_row(row, 4), value_hash_row(same, 4));
    assert_int_not_equal(value_hash_row(row, 4), value_hash_row(swapped, 4));
    for (size_t size = 1; size < 40; size++) {
        for (size_t at = 0; at < size; at++) {
            char first[40] = "", second[40] = "";
            second[at] = 1;
            assert_int_not_equal(value_hash_row((value[]){value_of_bytes(VALUE_TEXT, first, size)}, 1),
                                 value_hash_row((value[]){value_of_bytes(VALUE_TEXT, second, size)}, 1));
        }
    }
}

static void ranks_are_sorted_and_equals_keep_their_order(void **state)
{
    (void)state;
    for (size_t count = 0; count < 400; count++) {
        ranked items[400];
        int64_t ranks[400], mask = count % 3 ? random_integer() : -1;
        for (size_t i = 0; i < count; i++)
            items[i] = (ranked){ranks[i] = random_integer() & mask, i};
        order_by_rank(items, count);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(items[i].rank, ranks[items[i].item]);
            assert_true(i == 0 || items[i - 1].rank < items[i].rank ||
                        (items[i - 1].rank == items[i].rank && items[i - 1].item < items[i].item));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_written_as_printf_does),
        cmocka_unit_test(floats_read_back_bit_for_bit),
        cmocka_unit_test(short_numerals_are_read_as_strtod_does_and_written_back),
        cmocka_unit_test(dates_agree_with_gmtime),
        cmocka_unit_test(moments_read_back_from_their_text),
        cmocka_unit_test(text_is_valid_exactly_when_jansson_takes_it),
        cmocka_unit_test(documents_hash_by_their_meaning),
        cmocka_unit_test(rows_hash_by_value_and_place),
        cmocka_unit_test(ranks_are_sorted_and_equals_keep_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
