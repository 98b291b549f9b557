#include "codec/decode.h"

#include "base/checked.h"
#include "base/mem.h"

#include <inttypes.h>

/* Scratch holds up to two buffers, which the steps write to in turn, and then their temp. */
typedef struct scratch_plan {
    uint64_t buffers[2];
    uint64_t temp;
} scratch_plan;

static bool writes(const slab_codec *codec)
{
    slab_codec_role role = slab_codec_ops_of(codec)->role;
    return role == SLAB_CODEC_ROLE_COMPRESSOR || role == SLAB_CODEC_ROLE_NUMBERS;
}

static scratch_plan plan_scratch(const slab_chain_applied *applied)
{
    scratch_plan plan = {{0, 0}, 0};
    int turn = 0;
    for (int i = applied->count - 1; i >= 0; i--) {
        const slab_codec *codec = applied->steps[i];
        uint64_t size = slab_round_up(applied->sizes[i], 64);
        int copies = writes(codec) + (i > 0 && slab_codec_ops_of(codec)->leaves_shuffled);
        /* Whether a step leaves its output shuffled can depend on the data, and with it whose turn
         * is next, so from the second write on both buffers must do. */
        for (; copies > 0; copies--, turn++) {
            plan.buffers[0] = SLAB_MAX(plan.buffers[0], size);
            if (turn > 0) plan.buffers[1] = SLAB_MAX(plan.buffers[1], size);
        }
        uint64_t temp = slab_codec_temp(codec, applied->sizes[i]);
        plan.temp = SLAB_MAX(plan.temp, temp);
    }
    return plan;
}

slab_decode_requirements slab_chunk_requirements(const slab_chunk_pipeline *pipeline)
{
    slab_chain_applied applied;
    slab_chain_apply(pipeline, &applied);
    scratch_plan plan = plan_scratch(&applied);
    slab_decode_requirements needs = {
        .access = slab_chain_access(&applied),
        .encoded_bound = applied.sizes[applied.count],
        .scratch =
            slab_codec_size_sum(slab_codec_size_sum(plan.buffers[0], plan.buffers[1]), plan.temp),
    };
    for (int i = 0; i < applied.count; i++) {
        const slab_codec *codec = applied.steps[i];
        const slab_codec_ops *ops = slab_codec_ops_of(codec);
        if (ops->role == SLAB_CODEC_ROLE_CHECKSUM) needs.verified = true;
        if (ops->extra) needs.extra = SLAB_MAX(needs.extra, ops->extra(codec));
    }
    return needs;
}

static slab_status decode_step(const slab_codec *codec, const slab_codec_output *output,
                               slab_decoded *view, slab_error *err)
{
    const slab_codec_ops *ops = slab_codec_ops_of(codec);
    slab_status rc = ops->decode(codec, output, view, err);
    if (rc == SLAB_OK && view->size > output->capacity) return SLAB_CODEC_TOO_LONG;
    if (rc != SLAB_OK && rc != SLAB_CODEC_TOO_LONG) slab_error_prefix(err, "%s", ops->name);
    return rc;
}

slab_status slab_decode(const slab_chunk_pipeline *pipeline, const uint8_t *encoded, size_t size,
                        uint64_t wanted, slab_workspace work, slab_decoded *out, slab_error *err)
{
    slab_chain_applied applied;
    slab_chain_apply(pipeline, &applied);
    scratch_plan plan = plan_scratch(&applied);
    slab_decoded view = {encoded, size, 1};
    const char *name = "uncompressed data";
    uint8_t *scratch = work.scratch;
    int turn = 0;
    bool cut_short = false;
    for (int i = applied.count - 1; i >= 0; i--) {
        const slab_codec *codec = applied.steps[i];
        slab_codec_output output = {
            .capacity = applied.sizes[i], .wanted = SIZE_MAX, .workbuf = work.workbuf};
        if (writes(codec)) {
            output.data = scratch + (turn++ % 2 ? plan.buffers[0] : 0);
            output.temp = scratch + plan.buffers[0] + plan.buffers[1];
            output.cut_short = &cut_short;
            if (i == 0 && wanted < pipeline->size) output.wanted = wanted;
            /* Blosc alone can be told not to leave its output shuffled. */
            output.plain =
                i == 0 && work.destination &&
                (codec->id == SLAB_CODEC_BLOSC || !slab_codec_ops_of(codec)->leaves_shuffled);
            if (output.plain) output.data = work.destination;
        }
        if (writes(codec) || i == applied.count - 1) name = slab_codec_ops_of(codec)->name;
        slab_status rc = decode_step(codec, &output, &view, err);
        if (rc == SLAB_CODEC_TOO_LONG)
            return slab_codec_corrupt(err, "%s: the chunk holds more than its %" PRIu64 " bytes",
                                      name, pipeline->size);
        if (rc != SLAB_OK) return rc;
        if (i > 0 && view.shuffle > 1) {
            uint8_t *flat = scratch + (turn++ % 2 ? plan.buffers[0] : 0);
            slab_decoded_flatten(&view, flat);
            view = (slab_decoded){flat, view.size, 1};
        }
    }
    if (view.size != pipeline->size && !cut_short)
        return slab_codec_corrupt(err, "%s: the chunk holds %zu bytes instead of %" PRIu64, name,
                                  view.size, pipeline->size);
    *out = view;
    return SLAB_OK;
}

/* Undoes one step into `out`, which is empty, trying larger outputs until one is enough. */
static slab_status decode_step_unsized(const slab_codec *codec, slab_decoded input, uint64_t limit,
                                       slab_workbuf *workbuf, slab_buf *out, slab_error *err)
{
    uint64_t guess = writes(codec) ? slab_codec_size_sum(slab_codec_size_times(input.size, 4), 4096)
                                   : input.size;
    for (;; guess = slab_codec_size_times(guess, 2)) {
        uint64_t capacity = SLAB_MIN(guess, limit);
        uint64_t temp = slab_codec_temp(codec, capacity);
        if (temp > limit) break;
        uint8_t *memory = slab_malloc(writes(codec) ? slab_codec_size_sum(capacity, temp) : 0);
        if (!memory) return slab_fail_memory(err);
        slab_codec_output output = {.capacity = capacity, .wanted = SIZE_MAX, .workbuf = workbuf};
        if (writes(codec)) {
            output.data = memory;
            output.temp = memory + capacity;
        }
        slab_decoded view = input;
        slab_status rc = decode_step(codec, &output, &view, err);
        if (rc == SLAB_OK) {
            uint8_t *flat = slab_buf_extend(out, view.size);
            if (flat) slab_decoded_flatten(&view, flat);
            rc = slab_buf_status(out, err);
        }
        slab_free(memory);
        if (rc != SLAB_CODEC_TOO_LONG) return rc;
        if (capacity == limit) break;
    }
    return slab_fail(err, SLAB_ERR_BUDGET, "%s: the chunk holds more than %" PRIu64 " bytes",
                     slab_codec_ops_of(codec)->name, limit);
}

slab_status slab_decode_unsized(slab_chain chain, const uint8_t *encoded, size_t size,
                                uint64_t limit, slab_workbuf *workbuf, slab_buf *out,
                                slab_error *err)
{
    slab_buf held = {0};
    slab_decoded view = {encoded, size, 1};
    slab_status rc = SLAB_OK;
    if (chain.count == 0) slab_buf_add(out, encoded, size);
    for (int i = chain.count - 1; i >= 0 && rc == SLAB_OK; i--) {
        slab_buf next = {0};
        rc = decode_step_unsized(&chain.steps[i], view, limit, workbuf, i ? &next : out, err);
        slab_buf_release(&held);
        held = next;
        view = (slab_decoded){(const uint8_t *)held.data, held.size, 1};
    }
    slab_buf_release(&held);
    return rc == SLAB_OK ? slab_buf_status(out, err) : rc;
}
