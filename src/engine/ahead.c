#include "engine/ahead.h"

static void copy_batch(const ahead *self, batch *copy, const batch *rows)
{
    batch_clear(copy);
    for (size_t row = 0; row < rows->rows; row++)
        batch_copy_row(copy, batch_row(rows, row));
    if (self->target->prepare)
        self->target->prepare(copy, self->spec);
}

static bool is_full(const ahead *self, size_t batches)
{
    return self->filled - self->released >= batches || self->bytes > (size_t)BATCH_BYTES * AHEAD_BATCHES * 2;
}

static void *read_ahead(void *context)
{
    ahead *self = context;
    for (bool going = true; going;) {
        const batch *rows = NULL;
        batch *slot = &self->ring[self->filled % AHEAD_BATCHES];
        status outcome = self->source->next(self->source, &rows, &self->failure);
        if (outcome == OK && rows)
            copy_batch(self, slot, rows);
        pthread_mutex_lock(&self->guard);
        self->outcome = outcome;
        self->ended = outcome != OK || !rows;
        self->filled += !self->ended;
        self->bytes += self->ended ? 0 : slot->bytes;
        pthread_cond_signal(&self->changed);
        while (!self->ended && !self->abandoned && is_full(self, AHEAD_BATCHES))
            pthread_cond_wait(&self->changed, &self->guard);
        going = !self->ended && !self->abandoned;
        pthread_mutex_unlock(&self->guard);
    }
    return NULL;
}

static status next(batch_source *source, const batch **rows, error *err)
{
    ahead *self = (ahead *)source;
    pthread_mutex_lock(&self->guard);
    if (self->lent) {
        batch *done = &self->ring[self->released++ % AHEAD_BATCHES];
        self->bytes -= done->bytes;
        batch_clear(done);
        if (!is_full(self, AHEAD_BATCHES / 2)) /* waking the reader for each batch would cost more */
            pthread_cond_signal(&self->changed);
    }
    while (self->filled == self->released && !self->ended)
        pthread_cond_wait(&self->changed, &self->guard);
    self->lent = self->filled > self->released;
    *rows = self->lent ? &self->ring[self->released % AHEAD_BATCHES] : NULL;
    status outcome = self->lent ? OK : self->outcome;
    if (outcome != OK)
        *err = self->failure;
    pthread_mutex_unlock(&self->guard);
    return outcome;
}

status ahead_start(ahead *self, batch_source *source, const driver *target, const load_spec *spec, error *err)
{
    *self = (ahead){.base.next = next,
                    .source = source,
                    .target = target,
                    .spec = spec,
                    .guard = PTHREAD_MUTEX_INITIALIZER,
                    .changed = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < AHEAD_BATCHES; i++)
        batch_init(&self->ring[i], spec->width);
    if (pthread_create(&self->thread, NULL, read_ahead, self) == 0)
        return OK;
    for (size_t i = 0; i < AHEAD_BATCHES; i++)
        batch_free(&self->ring[i]);
    return error_set(err, ERROR_RESOURCE, "cannot start another thread");
}

void ahead_stop(ahead *self)
{
    pthread_mutex_lock(&self->guard);
    self->abandoned = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->guard);
    pthread_join(self->thread, NULL);
    for (size_t i = 0; i < AHEAD_BATCHES; i++)
        batch_free(&self->ring[i]);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->guard);
}
