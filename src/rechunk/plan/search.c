/* For each size of box, from all that fits down by halves, it shapes boxes for a direct pass, for
 * appending and for passes through scratch, and prices them. */
#include "rechunk/plan/search.h"

#include "codec/blosc_encode.h"
#include "rechunk/plan/cost.h"

#include <math.h>

#define SMALLEST_BLOCK (16 * SLAB_KIB)
#define LARGEST_BLOCK SLAB_MIB

/* The sizes of box to try, in elements: what fits once, then twice, and on by halves. 0 ends. */
static int64_t next_capacity(const slab_search *s, slab_rechunk_step step, int64_t before)
{
    uint64_t room = slab_step_room(s, &step);
    int64_t low = 0, high = slab_volume(s->extent, s->rank);
    if (before) {
        if (before == 1 || (uint64_t)before * s->output->type.size < 2 * SLAB_SMALLEST_BOX)
            return 0;
        high = before / 2 + before % 2;
        room /= 2;
    }
    high = SLAB_MIN(high, (int64_t)(room / s->output->type.size));
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (slab_step_size_box(s, &step, middle) <= room)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Grows a box toward `wanted` in multiples of `unit`, fastest axes first. */
static bool grow(const slab_search *s, int64_t *box, const int64_t *unit, const int64_t *wanted,
                 int64_t capacity)
{
    bool grown = false;
    for (int axis = s->rank; axis-- > 0;) {
        int64_t most = capacity / (slab_volume(box, s->rank) / box[axis]);
        int64_t units = slab_ceil_div(SLAB_MIN(wanted[axis], s->extent[axis]), unit[axis]);
        int64_t size = SLAB_MIN(units * unit[axis], s->extent[axis]);
        if (size > most && most < unit[axis]) continue;
        if (size > most)
            size = slab_ceil_div(units, slab_ceil_div(units, most / unit[axis])) * unit[axis];
        grown |= size > box[axis];
        box[axis] = SLAB_MAX(box[axis], size);
    }
    return grown;
}

/* Shapes a box of whole `unit`s to cover `other`, to end where `other`s end, and then to fill the
 * capacity. `limit` bounds it. False if not even one unit fits. */
static bool shape_box(const slab_search *s, int64_t *box, const int64_t *unit, const int64_t *other,
                      const int64_t *limit, int64_t capacity)
{
    int64_t wanted[SLAB_MAX_RANK], start[SLAB_MAX_RANK];
    for (int axis = 0; axis < s->rank; axis++) {
        box[axis] = SLAB_MIN(unit[axis], s->extent[axis]);
        wanted[axis] = SLAB_MIN(other[axis], limit[axis]);
    }
    if (slab_volume(box, s->rank) > capacity) return false;
    grow(s, box, unit, wanted, capacity);
    do {
        for (int axis = 0; axis < s->rank; axis++) {
            int64_t size = box[axis];
            for (int tries = 0; tries < 64 && size % other[axis] && size < 2 * box[axis]; tries++)
                size += unit[axis];
            wanted[axis] = SLAB_MIN(size % other[axis] ? 2 * box[axis] : size, limit[axis]);
        }
    } while (grow(s, box, unit, wanted, capacity));
    memcpy(start, box, sizeof start);
    grow(s, box, start, limit, capacity);
    return true;
}

static void consider(slab_search *s, slab_rechunk_candidate *candidate)
{
    candidate->cost = 0;
    for (size_t pass = 0; pass < candidate->count; pass++)
        candidate->cost += slab_step_cost(s, candidate, pass);
    if (candidate->cost < s->best->cost) *s->best = *candidate;
}

static void try_direct(slab_search *s)
{
    slab_rechunk_candidate candidate = {.count = 1};
    slab_step_size_buffers(s, &candidate.steps[0]);
    for (int64_t capacity = 0; (capacity = next_capacity(s, candidate.steps[0], capacity));) {
        /* An object may be larger than the smallest box worth having. */
        if (!shape_box(s, candidate.boxes[0], s->output->object, s->read_chunk.shape, s->extent,
                       capacity))
            capacity = 1;
        consider(s, &candidate);
    }
}

/* Divides a band of `*rows` into equal blocks, making it shorter if it must. */
static int64_t rows_of_block(int64_t *rows, int64_t row_bytes)
{
    int64_t fewest = SLAB_MIN(*rows, slab_ceil_div(*rows * row_bytes, LARGEST_BLOCK));
    for (int64_t blocks = fewest; blocks <= 4 * fewest; blocks++) {
        if (*rows % blocks == 0) return *rows / blocks;
    }
    *rows -= *rows % fewest;
    return *rows / fewest;
}

static void try_blocks(slab_search *s)
{
    const slab_output *output = s->output;
    uint64_t chunk_bytes = slab_output_bytes(output, output->chunk);
    if (s->machine->workers || s->machine->remote_target || output->sharded ||
        !slab_blosc_by_blocks(s->compressor, output->type.size, chunk_bytes))
        return;
    int axis = 0;
    while (axis < s->rank - 1 && output->chunk[axis] == 1) axis++;
    int64_t row_bytes = (int64_t)chunk_bytes / output->chunk[axis],
            read_length = s->read_chunk.shape[axis];
    if (row_bytes > (int64_t)(16 * LARGEST_BLOCK)) return;

    int64_t unit[SLAB_MAX_RANK], limit[SLAB_MAX_RANK];
    memcpy(unit, output->chunk, sizeof *unit * s->rank);
    memcpy(limit, s->extent, sizeof limit);
    for (int64_t rows = slab_ceil_div(SMALLEST_BLOCK, row_bytes); rows < output->chunk[axis];
         rows *= 2) {
        slab_rechunk_candidate candidate = {
            .count = 1, .steps = {{.sink = SLAB_SINK_BLOCKS, .band_axis = axis}}};
        slab_rechunk_step *step = &candidate.steps[0];
        unit[axis] = rows > read_length
                         ? rows - rows % read_length
                         : slab_ceil_div(read_length, slab_ceil_div(read_length, rows));
        step->block_rows = rows_of_block(&unit[axis], row_bytes);
        limit[axis] = unit[axis];
        slab_step_size_buffers(s, step);
        for (int64_t capacity = 0; (capacity = next_capacity(s, *step, capacity));) {
            if (!shape_box(s, candidate.boxes[0], unit, s->read_chunk.shape, limit, capacity))
                break;
            consider(s, &candidate);
        }
    }
}

/* Boxes between the first and the last change shape by equal ratios, which keeps pieces largest. */
static void try_middles(slab_search *s, const slab_rechunk_candidate *ends)
{
    for (size_t count = 2; count <= SLAB_MAX_PASSES; count++) {
        slab_rechunk_candidate candidate = *ends;
        candidate.count = count;
        candidate.steps[count - 1] = ends->steps[1];
        candidate.steps[count - 1].pass = count - 1;
        memcpy(candidate.boxes[count - 1], ends->boxes[1], sizeof candidate.boxes[0]);
        for (size_t pass = 1; pass < count - 1; pass++) {
            candidate.steps[pass] = (slab_rechunk_step){.pass = pass, .sink = SLAB_SINK_SCRATCH};
            slab_step_size_buffers(s, &candidate.steps[pass]);
            for (int axis = 0; axis < s->rank; axis++) {
                int64_t first = ends->boxes[0][axis], last = ends->boxes[1][axis];
                double size = (double)first *
                              pow((double)last / (double)first, (double)pass / (double)(count - 1));
                int64_t small = SLAB_MIN(first, last);
                candidate.boxes[pass][axis] = SLAB_MAX((int64_t)(size + 1e-3) / small, 1) * small;
            }
        }
        consider(s, &candidate);
    }
}

static void try_scratch(slab_search *s)
{
    if (slab_dtype_is_variable(s->output->type)) return;
    slab_rechunk_candidate ends = {.steps = {{.sink = SLAB_SINK_SCRATCH}, {.pass = 1}}};
    slab_step_size_buffers(s, &ends.steps[0]);
    slab_step_size_buffers(s, &ends.steps[1]);
    slab_search loose = *s; /* only the last box is in whole shards */
    memcpy(loose.extent, s->output->shape, sizeof *s->extent * s->rank);
    for (int64_t first = 0; (first = next_capacity(&loose, ends.steps[0], first));) {
        int64_t unit[SLAB_MAX_RANK], left = first;
        for (int axis = s->rank; axis-- > 0; left /= unit[axis])
            unit[axis] = SLAB_MIN(s->read_chunk.shape[axis], left);
        shape_box(&loose, ends.boxes[0], unit, s->output->object, loose.extent, first);
        for (int64_t last = 0; (last = next_capacity(s, ends.steps[1], last));) {
            if (!shape_box(s, ends.boxes[1], s->output->object, ends.boxes[0], s->extent, last))
                last = 1;
            try_middles(s, &ends);
        }
    }
}

void slab_rechunk_search(const slab_output *output, const slab_rechunk_resources *machine,
                         uint64_t room, slab_rechunk_candidate *out, uint64_t *needed)
{
    slab_search s = {.output = output, .machine = machine, .compressor = output->compressor};
    s.rank = output->rank;
    s.room = room;
    s.best = out;
    s.estimate = slab_read_memory_estimate(output->var);
    s.estimate.least = SLAB_MAX(s.estimate.least, output->string_reads);
    s.estimate.best = SLAB_MAX(s.estimate.best, output->string_reads);
    s.bytes = (double)slab_output_bytes(output, output->shape);
    slab_read_chunk_of(output, &s.read_chunk);
    int64_t least[SLAB_MAX_RANK];
    for (int axis = 0; axis < s.rank; axis++) {
        int64_t unit = output->sharded ? output->object[axis] : 1;
        s.extent[axis] = slab_ceil_div(output->shape[axis], unit) * unit;
        least[axis] = SLAB_MIN(output->object[axis], s.extent[axis]);
    }
    *out = (slab_rechunk_candidate){.cost = INFINITY};
    for (int minimal_buffers = 0; minimal_buffers < 2 && !out->count; minimal_buffers++) {
        s.minimal_buffers = minimal_buffers;
        try_direct(&s);
        if (out->count && s.bytes < SLAB_SMALLEST_BOX && !out->steps[0].rereads) break;
        try_blocks(&s);
        try_scratch(&s);
    }
    slab_rechunk_step step = {0};
    s.minimal_buffers = true;
    slab_step_size_buffers(&s, &step);
    *needed = slab_budget_split_total(step.shares) +
              slab_step_size_box(&s, &step, slab_volume(least, s.rank));
}
