/* Journals, netting and the decoders of the change logs, without a server. */
#include "drivers/mysql/binlog.h"
#include "drivers/mysql/row_image.h"
#include "drivers/postgresql/pgoutput.h"
#include "engine/netting.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { KEYS = 12, WIDTH = 3 };

static uint64_t roll(uint64_t *seed, uint64_t sides)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 33) % sides;
}

static value number(uint64_t integer)
{
    return value_of_integer(VALUE_INTEGER, (int64_t)integer);
}

/* By key; a row whose key is NULL is not there. */
typedef struct model {
    value rows[KEYS][WIDTH];
} model;

/* An update leaves out the last value now and then, and may change the key. */
static void change_at_random(model *table, journal *changes, uint64_t *seed)
{
    size_t from = roll(seed, KEYS), to = roll(seed, 2) ? from : roll(seed, KEYS);
    bool there = table->rows[from][0].kind != VALUE_NULL, deletes = there && roll(seed, 4) == 0;
    to = there && table->rows[to][0].kind == VALUE_NULL ? to : from;
    value before[WIDTH] = {number(from), value_absent(), value_absent()};
    value after[WIDTH] = {number(to), number(roll(seed, 99)), number(roll(seed, 99))}, logged[WIDTH];
    memcpy(logged, after, sizeof after);
    if (there && roll(seed, 2)) {
        after[2] = table->rows[from][2];
        logged[2] = value_absent();
    }
    memset(table->rows[from], 0, sizeof after);
    if (!deletes)
        memcpy(table->rows[to], after, sizeof after);
    change made = {.kind = deletes ? CHANGE_DELETE
                           : there ? CHANGE_UPDATE
                                   : CHANGE_INSERT,
                   .table = 1,
                   .width = WIDTH,
                   .before = there ? before : NULL,
                   .after = deletes ? NULL : logged};
    assert_int_equal(journal_add(changes, &made, &(error){0}), OK);
}

static void apply_group(model *table, const model *earlier, const group *rows)
{
    const row_pair *pair = (const void *)rows->pairs.bytes;
    for (size_t left = rows->pairs.size / sizeof *pair; left > 0; left--, pair++) {
        value *row = table->rows[(pair->after ? pair->after : pair->before)->integer];
        const value *kept = rows->kind == GROUP_UPDATED ? pair->after : pair->before;
        assert_int_equal(row->kind == VALUE_NULL, rows->kind == GROUP_ADDED || rows->kind == GROUP_AMENDED);
        for (size_t i = 0; i < WIDTH; i++)
            row[i] = !pair->after                       ? value_null()
                     : value_is_absent(&pair->after[i]) ? earlier->rows[kept->integer][i]
                                                        : pair->after[i];
    }
}

static void netted_changes_give_the_same_table(void **state)
{
    (void)state;
    netted_table tables[2] = {[1].rule = {.width = WIDTH, .key = {&(size_t){0}, 1}}};
    netting work = {.tables = tables, .table_count = COUNT_OF(tables)};
    model source = {0}, target = {0};
    journal changes = {0};
    for (uint64_t seed = 1, round = 0; round < 2000; round++, journal_rewind(&changes, 0)) {
        for (uint64_t left = roll(&seed, 40); left > 0; left--)
            change_at_random(&source, &changes, &seed);
        tables[1].rule.updatable = round % 2;
        netting_start(&work, &changes);
        const group *groups;
        size_t count;
        assert_int_equal(netting_next(&work, &groups, &count, &(uint32_t){0}, &(error){0}), OK);
        model earlier = target;
        for (group_kind kind = GROUP_REMOVED; kind <= GROUP_UPDATED; kind++)
            for (size_t i = 0; i < count; i++)
                if (groups[i].kind == kind)
                    apply_group(&target, &earlier, &groups[i]);
        assert_memory_equal(&source, &target, sizeof source);
    }
    netting_free(&work);
    journal_free(&changes);
}

static void a_journal_is_rewound_into_its_file(void **state)
{
    (void)state;
    enum { ROW_BYTES = 1 << 20, WRITTEN = 45, KEPT = 10 };
    static char bytes[ROW_BYTES];
    journal changes = {0};
    buffer scratch = {0};
    journal_piece piece;
    uint64_t mark = 0, seen = 0;
    for (uint64_t i = 0; i < 2 * WRITTEN - KEPT; i++) {
        mark = i == KEPT ? journal_size(&changes) : mark;
        if (i == WRITTEN)
            journal_rewind(&changes, mark);
        bytes[ROW_BYTES - 1] = (char)i;
        value row = value_of_bytes(VALUE_BINARY, bytes, ROW_BYTES);
        assert_int_equal(
            journal_add(&changes, &(change){.position = i, .width = 1, .after = &row}, &(error){0}), OK);
    }
    for (uint64_t place = 0; place < journal_size(&changes); place += piece.size) {
        assert_int_equal(journal_read(&changes, place, &scratch, &piece, &(error){0}), OK);
        for (size_t offset = 0; offset < piece.size; seen++) {
            change made;
            offset = journal_decode(piece, offset, &made);
            assert_int_equal(made.position, seen < KEPT ? seen : seen + WRITTEN - KEPT);
            assert_int_equal(made.after->bytes[ROW_BYTES - 1], made.position);
        }
    }
    assert_int_equal(seen, WRITTEN);
    buffer_free(&scratch);
    journal_free(&changes);
}

#define BYTES(text)                                                                                          \
    ((log_bytes){(const unsigned char *)(text), (const unsigned char *)(text) + sizeof(text) - 1, false})

static void decimals_and_documents_are_spelled_as_by_the_server(void **state)
{
    (void)state;
    buffer out = {0};
    maria_write_decimal(&out, &BYTES("\x7E\xF2\x04\xC7\x2D\xFB\x2D"), 14, 4);
    assert_string_equal(buffer_text(&out), "-1234567890.1234");
    out.size = 0;
    assert_true(
        maria_write_json(&out, BYTES("\x02\x02\x00\x12\x00\x05\xFF\xFF\x0B\x0A\x00\0\0\0\0\0\0\x59\x40")));
    assert_string_equal(buffer_text(&out), "[-1, 100.0]");
    assert_false(maria_write_json(&out, BYTES("\x02\x01\x00\x07\x00\x02\x00\x00"))); /* it holds itself */
    buffer_free(&out);
}

static status check_change(log_listener *self, const change *made, error *err)
{
    (void)self;
    (void)err;
    assert_true(made->before || made->after);
    return OK;
}

static status follow_all(log_listener *self, const char *const *names, const value *cells, size_t width,
                         log_table *table, error *err)
{
    (void)self;
    (void)names;
    (void)cells;
    (void)width;
    (void)err;
    if (table) {
        log_table_bind(table, 1, 1, 1);
        table->fields[0] = (log_field){.slot = 1, .kind = VALUE_INTEGER, .form = ""};
    }
    return OK;
}

static void a_message_that_is_cut_short_is_an_error(void **state)
{
    (void)state;
    log_listener listener = {check_change, follow_all};
    log_reader log = {0};
    error err;
    assert_int_equal(
        pgoutput_handle(&log, &listener, BYTES("R\0\0\0\1s\0t\0d\0\1\1n\0\0\0\0\x17\0\0\0\0"), &err), OK);
    log_bytes insert = BYTES("I\0\0\0\1N\0\1t\0\0\0\00242");
    assert_int_equal(pgoutput_handle(&log, &listener, insert, &err), OK);
    while (--insert.end > insert.at)
        assert_int_equal(pgoutput_handle(&log, &listener, insert, &err), FAILED);
    log_free_tables(&log);
}

static void an_unknown_event_is_not_passed_over(void **state)
{
    (void)state;
    log_listener listener = {check_change, follow_all};
    maria_binlog log = {.file = 1};
    error err;
    assert_int_equal(
        maria_binlog_handle(&log, &listener, BYTES("\0\0\0\0\x63\0\0\0\0\x13\0\0\0\x40\0\0\0\0\0"), &err),
        FAILED);
    assert_int_equal(log.base.position, 0);
    assert_int_equal(
        maria_binlog_handle(&log, &listener, BYTES("\0\0\0\0\x63\0\0\0\0\x13\0\0\0\x40\0\0\0\x80\0"), &err),
        OK);
    assert_int_equal(log.base.position, (UINT64_C(1) << 32) + 0x40);
    maria_binlog_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(netted_changes_give_the_same_table),
        cmocka_unit_test(a_journal_is_rewound_into_its_file),
        cmocka_unit_test(decimals_and_documents_are_spelled_as_by_the_server),
        cmocka_unit_test(a_message_that_is_cut_short_is_an_error),
        cmocka_unit_test(an_unknown_event_is_not_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
