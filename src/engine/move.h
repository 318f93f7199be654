/* Loads a stream into a target, inside the caller's transaction. */
#pragma once

#include "engine/stream.h"

typedef struct savepoint {
    const char *set, *undo;
    const char *keep; /* "" where savepoints are not released */
} savepoint;

/* With a savepoint, loads batch by batch, and halves a batch that the target finds unfit until the rows at
 * fault can be rejected. Without, loads all at once, which is faster. */
MUST_CHECK status move_rows(stream *rows, connection *target, const savepoint *careful, error *err);

/* Leaves the first rows for the caller to insert: `spelled` gets statements, each ending in a NUL. Only if
 * there are many does it load the others. */
MUST_CHECK status move_or_spell(stream *rows, connection *target, buffer *spelled, error *err);
