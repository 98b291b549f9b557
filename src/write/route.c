/* The search for the cheapest way to write one array.
 *
 * For each size of box, from all that fits down by halves, it shapes boxes for a direct pass, for
 * appending and for passes through scratch, and prices them. */
#include "write/plan.h"

#include "write/blosc_blocks.h"
#include "write/gather.h"
#include "write/grain.h"

#include <math.h>

#define SMALLEST_BOX (4 * SLAB_MIB) /* unless memory is short */
#define UNIT_BYTES (2 * SLAB_MIB)
#define REMOTE_SEGMENT (64 * SLAB_MIB)
#define SMALLEST_SEGMENT (64 * SLAB_KIB)
#define SMALLEST_BLOCK (16 * SLAB_KIB)
#define LARGEST_BLOCK SLAB_MIB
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

typedef struct search {
    const slab_output *output;
    const slab_machine *machine;
    slab_compressor compressor;
    slab_grain grain;
    slab_appetite appetite;
    int rank;
    int64_t extent[SLAB_MAX_RANK]; /* the shape, in whole shards if there are any */
    double bytes;
    uint64_t room;
    bool frugal; /* leave all the room there is to boxes */
    slab_route *best;
} search;

uint64_t slab_shard_slot_size(const slab_output *output, slab_compressor compressor)
{
    uint64_t records = 4 * sizeof(struct slab_piece) + 2 * sizeof(uint64_t);
    if (slab_dtype_is_variable(output->type)) return records;
    return records + slab_encode_bound(compressor, slab_output_bytes(output, output->chunk));
}

static uint64_t share(const search *s, uint64_t least, uint64_t each, bool remote)
{
    uint64_t wanted = each * (uint64_t)s->machine->threads * (remote ? REMOTE_IN_FLIGHT : 1);
    return s->frugal ? least : SLAB_MAX(least, SLAB_MIN(wanted, s->room / 4));
}

/* Sizes the units of a step, and sets its shares apart from the boxes. */
static void equip(const search *s, slab_step *step)
{
    const slab_output *output = s->output;
    uint64_t item = output->type.size;
    uint64_t fair = s->frugal ? 0 : s->room / 8 / (uint64_t)s->machine->threads;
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
        if (step->sink == SLAB_SINK_APPEND)
            size = size / (uint64_t)output->chunk[step->band_axis] * (uint64_t)step->block_rows;
        uint64_t group = SLAB_MAX(UNIT_BYTES / size, step->pass ? 1 : GOOD_RUN / run);
        step->group = (int64_t)SLAB_MAX(SLAB_MIN(SLAB_MIN(group, fair / size), SLAB_MAX_WANTS), 1);
        step->unit_size = (uint64_t)step->group * size;
        step->unit_extra = slab_encode_extra(s->compressor, size, output->type.size);
        if (step->sink == SLAB_SINK_APPEND)
            step->unit_size += size + slab_blosc_block_bound(size);
        else if (slab_dtype_is_variable(output->type))
            step->unit_extra += 2 * size / item * SLAB_STRING_BYTES;
        else if (!output->sharded)
            step->unit_size += slab_encode_bound(s->compressor, size);
    }
    uint64_t unit = slab_space_cost(step->unit_size, step->unit_extra);
    step->shares.units = share(s, unit, unit, remote);
    if (step->pass == 0)
        step->shares.reads = share(s, s->appetite.least, s->appetite.best, s->grain.remote);
}

/* Returns what one box of this volume costs the budget. */
static uint64_t size_box(const search *s, slab_step *step, int64_t volume)
{
    const slab_output *output = s->output;
    step->box_size = (uint64_t)volume * output->type.size;
    if (slab_dtype_is_variable(output->type))
        step->box_extra = (uint64_t)volume * SLAB_STRING_BYTES;
    if (output->sharded && step->sink == SLAB_SINK_OBJECTS)
        step->box_size += 64 + (uint64_t)(volume / slab_volume(output->chunk, s->rank)) *
                                   slab_shard_slot_size(output, s->compressor);
    return slab_space_cost(step->box_size, step->box_extra);
}

static uint64_t room_for_boxes(const search *s, const slab_step *step)
{
    return s->room - SLAB_MIN(s->room, step->shares.reads + step->shares.units);
}

/* The sizes of box to try, in elements: what fits once, then twice, and on by halves. 0 ends. */
static int64_t next_capacity(const search *s, slab_step step, int64_t before)
{
    uint64_t room = room_for_boxes(s, &step);
    int64_t low = 0, high = slab_volume(s->extent, s->rank);
    if (before) {
        if (before == 1 || (uint64_t)before * s->output->type.size < 2 * SMALLEST_BOX) return 0;
        high = before / 2 + before % 2;
        room /= 2;
    }
    high = SLAB_MIN(high, (int64_t)(room / s->output->type.size));
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (size_box(s, &step, middle) <= room)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Grows a box toward `wanted` in multiples of `unit`, fastest axes first. */
static bool grow(const search *s, int64_t *box, const int64_t *unit, const int64_t *wanted,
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
static bool shape_box(const search *s, int64_t *box, const int64_t *unit, const int64_t *other,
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

static double tiles_along(const search *s, const slab_step *step, const int64_t *box, int axis)
{
    int64_t length = s->output->shape[axis], chunk = s->output->chunk[axis];
    if (step->sink != SLAB_SINK_APPEND || axis != step->band_axis)
        return (double)slab_ceil_div(length, box[axis]);
    int64_t whole_chunks = length / chunk;
    return (double)whole_chunks * (double)slab_ceil_div(chunk, box[axis]) +
           (double)slab_ceil_div(length % chunk, box[axis]);
}

static uint64_t whole(double value)
{
    return value < 0x1p62 ? (uint64_t)ceil(value) : (uint64_t)1 << 62;
}

static double price_source(const search *s, slab_step *step, const int64_t *box)
{
    double touches = 1, grains = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        int64_t grain = s->grain.shape[axis];
        double once = (double)slab_ceil_div(s->output->shape[axis], grain);
        grains *= once;
        /* Boxes bound for scratch are cut where the source is. */
        touches *= step->sink == SLAB_SINK_SCRATCH ? once * (double)slab_ceil_div(grain, box[axis])
                                                   : slab_grain_touches(&s->grain, axis, box[axis]);
    }
    double overhang = (double)slab_volume(s->output->shape, s->rank) /
                      (grains * (double)slab_volume(s->grain.shape, s->rank));
    double bytes = touches * s->grain.bytes * overhang;
    step->rereads = touches > 1.5 * grains;
    step->totals.reads = whole(touches);
    step->totals.bytes_read = whole(round(bytes));
    return bytes * (FETCH_BYTE[s->grain.remote] + (s->grain.compressed ? DECODE_BYTE : 0)) +
           touches * REQUEST[s->grain.remote];
}

static double price_scratch(const search *s, slab_step *step, const int64_t *before,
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

/* Completes a step whose box is shaped, and returns its cost, or infinity if it does not fit. */
static double price_step(const search *s, slab_route *route, size_t pass)
{
    slab_step *step = &route->steps[pass];
    const int64_t *box = route->boxes[pass];
    int64_t volume = slab_volume(box, s->rank);
    double tasks = 1, objects = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        tasks *= tiles_along(s, step, box, axis);
        bool band = step->sink == SLAB_SINK_APPEND && axis == step->band_axis;
        objects *= (double)slab_ceil_div(s->output->shape[axis],
                                         band ? step->block_rows : s->output->object[axis]);
    }
    uint64_t one = size_box(s, step, volume), fitting = room_for_boxes(s, step) / one;
    if (!fitting || tasks > SLAB_MAX_TASKS) return INFINITY;
    double cost =
        pass ? price_scratch(s, step, route->boxes[pass - 1], box) : price_source(s, step, box);
    if (step->sink == SLAB_SINK_SCRATCH)
        objects = tasks * (double)slab_ceil_div(volume, step->group);
    if (step->sink == SLAB_SINK_APPEND) cost += s->bytes * APPEND_BYTE + objects * APPEND_BLOCK;
    step->totals.writes = whole(objects);

    /* Enough boxes at once that every thread has a unit to work on. */
    bool remote = s->grain.remote || s->machine->remote_target || s->machine->remote_scratch;
    double units = fmin((double)step->totals.reads, objects) / tasks;
    double busy = 2.0 * s->machine->threads * (remote ? REMOTE_IN_FLIGHT : 1) / units;
    step->shares.boxes = one * SLAB_MIN(fitting, SLAB_MAX(whole(busy), 2));

    double doublings = log2(fmax((double)volume * s->output->type.size / SMALLEST_BOX, 1));
    cost += tasks * TASK + s->bytes * BOX_DOUBLING * doublings;
    if (fitting == 1 || tasks == 1) cost += s->bytes * NO_OVERLAP;
    double workers = SLAB_MAX(s->machine->workers, 1);
    return cost * ceil(tasks / workers) * workers / tasks;
}

static void consider(search *s, slab_route *route)
{
    route->cost = 0;
    for (size_t pass = 0; pass < route->count; pass++) route->cost += price_step(s, route, pass);
    if (route->cost < s->best->cost) *s->best = *route;
}

static void try_direct(search *s)
{
    slab_route route = {.count = 1};
    equip(s, &route.steps[0]);
    for (int64_t capacity = 0; (capacity = next_capacity(s, route.steps[0], capacity));) {
        /* An object may be larger than the smallest box worth having. */
        if (!shape_box(s, route.boxes[0], s->output->object, s->grain.shape, s->extent, capacity))
            capacity = 1;
        consider(s, &route);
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

static void try_append(search *s)
{
    const slab_output *output = s->output;
    uint64_t chunk_bytes = slab_output_bytes(output, output->chunk);
    if (s->machine->workers || s->machine->remote_target || output->sharded ||
        !slab_blosc_by_blocks(s->compressor, output->type.size, chunk_bytes))
        return;
    int axis = 0;
    while (axis < s->rank - 1 && output->chunk[axis] == 1) axis++;
    int64_t row_bytes = (int64_t)chunk_bytes / output->chunk[axis], grain = s->grain.shape[axis];
    if (row_bytes > (int64_t)(16 * LARGEST_BLOCK)) return;

    int64_t unit[SLAB_MAX_RANK], limit[SLAB_MAX_RANK];
    memcpy(unit, output->chunk, sizeof *unit * s->rank);
    memcpy(limit, s->extent, sizeof limit);
    for (int64_t rows = slab_ceil_div(SMALLEST_BLOCK, row_bytes); rows < output->chunk[axis];
         rows *= 2) {
        slab_route route = {.count = 1, .steps = {{.sink = SLAB_SINK_APPEND, .band_axis = axis}}};
        slab_step *step = &route.steps[0];
        unit[axis] =
            rows > grain ? rows - rows % grain : slab_ceil_div(grain, slab_ceil_div(grain, rows));
        step->block_rows = rows_of_block(&unit[axis], row_bytes);
        limit[axis] = unit[axis];
        equip(s, step);
        for (int64_t capacity = 0; (capacity = next_capacity(s, *step, capacity));) {
            if (!shape_box(s, route.boxes[0], unit, s->grain.shape, limit, capacity)) break;
            consider(s, &route);
        }
    }
}

/* Boxes between the first and the last change shape by equal ratios, which keeps pieces largest. */
static void try_middles(search *s, const slab_route *ends)
{
    for (size_t count = 2; count <= SLAB_MAX_PASSES; count++) {
        slab_route route = *ends;
        route.count = count;
        route.steps[count - 1] = ends->steps[1];
        route.steps[count - 1].pass = count - 1;
        memcpy(route.boxes[count - 1], ends->boxes[1], sizeof route.boxes[0]);
        for (size_t pass = 1; pass < count - 1; pass++) {
            route.steps[pass] = (slab_step){.pass = pass, .sink = SLAB_SINK_SCRATCH};
            equip(s, &route.steps[pass]);
            for (int axis = 0; axis < s->rank; axis++) {
                int64_t first = ends->boxes[0][axis], last = ends->boxes[1][axis];
                double size = (double)first *
                              pow((double)last / (double)first, (double)pass / (double)(count - 1));
                int64_t small = SLAB_MIN(first, last);
                route.boxes[pass][axis] = SLAB_MAX((int64_t)(size + 1e-3) / small, 1) * small;
            }
        }
        consider(s, &route);
    }
}

static void try_scratch(search *s)
{
    if (slab_dtype_is_variable(s->output->type)) return;
    slab_route ends = {.steps = {{.sink = SLAB_SINK_SCRATCH}, {.pass = 1}}};
    equip(s, &ends.steps[0]);
    equip(s, &ends.steps[1]);
    search loose = *s; /* only the last box is in whole shards */
    memcpy(loose.extent, s->output->shape, sizeof *s->extent * s->rank);
    for (int64_t first = 0; (first = next_capacity(&loose, ends.steps[0], first));) {
        int64_t unit[SLAB_MAX_RANK], left = first;
        for (int axis = s->rank; axis-- > 0; left /= unit[axis])
            unit[axis] = SLAB_MIN(s->grain.shape[axis], left);
        shape_box(&loose, ends.boxes[0], unit, s->output->object, loose.extent, first);
        for (int64_t last = 0; (last = next_capacity(s, ends.steps[1], last));) {
            if (!shape_box(s, ends.boxes[1], s->output->object, ends.boxes[0], s->extent, last))
                last = 1;
            try_middles(s, &ends);
        }
    }
}

void slab_route_find(const slab_outputs *outputs, const slab_output *output,
                     const slab_machine *machine, uint64_t room, slab_route *out, uint64_t *needed)
{
    search s = {.output = output, .machine = machine, .compressor = outputs->compressor};
    s.rank = output->rank;
    s.room = room;
    s.best = out;
    s.appetite = slab_read_appetite(output->var);
    s.bytes = (double)slab_output_bytes(output, output->shape);
    slab_grain_of(output, &s.grain);
    int64_t least[SLAB_MAX_RANK];
    for (int axis = 0; axis < s.rank; axis++) {
        int64_t unit = output->sharded ? output->object[axis] : 1;
        s.extent[axis] = slab_ceil_div(output->shape[axis], unit) * unit;
        least[axis] = SLAB_MIN(output->object[axis], s.extent[axis]);
    }
    *out = (slab_route){.cost = INFINITY};
    for (int frugal = 0; frugal < 2 && !out->count; frugal++) {
        s.frugal = frugal;
        try_direct(&s);
        if (out->count && s.bytes < SMALLEST_BOX && !out->steps[0].rereads) break;
        try_append(&s);
        try_scratch(&s);
    }
    slab_step step = {0};
    s.frugal = true;
    equip(&s, &step);
    *needed = slab_shares_total(step.shares) + size_box(&s, &step, slab_volume(least, s.rank));
}
