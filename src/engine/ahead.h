/* Reads a source on a thread of its own, so that a single stream can use two cores. */
#pragma once

#include "drivers/driver.h"

#include <pthread.h>

enum { AHEAD_BATCHES = 8 };

typedef struct ahead {
    batch_source base;
    batch_source *source;
    const driver *target;
    const load_spec *spec;
    pthread_t thread;
    pthread_mutex_t guard; /* of all that follows */
    pthread_cond_t changed;
    batch ring[AHEAD_BATCHES];
    size_t filled, released; /* batches, since the start */
    size_t bytes;            /* of those between the two */
    bool lent, ended, abandoned;
    status outcome;
    error failure;
} ahead;

/* Until ahead_stop, only the new thread calls `source`. The batches are for that driver's `load` alone. */
MUST_CHECK status ahead_start(ahead *self, batch_source *source, const driver *target, const load_spec *spec,
                              error *err);

/* Waits for the batch that is being read. */
void ahead_stop(ahead *self);
