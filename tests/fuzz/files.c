/* Reads arbitrary bytes as a file, as a copy would: a survey, then each piece. The first byte chooses the
 * format and its settings. Beyond not crashing, the rows must not depend on how the bytes arrive or where the
 * file is divided, and a text file that passes its survey must give the rows that were counted. */
#include "drivers/files/private.h"
#include "drivers/files/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const settings_texts[] = {
    "{\"format\": \"avro\"}",
    "{\"format\": \"csv\"}",
    "{\"format\": \"jsonl\"}",
    "{\"format\": \"csv\", \"exact\": true, \"delimiter\": \",\"}",
    "{\"format\": \"jsonl\", \"exact\": true}",
    "{\"format\": \"csv\", \"no_header\": true, \"null\": \"NA\", \"decimal_mark\": \",\"}",
    "{\"format\": \"csv\", \"encoding\": \"utf-16\", \"date_format\": \"%d/%m/%y\", \"skip_lines\": 1}",
};

static const char *const exact_readings[] = {"", "hex", "base64", "float", "json", "any"};

typedef struct outcome {
    bool surveyed, read;
    uint64_t rows, digest;
} outcome;

static void read_rows(connection *link, const json_t *query, const column *columns, size_t width,
                      outcome *seen)
{
    error err;
    reader *cursor;
    batch rows;
    char *text = json_dumps(query, 0);
    if (files_read_open(link, text, columns, width, &cursor, &err) != OK)
        abort();
    for (batch_init(&rows, width); (seen->read = files_read(cursor, &rows, &err) == OK) && rows.rows > 0;
         batch_clear(&rows)) {
        seen->rows += rows.rows;
        for (size_t i = 0; i < rows.rows * width; i++)
            seen->digest = value_hash(&rows.cells[i], seen->digest);
    }
    batch_free(&rows);
    files_read_close(cursor, false);
    free(text);
}

static void read_surveyed(connection *link, json_t *settings, json_t *report, outcome *seen)
{
    json_t *found = json_object_get(report, "columns"), *names = json_array(), *described;
    column *columns = memory_zeroed(json_array_size(found), sizeof *columns);
    size_t i;
    json_array_foreach (found, i, described) {
        json_array_append(names, json_object_get(described, "name"));
        columns[i].kind = value_kind_named(member_text(json_object_get(described, "type"), "kind"));
        columns[i].wire = member_is_true(settings, "exact") ? exact_readings[i % COUNT_OF(exact_readings)]
                                                            : member_text(described, "reading");
    }
    json_t *query = json_pack("{sO so sO}", "settings", settings, "columns", names, "pieces",
                              json_object_get(report, "pieces"));
    read_rows(link, query, columns, json_array_size(found), seen);
    json_decref(query);
    free(columns);
}

static outcome try_reading(connection *link, const char *settings_text, size_t size, bool in_bits)
{
    outcome seen = {0};
    error err;
    json_t *settings = json_loads(settings_text, 0, NULL), *report = NULL;
    json_object_set_new(settings, "step_bytes", json_integer(in_bits ? 7 : 0));
    json_t *command =
        json_pack("{so s[{si}] si si}", "settings", settings, "files", "bytes", (int)size, "piece_rows",
                  in_bits ? 2 + (int)(size / 16) : 0, "stretch_bytes", in_bits ? 1 + (int)(size / 4) : 0);
    seen.surveyed = survey_run(&((files_connection *)link)->store->volume, command, &report, &err) == OK;
    if (seen.surveyed)
        read_surveyed(link, settings, report, &seen);
    if (seen.surveyed && !seen.read && strcmp(member_text(settings, "format"), "avro") != 0)
        abort();
    json_decref(report);
    json_decref(command);
    return seen;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    error err;
    char path[32];
    int file = memfd_create("fuzzed", MFD_CLOEXEC);
    (void)snprintf(path, sizeof path, "/dev/fd/%d", file);
    const parameter parameters[] = {{"root", path}, {"identity", path}, {"format", "any"}, {NULL, NULL}};
    connection *link;
    if (descriptor_write(file, (const char *)data + 1, size - 1, &err) != OK ||
        files_driver.connect(parameters, &link, &err) != OK)
        abort();
    const char *settings = settings_texts[data[0] % COUNT_OF(settings_texts)];
    outcome whole = try_reading(link, settings, size - 1, false),
            pieced = try_reading(link, settings, size - 1, true);
    if (whole.read != pieced.read ||
        (whole.read && (whole.rows != pieced.rows || whole.digest != pieced.digest)))
        abort();
    files_driver.close(link);
    close(file);
    return 0;
}
