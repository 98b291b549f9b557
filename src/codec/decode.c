/* Running a chain over a whole chunk. */
#include "base/checked.h"
#include "base/mem.h"
#include "codec/steps.h"
#include "codec/stream_decoder.h"

#include <inttypes.h>

/* libaec keeps one scan line of 32-bit samples. */
#define SZIP_MEMORY (32 * SLAB_KIB)

/* Scratch holds up to two buffers, which the steps write to in turn, and then their temp. */
typedef struct scratch_plan {
    uint64_t buffers[2];
    uint64_t temp;
} scratch_plan;

static bool writes(const slab_codec *codec)
{
    slab_codec_role role = slab_step_kind_of(codec)->role;
    return role == SLAB_ROLE_COMPRESSOR || role == SLAB_ROLE_NUMBERS;
}

static bool may_leave_shuffled(const slab_codec *codec)
{
    return codec->id == SLAB_CODEC_SHUFFLE || codec->id == SLAB_CODEC_BLOSC ||
           codec->id == SLAB_CODEC_SZIP;
}

static scratch_plan plan_scratch(const slab_applied *applied)
{
    scratch_plan plan = {{0, 0}, 0};
    int turn = 0;
    for (int i = applied->count - 1; i >= 0; i--) {
        const slab_codec *codec = applied->steps[i];
        uint64_t size = slab_round_up(applied->sizes[i], 64);
        int copies = writes(codec) + (i > 0 && may_leave_shuffled(codec));
        /* Whether a step leaves its output shuffled can depend on the data, and with it whose turn
         * is next, so from the second write on both buffers must do. */
        for (; copies > 0; copies--, turn++) {
            plan.buffers[0] = SLAB_MAX(plan.buffers[0], size);
            if (turn > 0) plan.buffers[1] = SLAB_MAX(plan.buffers[1], size);
        }
        uint64_t temp = slab_step_temp(codec, applied->sizes[i]);
        plan.temp = SLAB_MAX(plan.temp, temp);
    }
    return plan;
}

slab_decode_requirements slab_chunk_requirements(const slab_chunk_pipeline *coding)
{
    slab_applied applied;
    slab_chunk_applied(coding, &applied);
    scratch_plan plan = plan_scratch(&applied);
    slab_decode_requirements needs = {
        .access = slab_applied_access(&applied),
        .encoded_bound = applied.sizes[applied.count],
        .scratch = slab_size_sum(slab_size_sum(plan.buffers[0], plan.buffers[1]), plan.temp),
    };
    for (int i = 0; i < applied.count; i++) {
        const slab_codec *codec = applied.steps[i];
        uint64_t extra = 0;
        if (slab_step_kind_of(codec)->role == SLAB_ROLE_CHECKSUM) needs.verified = true;
        if (codec->id == SLAB_CODEC_BZ2) extra = SLAB_BZ2_MEMORY;
        if (codec->id == SLAB_CODEC_SZIP) extra = SZIP_MEMORY;
        if (codec->id == SLAB_CODEC_SHARD) extra = slab_shard_codec_needs(codec->shard).extra;
        needs.extra = SLAB_MAX(needs.extra, extra);
    }
    return needs;
}

static slab_status undo(const slab_codec *codec, const slab_codec_output *room, slab_decoded *view,
                        slab_error *err)
{
    const slab_step_kind *kind = slab_step_kind_of(codec);
    slab_status rc = kind->undo(codec, room, view, err);
    if (rc == SLAB_OK && view->size > room->capacity) return SLAB_NO_ROOM;
    if (rc != SLAB_OK && rc != SLAB_NO_ROOM) slab_error_prefix(err, "%s", kind->name);
    return rc;
}

slab_status slab_decode(const slab_chunk_pipeline *coding, const uint8_t *encoded, size_t size,
                        uint64_t wanted, slab_workspace work, slab_decoded *out, slab_error *err)
{
    slab_applied applied;
    slab_chunk_applied(coding, &applied);
    scratch_plan plan = plan_scratch(&applied);
    slab_decoded view = {encoded, size, 1};
    const char *name = "uncompressed data";
    uint8_t *scratch = work.scratch;
    int turn = 0;
    bool cut_short = false;
    for (int i = applied.count - 1; i >= 0; i--) {
        const slab_codec *codec = applied.steps[i];
        slab_codec_output room = {
            .capacity = applied.sizes[i], .wanted = SIZE_MAX, .space = work.space};
        if (writes(codec)) {
            room.data = scratch + (turn++ % 2 ? plan.buffers[0] : 0);
            room.temp = scratch + plan.buffers[0] + plan.buffers[1];
            room.cut_short = &cut_short;
            if (i == 0 && wanted < coding->size) room.wanted = wanted;
            /* Blosc alone can be told not to leave its output shuffled. */
            room.plain = i == 0 && work.home &&
                         (codec->id == SLAB_CODEC_BLOSC || !may_leave_shuffled(codec));
            if (room.plain) room.data = work.home;
        }
        if (writes(codec) || i == applied.count - 1) name = slab_step_kind_of(codec)->name;
        slab_status rc = undo(codec, &room, &view, err);
        if (rc == SLAB_NO_ROOM)
            return slab_corrupt(err, "%s: the chunk holds more than its %" PRIu64 " bytes", name,
                                coding->size);
        if (rc != SLAB_OK) return rc;
        if (i > 0 && view.shuffle > 1) {
            uint8_t *flat = scratch + (turn++ % 2 ? plan.buffers[0] : 0);
            slab_decoded_flatten(&view, flat);
            view = (slab_decoded){flat, view.size, 1};
        }
    }
    if (view.size != coding->size && !cut_short)
        return slab_corrupt(err, "%s: the chunk holds %zu bytes instead of %" PRIu64, name,
                            view.size, coding->size);
    *out = view;
    return SLAB_OK;
}

/* Undoes one step into `out`, which is empty, trying larger rooms until one is enough. */
static slab_status undo_unsized(const slab_codec *codec, slab_decoded input, uint64_t limit,
                                slab_workbuf *space, slab_buf *out, slab_error *err)
{
    uint64_t guess =
        writes(codec) ? slab_size_sum(slab_size_times(input.size, 4), 4096) : input.size;
    for (;; guess = slab_size_times(guess, 2)) {
        uint64_t capacity = SLAB_MIN(guess, limit);
        uint64_t temp = slab_step_temp(codec, capacity);
        if (temp > limit) break;
        uint8_t *memory = slab_malloc(writes(codec) ? slab_size_sum(capacity, temp) : 0);
        if (!memory) return slab_fail_memory(err);
        slab_codec_output room = {.capacity = capacity, .wanted = SIZE_MAX, .space = space};
        if (writes(codec)) {
            room.data = memory;
            room.temp = memory + capacity;
        }
        slab_decoded view = input;
        slab_status rc = undo(codec, &room, &view, err);
        if (rc == SLAB_OK) {
            uint8_t *flat = slab_buf_extend(out, view.size);
            if (flat) slab_decoded_flatten(&view, flat);
            rc = slab_buf_status(out, err);
        }
        slab_free(memory);
        if (rc != SLAB_NO_ROOM) return rc;
        if (capacity == limit) break;
    }
    return slab_fail(err, SLAB_ERR_BUDGET, "%s: the chunk holds more than %" PRIu64 " bytes",
                     slab_step_kind_of(codec)->name, limit);
}

slab_status slab_decode_unsized(slab_chain chain, const uint8_t *encoded, size_t size,
                                uint64_t limit, slab_workbuf *space, slab_buf *out, slab_error *err)
{
    slab_buf held = {0};
    slab_decoded view = {encoded, size, 1};
    slab_status rc = SLAB_OK;
    if (chain.count == 0) slab_buf_add(out, encoded, size);
    for (int i = chain.count - 1; i >= 0 && rc == SLAB_OK; i--) {
        slab_buf next = {0};
        rc = undo_unsized(&chain.steps[i], view, limit, space, i ? &next : out, err);
        slab_buf_release(&held);
        held = next;
        view = (slab_decoded){(const uint8_t *)held.data, held.size, 1};
    }
    slab_buf_release(&held);
    return rc == SLAB_OK ? slab_buf_status(out, err) : rc;
}
