/* A first look at a table's files that have no manifest: their columns, their rows and where they divide. */
#pragma once

#include "drivers/files/scanner.h"

/* Opens one of a command's files, {path, name, codec, xxh3}; call scanner_free whether this fails or not. */
MUST_CHECK status survey_open(const volume *place, const json_t *settings, const json_t *file,
                              scanner *opened, error *err);

/* Takes {settings, files, piece_rows}, and `stretch_bytes` for tests. Gives
 *     {columns: [{name, type, nullable, ...}], pieces: [{file, start, line, rows, followed}], empty_rows}.
 * Text is read to its end. Of Avro only the blocks' heads are read, and of remote Avro only the header, which
 * leaves its one piece without `rows`. */
MUST_CHECK status survey_run(const volume *place, const json_t *command, json_t **report, error *err);
