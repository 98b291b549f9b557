#include "rechunk/sink/gather.h"

#include <string.h>

/* Bytes copied for one box before its neighbour has a turn. At worst each item is on a line of its
 * own, and those lines must stay in the second-level cache. */
#define TURN_BYTES 4096

typedef struct loop {
    int64_t count;
    int64_t from; /* strides in bytes */
    int64_t to;
} loop;

/* With a constant `run`, each copy compiles to a few vector moves. The CPU does not foresee such
 * strides, so the lines of this box's next turn are asked for on the way. */
static inline __attribute__((always_inline)) void copy_plane(uint8_t *to, const uint8_t *from,
                                                             loop outer, loop inner, size_t run)
{
    uintptr_t ahead = (uintptr_t)(outer.count * outer.from);
    for (int64_t i = 0; i < outer.count; i++) {
        uint8_t *out = to + i * outer.to;
        const uint8_t *in = from + i * outer.from;
#pragma GCC unroll 4
        for (int64_t j = 0; j < inner.count; j++) {
            if (run >= 32)
                __builtin_prefetch((void *)((uintptr_t)in + ahead + (uintptr_t)(j * inner.from)), 0,
                                   2);
            memcpy(out + j * inner.to, in + j * inner.from, run);
        }
    }
}

static void copy_loops(uint8_t *to, const uint8_t *from, const loop *loops, int count, size_t run)
{
    if (count > 2) {
        const loop *top = &loops[count - 1];
        for (int64_t i = 0; i < top->count; i++)
            copy_loops(to + i * top->to, from + i * top->from, loops, count - 1, run);
        return;
    }
    switch (run) {
    case 1: copy_plane(to, from, loops[1], loops[0], 1); break;
    case 2: copy_plane(to, from, loops[1], loops[0], 2); break;
    case 4: copy_plane(to, from, loops[1], loops[0], 4); break;
    case 8: copy_plane(to, from, loops[1], loops[0], 8); break;
    case 16: copy_plane(to, from, loops[1], loops[0], 16); break;
    case 32: copy_plane(to, from, loops[1], loops[0], 32); break;
    case 64: copy_plane(to, from, loops[1], loops[0], 64); break;
    case 128: copy_plane(to, from, loops[1], loops[0], 128); break;
    default: copy_plane(to, from, loops[1], loops[0], run);
    }
}

/* Copies `part`, which lies in both, from the C-order box `tile` at `from`. */
static void copy_part(const slab_gather_target *target, const slab_box *tile, const uint8_t *from,
                      const slab_box *part, size_t item_size)
{
    loop loops[SLAB_MAX_RANK]; /* innermost first */
    loops[0] = loops[1] = (loop){1, 0, 0};
    int count = 0;
    int64_t run = (int64_t)item_size, from_stride = run, to_stride = run;
    uint8_t *to = target->out;
    for (int axis = part->rank; axis-- > 0;) {
        from += (part->start[axis] - tile->start[axis]) * from_stride;
        to += (part->start[axis] - target->box.start[axis]) * to_stride;
        if (from_stride == run && to_stride == run)
            run *= part->size[axis];
        else if (part->size[axis] > 1)
            loops[count++] = (loop){part->size[axis], from_stride, to_stride};
        from_stride *= tile->size[axis];
        to_stride *= target->box.size[axis];
    }
    copy_loops(to, from, loops, count, (size_t)run);
}

static void copy_within(const slab_tiled_buffer *source, const slab_gather_target *target,
                        const slab_box *within)
{
    slab_box wanted, part, tile;
    if (!slab_box_intersect(&target->box, within, &wanted)) return;
    if (!source->tiling) {
        copy_part(target, &source->box, source->data, &wanted, source->item_size);
        return;
    }
    slab_pieces parts;
    slab_pieces_of(source->tiling, &wanted, &parts);
    for (int64_t i = 0; i < parts.count; i++) {
        slab_tiles_at(source->tiling, slab_pieces_at(&parts, i, &part), &tile);
        slab_box_intersect(&tile, &source->box, &tile);
        size_t offset = (size_t)slab_piece_offset(&source->box, &tile) * source->item_size;
        copy_part(target, &tile, source->data + offset, &part, source->item_size);
    }
}

void slab_gather(const slab_tiled_buffer *source, const slab_gather_target *targets, size_t count)
{
    if (count == 0) return;
    /* Turns are taken along the slowest axis of the largest box. */
    const slab_box *model = &targets[0].box;
    for (size_t i = 1; i < count; i++) {
        if (slab_volume(targets[i].box.size, model->rank) > slab_volume(model->size, model->rank))
            model = &targets[i].box;
    }
    int axis = 0;
    while (axis < model->rank - 1 && model->size[axis] == 1) axis++;
    int64_t row = slab_volume(model->size + axis + 1, model->rank - axis - 1);
    int64_t start = INT64_MAX, stop = 0;
    for (size_t i = 0; i < count; i++) {
        start = SLAB_MIN(start, targets[i].box.start[axis]);
        stop = SLAB_MAX(stop, targets[i].box.start[axis] + targets[i].box.size[axis]);
    }
    slab_box turn = source->box;
    start = SLAB_MAX(start, turn.start[axis]);
    stop = SLAB_MIN(stop, turn.start[axis] + turn.size[axis]);
    int64_t rows = SLAB_MAX(1, TURN_BYTES / (row * (int64_t)source->item_size));
    if (count == 1 || axis == model->rank - 1) rows = stop - start;
    for (; start < stop; start += rows) {
        turn.start[axis] = start;
        turn.size[axis] = SLAB_MIN(rows, stop - start);
        for (size_t i = 0; i < count; i++) copy_within(source, &targets[i], &turn);
    }
}

void slab_gather_padded(const slab_tiled_buffer *source, const slab_gather_target *targets,
                        size_t count, const void *fill)
{
    for (size_t i = 0; i < count; i++) {
        const slab_box *box = &targets[i].box;
        int64_t volume = slab_volume(box->size, box->rank);
        slab_box held;
        if (slab_box_intersect(box, &source->box, &held) &&
            slab_volume(held.size, held.rank) == volume)
            continue;
        size_t size = (size_t)volume * source->item_size;
        memcpy(targets[i].out, fill, source->item_size);
        for (size_t done = source->item_size; done < size; done *= 2)
            memcpy(targets[i].out + done, targets[i].out, SLAB_MIN(done, size - done));
    }
    slab_gather(source, targets, count);
}

bool slab_all_fill(const uint8_t *data, size_t size, const void *fill, size_t item_size)
{
    return memcmp(data, fill, item_size) == 0 &&
           memcmp(data, data + item_size, size - item_size) == 0;
}
