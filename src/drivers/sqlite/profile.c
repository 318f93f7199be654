/* A SQLite column may hold anything, whatever it declares. This aggregate finds out what it does hold, with
 * the same parsers that the copy will use. Its fields are documented in dialects/sqlite/profile.lua. */
#include "base/utf8.h"
#include "drivers/sqlite/private.h"
#include "model/calendar.h"
#include "model/json.h"
#include "model/number.h"
#include "model/text.h"

#include <inttypes.h>
#include <math.h>

typedef struct profile {
    enum {
        EXPECTS_UNKNOWN,
        EXPECTS_NOTHING,
        EXPECTS_DECIMAL,
        EXPECTS_TIME,
        EXPECTS_BOOLEAN,
        EXPECTS_UUID,
        EXPECTS_JSON
    } expects;
    int64_t counts[VALUE_ANY]; /* by the kind that is stored, or that its text spells */
    int64_t min, max, length, whole_digits, scale;
    bool inexact, nonfinite;
} profile;

static void raise_to(int64_t *most, size_t seen)
{
    if ((int64_t)seen > *most)
        *most = (int64_t)seen;
}

static bool note_digits(profile *seen, const value *text)
{
    arena storage = {0};
    size_t size = text->size;
    const char *digits = decimal_normalize(text->bytes, &size, &storage);
    decimal parts;
    bool finite = digits && decimal_split(digits, size, &parts) && parts.state == DECIMAL_FINITE;
    if (finite) {
        raise_to(&seen->whole_digits, parts.whole_digits);
        raise_to(&seen->scale, parts.fraction_digits);
    }
    arena_free(&storage);
    return finite;
}

/* The kind that a text spells, if that is the kind that its column declares. */
static value_kind classify_text(profile *seen, const value *text)
{
    value moment;
    bool truth;
    char uuid[16];
    uint64_t hash;
    switch (seen->expects) {
    case EXPECTS_DECIMAL:
        return note_digits(seen, text) ? VALUE_DECIMAL : VALUE_TEXT;
    case EXPECTS_TIME:
        if (!calendar_read(text->bytes, text->size, &moment) || moment.nanos)
            return VALUE_TEXT;
        if (moment.kind != VALUE_DATE && moment.integer % MICROS_PER_SECOND)
            seen->scale = 6;
        if (moment.kind == VALUE_TIME && (moment.integer < 0 || moment.integer > MICROS_PER_DAY))
            seen->inexact = true;
        return moment.kind;
    case EXPECTS_BOOLEAN:
        return text_read_boolean(text->bytes, text->size, &truth) ? VALUE_BOOLEAN : VALUE_TEXT;
    case EXPECTS_UUID:
        return text->size == 36 && text_read_uuid(text->bytes, text->size, uuid) ? VALUE_UUID : VALUE_TEXT;
    case EXPECTS_JSON:
        seen->inexact |= !json_hash(text->bytes, text->size, &hash);
        return VALUE_TEXT;
    default:
        return VALUE_TEXT;
    }
}

static void read_expectation(profile *seen, const char *word)
{
    static const char *const words[] = {[EXPECTS_DECIMAL] = "decimal",
                                        [EXPECTS_TIME] = "time",
                                        [EXPECTS_BOOLEAN] = "boolean",
                                        [EXPECTS_UUID] = "uuid",
                                        [EXPECTS_JSON] = "json"};
    seen->expects = EXPECTS_NOTHING;
    for (unsigned i = EXPECTS_DECIMAL; word && i < COUNT_OF(words); i++)
        if (strcmp(word, words[i]) == 0)
            seen->expects = i;
}

static void add_value(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    profile *seen = sqlite3_aggregate_context(context, sizeof *seen);
    if (!seen) {
        sqlite3_result_error_nomem(context);
        return;
    }
    if (seen->expects == EXPECTS_UNKNOWN)
        read_expectation(seen, (const char *)sqlite3_value_text(arguments[1]));
    value cell = sqlite_value(arguments[0]);
    if (cell.kind == VALUE_INTEGER) {
        seen->min = cell.integer < seen->min ? cell.integer : seen->min;
        seen->max = cell.integer > seen->max ? cell.integer : seen->max;
    } else if (cell.kind == VALUE_FLOAT) {
        char scratch[TEXT_SCALAR_MAX];
        seen->nonfinite |= !isfinite(cell.real);
        if (seen->expects == EXPECTS_DECIMAL &&
            !number_scale_real(cell.real, (int)seen->whole_digits, (int)seen->scale, &(uint64_t){0})) {
            value text = text_of(&cell, scratch);
            (void)note_digits(seen, &text);
        }
    } else if (cell.kind != VALUE_NULL) {
        if (cell.size > seen->length)
            raise_to(&seen->length, cell.kind == VALUE_TEXT ? utf8_length(cell.bytes, cell.size) : cell.size);
        cell.kind = cell.kind == VALUE_TEXT ? classify_text(seen, &cell) : cell.kind;
    }
    seen->counts[cell.kind]++;
}

static void give_profile(sqlite3_context *context)
{
    const profile *seen = sqlite3_aggregate_context(context, 0), nothing = {0};
    if (!seen)
        seen = &nothing;
    buffer out = {0};
    buffer_add_text(&out, "{\"counts\":{");
    for (value_kind kind = VALUE_NULL; kind < VALUE_ANY; kind++)
        buffer_print(&out, "%s\"%s\":%" PRId64, kind ? "," : "", value_kind_name(kind), seen->counts[kind]);
    buffer_print(&out,
                 "},\"min\":%" PRId64 ",\"max\":%" PRId64 ",\"length\":%" PRId64 ",\"whole_digits\":%" PRId64
                 ",\"scale\":%" PRId64 ",\"inexact\":%s,\"nonfinite\":%s}",
                 seen->min, seen->max, seen->length, seen->whole_digits, seen->scale,
                 seen->inexact ? "true" : "false", seen->nonfinite ? "true" : "false");
    sqlite3_result_text(context, out.bytes, (int)out.size, SQLITE_TRANSIENT);
    buffer_free(&out);
}

void sqlite_define_profile(sqlite3 *database)
{
    sqlite3_create_function(database, "migrate_profile", 2, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, NULL,
                            add_value, give_profile);
}
