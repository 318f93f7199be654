#include "drivers/files/input.h"

#include <unistd.h>

static void show_window(input *self)
{
    self->end = memset(buffer_reserve(&self->window, INPUT_PADDING_BYTES), 0, INPUT_PADDING_BYTES);
    self->at = self->window.bytes;
}

void input_init(input *self, channel file)
{
    *self = (input){.file = file, .step_bytes = INPUT_STEP_BYTES, .record_bytes_max = RECORD_BYTES_MAX};
    show_window(self);
}

void input_add_stage(input *self, filter *next)
{
    self->stages[self->stage_count].filter = next;
    buffer_text(&self->stages[self->stage_count++].waiting);
}

void input_add_checksum(input *self)
{
    self->checksum = XXH3_createState();
    XXH3_64bits_reset(self->checksum);
}

void input_free(input *self)
{
    if (!self->window.bytes)
        return;
    channel_abandon(&self->file);
    for (size_t i = 0; i < self->stage_count; i++) {
        filter_free(self->stages[i].filter);
        buffer_free(&self->stages[i].waiting);
    }
    XXH3_freeState(self->checksum);
    buffer_free(&self->window);
}

/* A pipe's end is the file's end only if rclone says so. */
static status pull_stored(input *self, buffer *out, size_t *size, error *err)
{
    if (self->file.descriptor < 0) {
        *size = 0;
        return OK;
    }
    char *bytes = buffer_reserve(out, *size);
    TRY(descriptor_read(self->file.descriptor, bytes, size, err));
    if (self->checksum)
        XXH3_64bits_update(self->checksum, bytes, *size);
    self->stored_bytes += *size;
    out->size += *size;
    return *size == 0 && self->file.child ? channel_finish(&self->file, false, err) : OK;
}

static void drop_front(buffer *bytes, size_t size)
{
    memmove(bytes->bytes, bytes->bytes + size, bytes->size - size);
    bytes->size -= size;
}

/* Appends up to `*size` bytes of what the first `stages` stages give, and none only at the end. */
static status pull(input *self, size_t stages, buffer *out, size_t *size, error *err)
{
    enum { CHARACTER_BYTES_MAX = 16 };
    if (stages == 0)
        return pull_stored(self, out, size, err);
    input_stage *stage = &self->stages[stages - 1];
    for (size_t room = *size + CHARACTER_BYTES_MAX;;) {
        size_t waiting = stage->waiting.size - stage->taken, added = self->step_bytes;
        flow bytes = {stage->waiting.bytes + stage->taken, buffer_reserve(out, room), waiting, room};
        TRY(filter_step(stage->filter, &bytes, err));
        stage->taken += waiting - bytes.in_size;
        out->size += *size = room - bytes.out_size;
        if (*size > 0)
            return OK;
        if (bytes.in_size < waiting)
            continue;
        drop_front(&stage->waiting, stage->taken);
        stage->taken = 0;
        TRY(pull(self, stages - 1, &stage->waiting, &added, err));
        if (added == 0)
            return waiting == 0 && filter_is_whole(stage->filter)
                       ? OK
                       : error_set(err, ERROR_OTHER, "the file ends too early");
    }
}

/* Makes the window hold `wanted` bytes, if the file has them. */
static status fill(input *self, size_t wanted, error *err)
{
    drop_front(&self->window, (size_t)(self->at - self->window.bytes));
    status outcome = OK;
    while (outcome == OK && !self->ended && self->window.size < wanted) {
        size_t size = self->step_bytes;
        outcome = pull(self, self->stage_count, &self->window, &size, err);
        self->end_offset += outcome == OK ? size : 0;
        self->ended = outcome == OK && size == 0;
    }
    show_window(self);
    return outcome;
}

/* A reader starts its record again after this, so doubling keeps long records linear. */
status input_more(input *self, error *err)
{
    size_t size = input_size(self);
    if (size > self->record_bytes_max)
        return error_set(err, ERROR_OTHER, "a record is longer than the limit of 1 GiB");
    size_t wanted = size < self->step_bytes ? size + 1 : size * 2;
    return fill(self, wanted > RECORD_BYTES_MAX ? RECORD_BYTES_MAX + 1U : wanted, err);
}

status input_need(input *self, size_t size, error *err)
{
    return input_size(self) >= size || self->ended ? OK : fill(self, size, err);
}

bool input_is_seekable(const input *self)
{
    return self->stage_count == 0 && !self->checksum && !self->file.child && self->file.descriptor >= 0;
}

status input_seek(input *self, uint64_t offset, error *err)
{
    if (offset < input_offset(self))
        return error_set(err, ERROR_OTHER, "the file has changed since the copy was planned");
    if (offset <= self->end_offset) {
        self->at = self->end - (self->end_offset - offset);
        return OK;
    }
    self->at = self->end;
    self->end_offset = offset;
    return lseek(self->file.descriptor, (off_t)offset, SEEK_SET) < 0 ? error_system(err, "cannot seek") : OK;
}
