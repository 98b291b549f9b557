#include "store/archive/expand.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <string.h>

#define INPUT_BYTES SLAB_MIB
#define OUTPUT_BYTES (128 * SLAB_KIB)

typedef struct pass {
    const char *url;
    slab_expansion *work;
    uint64_t taken;
    uint64_t given;
    uint32_t crc;
    struct inflate_state state;
    uint8_t output[OUTPUT_BYTES];
    uint8_t input[];
} pass;

#define corrupt(self, err)                                                                         \
    slab_fail(err, SLAB_ERR_FORMAT, "%s is truncated or corrupt in its archive", (self)->url)

slab_status slab_expand_fail_spill(const char *url, slab_error *err)
{
    if (errno == ENOMEM) return slab_fail_memory(err);
    char room[128]; /* not slab_fail_errno, for which a missing folder is a missing source */
    return slab_fail(err, SLAB_ERR_STORE, "cannot expand %s in $TMPDIR: %s", url,
                     strerror_r(errno, room, sizeof room));
}
slab_status slab_expand_check_limit(const char *url, uint64_t stored_size, uint64_t size,
                                    slab_error *err)
{
    if (size <= 512 * SLAB_MIB || size / 100 <= stored_size) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "%s expands past the limit of 512 MiB or 100 times its size; unpack it first",
                     url);
}

static slab_status write_output(pass *self, const uint8_t *data, size_t size, slab_error *err)
{
    const slab_expansion *work = self->work;
    uint64_t at = self->given;
    if (!size) return SLAB_OK;
    self->given += size;
    SLAB_TRY(slab_expand_check_limit(self->url, work->stored_size, self->given, err));
    if (work->method != SLAB_EXPAND_GZIP) {
        if (self->given > work->size) return corrupt(self, err);
        self->crc = libdeflate_crc32(self->crc, data, size);
    }
    if (work->memory) memcpy(work->memory + at, data, size);
    if (!work->spill || (!data[0] && memcmp(data, data + 1, size - 1) == 0) ||
        slab_spill_write(work->spill, at, data, size))
        return SLAB_OK;
    return slab_expand_fail_spill(self->url, err);
}

static slab_status fill_input(pass *self, slab_error *err)
{
    const slab_expansion *work = self->work;
    if (self->state.avail_in || self->taken == work->stored_size) return SLAB_OK;
    SLAB_TRY(slab_check_cancel(err));
    size_t size = SLAB_MIN(work->stored_size - self->taken, INPUT_BYTES);
    SLAB_TRY(slab_object_read(work->file, work->offset + self->taken, size, self->input, err));
    self->taken += size;
    self->state.next_in = self->input;
    self->state.avail_in = (uint32_t)size;
    return SLAB_OK;
}

static slab_status inflate_stream(pass *self, slab_error *err)
{
    struct inflate_state *state = &self->state;
    state->crc_flag = self->work->method == SLAB_EXPAND_GZIP ? ISAL_GZIP : ISAL_DEFLATE;
    while (state->block_state != ISAL_BLOCK_FINISH) {
        SLAB_TRY(fill_input(self, err));
        bool no_input = !state->avail_in;
        state->next_out = self->output;
        state->avail_out = OUTPUT_BYTES;
        if (isal_inflate(state) != ISAL_DECOMP_OK) return corrupt(self, err);
        size_t size = OUTPUT_BYTES - state->avail_out;
        if (no_input && !size && state->block_state != ISAL_BLOCK_FINISH) return corrupt(self, err);
        SLAB_TRY(write_output(self, self->output, size, err));
    }
    return SLAB_OK;
}

/* A gzip file may be several streams, and zeros may follow each. */
static slab_status inflate_streams(pass *self, slab_error *err)
{
    struct inflate_state *state = &self->state;
    SLAB_TRY(inflate_stream(self, err));
    while (state->avail_in || self->taken < self->work->stored_size) {
        SLAB_TRY(fill_input(self, err));
        for (; state->avail_in && !*state->next_in; state->avail_in--) state->next_in++;
        if (!state->avail_in) continue;
        isal_inflate_reset(state);
        SLAB_TRY(inflate_stream(self, err));
    }
    return SLAB_OK;
}

static slab_status run(pass *self, slab_error *err)
{
    slab_expansion *work = self->work;
    while (work->method == SLAB_EXPAND_STORED && self->taken < work->stored_size) {
        SLAB_TRY(fill_input(self, err));
        SLAB_TRY(write_output(self, self->input, self->state.avail_in, err));
        self->state.avail_in = 0;
    }
    if (work->method == SLAB_EXPAND_DEFLATED) SLAB_TRY(inflate_stream(self, err));
    if (work->method == SLAB_EXPAND_GZIP) {
        SLAB_TRY(inflate_streams(self, err));
        work->size = self->given;
    } else if (self->given != work->size || self->crc != work->crc) {
        return corrupt(self, err);
    }
    return slab_object_unchanged(work->file, err);
}

slab_status slab_expand(const char *url, slab_expansion *work, slab_error *err)
{
    pass *self = slab_malloc(sizeof *self + SLAB_MIN(work->stored_size, INPUT_BYTES));
    if (!self) return slab_fail_memory(err);
    self->url = url;
    self->work = work;
    self->taken = self->given = self->crc = 0;
    isal_inflate_init(&self->state);
    slab_status rc = run(self, err);
    slab_free(self);
    return rc;
}
