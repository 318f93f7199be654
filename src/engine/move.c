#include "engine/move.h"

#include "engine/ahead.h"

static status run(connection *target, statements script, error *err)
{
    return script.count > 0 ? target->driver->execute(target, script.texts, script.count, NULL, err) : OK;
}

static status run_one(connection *target, const char *text, error *err)
{
    return run(target, (statements){&text, *text != '\0'}, err);
}

static status load(const flow *way, batch_source *source, connection *target, error *err)
{
    TRY(run(target, way->before_load, err));
    TRY(target->driver->load(target, &way->load, source, err));
    return run(target, way->after_load, err);
}

static status load_carefully(stream *rows, size_t first, size_t count, connection *target,
                             const savepoint *careful, error *err)
{
    batch part = rows->converted;
    part.cells = batch_row(&rows->converted, first);
    part.rows = count;
    TRY(run_one(target, careful->set, err));
    if (load(rows->flow, single_batch_init(&(single_batch){0}, &part), target, err) == OK)
        return run_one(target, careful->keep, err);
    if (err->kind != ERROR_UNFIT)
        return FAILED;
    error why = *err;
    TRY(run_one(target, careful->undo, err));
    TRY(run_one(target, careful->keep, err));
    if (count == 1) {
        rows->failed = stream_reject(rows, first, &why, err) != OK;
        return rows->failed ? FAILED : OK;
    }
    TRY(load_carefully(rows, first, count / 2, target, careful, err));
    return load_carefully(rows, first + count / 2, count - count / 2, target, careful, err);
}

static status load_reading_ahead(stream *rows, connection *target, error *err)
{
    ahead buffered;
    TRY(ahead_start(&buffered, &rows->base, target->driver, &rows->flow->load, err));
    status outcome = load(rows->flow, &buffered.base, target, err);
    ahead_stop(&buffered);
    if (rows->failed) /* whatever the target says of the rows before, the page cannot be completed */
        *err = buffered.failure;
    return rows->failed ? FAILED : outcome;
}

status move_rows(stream *rows, connection *target, const savepoint *careful, error *err)
{
    if (!careful && rows->supervisor->reads_ahead)
        return load_reading_ahead(rows, target, err);
    if (!careful)
        return load(rows->flow, &rows->base, target, err);
    for (const batch *next;;) {
        TRY(rows->base.next(&rows->base, &next, err));
        if (!next)
            return OK;
        TRY(load_carefully(rows, 0, next->rows, target, careful, err));
    }
}

status move_or_spell(stream *rows, connection *target, buffer *spelled, error *err)
{
    enum { SPELLED_BYTES = 256 * 1024 };
    const batch *large = NULL;
    for (const batch *next; spelled->size < SPELLED_BYTES;) {
        TRY(rows->base.next(&rows->base, &next, err));
        if (!next)
            return OK;
        if (next->bytes >= SPELLED_BYTES) {
            large = next;
            break;
        }
        target->driver->spell(spelled, &rows->flow->load, next);
        buffer_add_byte(spelled, '\0');
    }
    if (rows->supervisor->before_bulk)
        TRY(rows->supervisor->before_bulk(rows->supervisor, err));
    if (large)
        TRY(load(rows->flow, single_batch_init(&(single_batch){0}, large), target, err));
    return move_rows(rows, target, NULL, err);
}
