#include "rechunk/plan/cost.h"

#include "codec/blosc_encode.h"
#include "rechunk/sink/gather.h"

#include <math.h>

#define UNIT_BYTES (2 * SLAB_MIB)
#define REMOTE_SEGMENT (64 * SLAB_MIB)
#define SMALLEST_SEGMENT (64 * SLAB_KIB)
#define GOOD_RUN 256       /* bytes that a gather should take from each row */
#define REMOTE_IN_FLIGHT 4 /* requests for each thread */

/* Prices, in units of the time it takes to decode one byte of a local source. Pairs are for local
 * and remote stores. */
static const double FETCH_BYTE[] = {0.3, 2}, REQUEST[] = {16e3, 1e6};
static const double SCRATCH_BYTE[] = {1.5, 5}, SCRATCH_PIECE[] = {64e3, 2e6};
static const double DECODE_BYTE = 0.7, APPEND_BYTE = 0.02, APPEND_BLOCK = 32e3, TASK = 256e3;
/* For each byte: each doubling of a box, which leaves the CPU's caches and loses more in a crash;
 * and having one box, so that loading and writing cannot overlap. */
static const double BOX_DOUBLING = 0.06, NO_OVERLAP = 0.3;

/* The bytes that a sharded step keeps beside its box for each chunk. */
static uint64_t shard_slot_size(const slab_output *output, slab_compressor compressor)
{
    uint64_t records = 4 * sizeof(struct slab_piece) + 2 * sizeof(uint64_t);
    if (slab_dtype_is_variable(output->type)) return records;
    return records + slab_encode_bound(compressor, slab_output_bytes(output, output->chunk));
}

/* The allowance for short strings has room to spare. */
static bool has_long_strings(const slab_output *output)
{
    return output->string_bytes > SLAB_STRING_BYTES;
}

static uint64_t text_bytes(const slab_output *output, uint64_t count)
{
    uint64_t bytes, most = (uint64_t)SLAB_MAX_BYTES;
    return slab_mul(count, output->string_bytes, &bytes) ? SLAB_MIN(bytes, most) : most;
}

static uint64_t share(const slab_search *s, uint64_t least, uint64_t each, bool remote)
{
    uint64_t wanted = each * (uint64_t)s->machine->threads * (remote ? REMOTE_IN_FLIGHT : 1);
    return s->minimal_buffers ? least : SLAB_MAX(least, SLAB_MIN(wanted, s->room / 4));
}

void slab_step_size_buffers(const slab_search *s, slab_rechunk_step *step)
{
    const slab_output *output = s->output;
    uint64_t item = output->type.size;
    uint64_t fair = s->minimal_buffers ? 0 : s->room / 8 / (uint64_t)s->machine->threads;
    bool remote = s->machine->remote_target;
    step->output = output;
    if (step->sink == SLAB_SINK_SCRATCH) {
        remote = s->machine->remote_scratch;
        uint64_t bytes = SLAB_MIN(fair, remote ? REMOTE_SEGMENT : UNIT_BYTES);
        step->group = (int64_t)SLAB_MAX(SLAB_MAX(bytes, SMALLEST_SEGMENT) / item, 1);
        step->unit_size = (uint64_t)step->group * item;
    } else {
        uint64_t size = slab_output_bytes(output, output->chunk);
        uint64_t run = (uint64_t)output->chunk[s->rank - 1] * item;
        if (step->sink == SLAB_SINK_BLOCKS)
            size = size / (uint64_t)output->chunk[step->band_axis] * (uint64_t)step->block_rows;
        uint64_t group = SLAB_MAX(UNIT_BYTES / size, step->pass ? 1 : GOOD_RUN / run);
        step->group =
            (int64_t)SLAB_MAX(SLAB_MIN(SLAB_MIN(group, fair / size), SLAB_GATHER_MAX_TARGETS), 1);
        step->unit_size = (uint64_t)step->group * size;
        uint64_t text = text_bytes(output, size / item);
        step->unit_extra = slab_encode_extra(s->compressor, has_long_strings(output) ? text : size,
                                             output->type.size);
        if (step->sink == SLAB_SINK_BLOCKS)
            step->unit_size += size + slab_blosc_block_bound(size);
        else if (slab_dtype_is_variable(output->type))
            step->unit_extra += 2 * text;
        else if (!output->sharded)
            step->unit_size += slab_encode_bound(s->compressor, size);
    }
    uint64_t unit = slab_workbuf_cost(step->unit_size, step->unit_extra);
    step->shares.units = share(s, unit, unit, remote);
    if (step->pass == 0)
        step->shares.reads = share(s, s->estimate.least, s->estimate.best, s->read_chunk.remote);
}

uint64_t slab_step_size_box(const slab_search *s, slab_rechunk_step *step, int64_t volume)
{
    const slab_output *output = s->output;
    step->box_size = (uint64_t)volume * output->type.size;
    /* Long strings are held again, encoded, until their shard is written. */
    bool twice = output->sharded && has_long_strings(output);
    step->box_extra = text_bytes(output, (uint64_t)volume << twice);
    if (output->sharded && step->sink == SLAB_SINK_OBJECTS)
        step->box_size += 64 + (uint64_t)(volume / slab_volume(output->chunk, s->rank)) *
                                   shard_slot_size(output, s->compressor);
    return slab_workbuf_cost(step->box_size, step->box_extra);
}

uint64_t slab_step_room(const slab_search *s, const slab_rechunk_step *step)
{
    return s->room - SLAB_MIN(s->room, step->shares.reads + step->shares.units);
}

static double tiles_along(const slab_search *s, const slab_rechunk_step *step, const int64_t *box,
                          int axis)
{
    int64_t length = s->output->shape[axis], chunk = s->output->chunk[axis];
    if (step->sink != SLAB_SINK_BLOCKS || axis != step->band_axis)
        return (double)slab_ceil_div(length, box[axis]);
    int64_t whole_chunks = length / chunk;
    return (double)whole_chunks * (double)slab_ceil_div(chunk, box[axis]) +
           (double)slab_ceil_div(length % chunk, box[axis]);
}

static uint64_t whole(double value)
{
    return value < 0x1p62 ? (uint64_t)ceil(value) : (uint64_t)1 << 62;
}

static double price_source(const slab_search *s, slab_rechunk_step *step, const int64_t *box)
{
    double touches = 1, read_chunks = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        int64_t read_length = s->read_chunk.shape[axis];
        double once = (double)slab_ceil_div(s->output->shape[axis], read_length);
        read_chunks *= once;
        /* Boxes bound for scratch are cut where the source is. */
        touches *= step->sink == SLAB_SINK_SCRATCH
                       ? once * (double)slab_ceil_div(read_length, box[axis])
                       : slab_read_chunk_touches(&s->read_chunk, axis, box[axis]);
    }
    double overhang = (double)slab_volume(s->output->shape, s->rank) /
                      (read_chunks * (double)slab_volume(s->read_chunk.shape, s->rank));
    double bytes = touches * s->read_chunk.bytes * overhang;
    step->rereads = touches > 1.5 * read_chunks;
    step->totals.reads = whole(touches);
    step->totals.bytes_read = whole(round(bytes));
    return bytes *
               (FETCH_BYTE[s->read_chunk.remote] + (s->read_chunk.compressed ? DECODE_BYTE : 0)) +
           touches * REQUEST[s->read_chunk.remote];
}

static double price_scratch(const slab_search *s, slab_rechunk_step *step, const int64_t *before,
                            const int64_t *box)
{
    double pieces = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        int64_t small = SLAB_MIN(before[axis], box[axis]),
                large = SLAB_MAX(before[axis], box[axis]);
        int64_t length = s->output->shape[axis];
        pieces *= (double)(slab_ceil_div(length, small) +
                           (large % small ? slab_ceil_div(length, large) - 1 : 0));
    }
    step->totals.reads = whole(pieces);
    step->totals.bytes_read = whole(s->bytes);
    bool remote = s->machine->remote_scratch;
    return s->bytes * SCRATCH_BYTE[remote] + pieces * SCRATCH_PIECE[remote];
}

double slab_step_cost(const slab_search *s, slab_rechunk_candidate *candidate, size_t pass)
{
    slab_rechunk_step *step = &candidate->steps[pass];
    const int64_t *box = candidate->boxes[pass];
    int64_t volume = slab_volume(box, s->rank);
    double tasks = 1, objects = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        tasks *= tiles_along(s, step, box, axis);
        bool band = step->sink == SLAB_SINK_BLOCKS && axis == step->band_axis;
        objects *= (double)slab_ceil_div(s->output->shape[axis],
                                         band ? step->block_rows : s->output->object[axis]);
    }
    uint64_t one = slab_step_size_box(s, step, volume), fitting = slab_step_room(s, step) / one;
    if (!fitting || tasks > SLAB_MAX_TASKS) return INFINITY;
    double cost =
        pass ? price_scratch(s, step, candidate->boxes[pass - 1], box) : price_source(s, step, box);
    if (step->sink == SLAB_SINK_SCRATCH)
        objects = tasks * (double)slab_ceil_div(volume, step->group);
    if (step->sink == SLAB_SINK_BLOCKS) cost += s->bytes * APPEND_BYTE + objects * APPEND_BLOCK;
    step->totals.writes = whole(objects);

    /* Enough boxes at once that every thread has a unit to work on. */
    bool remote = s->read_chunk.remote || s->machine->remote_target || s->machine->remote_scratch;
    double units = fmin((double)step->totals.reads, objects) / tasks;
    double busy = 2.0 * s->machine->threads * (remote ? REMOTE_IN_FLIGHT : 1) / units;
    step->shares.boxes = one * SLAB_MIN(fitting, SLAB_MAX(whole(busy), 2));

    double doublings = log2(fmax((double)volume * s->output->type.size / SLAB_SMALLEST_BOX, 1));
    cost += tasks * TASK + s->bytes * BOX_DOUBLING * doublings;
    if (fitting == 1 || tasks == 1) cost += s->bytes * NO_OVERLAP;
    double workers = SLAB_MAX(s->machine->workers, 1);
    return cost * ceil(tasks / workers) * workers / tasks;
}
