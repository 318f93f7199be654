/* Avro's binary encoding into values. Nothing in the bytes is trusted. */
#pragma once

#include "base/buffer.h"
#include "drivers/files/avro_schema.h"

typedef struct avro_decoder {
    const char *at, *end;
    const char *fault; /* why the last call failed */
    uint64_t budget;   /* of nested values; some take no bytes, so the bytes alone would not bound them */
    arena *storage;
    buffer json;
} avro_decoder;

bool avro_decode_long(avro_decoder *self, int64_t *number);

/* A string or bytes. */
bool avro_decode_span(avro_decoder *self, value *span);

/* The value points into the bytes or the storage. With `as_json`, or if it is nested, it is JSON text. */
bool avro_decode(avro_decoder *self, const avro_node *node, bool as_json, value *cell);
void avro_decoder_free(avro_decoder *self);
