#include "manifest/chunk_key.h"

static void add_number(slab_buf *out, int64_t number)
{
    char digits[20];
    size_t at = sizeof digits;
    do digits[--at] = (char)('0' + number % 10);
    while (number /= 10);
    slab_buf_add(out, digits + at, sizeof digits - at);
}

void slab_chunk_key_append(const slab_layout *layout, const int64_t *cell, slab_buf *out)
{
    bool prefixed = layout->keys == SLAB_KEYS_V3;
    if (prefixed || layout->rank == 0) slab_buf_text(out, prefixed ? "c" : "0");
    for (int axis = 0; axis < layout->rank; axis++) {
        if (prefixed || axis) slab_buf_text(out, layout->separator == '/' ? "/" : ".");
        add_number(out, cell[axis]);
    }
}

void slab_chunk_key_prefix(const slab_part *part, slab_buf *out)
{
    slab_buf_text(out, part->source->url);
    slab_buf_text(out, "/");
    slab_buf_text(out, part->map.path);
    if (part->map.path[0]) slab_buf_text(out, "/");
}

uint64_t slab_chunk_key_number(const slab_part *part, const int64_t *cell)
{
    uint64_t number = 0;
    for (int axis = 0; axis < part->layout->rank; axis++)
        number = number * (uint64_t)slab_layout_cells(part->layout, axis, part->extent[axis]) +
                 (uint64_t)cell[axis];
    return number;
}

void slab_chunk_key_cell(const slab_part *part, uint64_t number, int64_t *cell)
{
    for (int axis = part->layout->rank - 1; axis >= 0; axis--) {
        uint64_t cells = (uint64_t)slab_layout_cells(part->layout, axis, part->extent[axis]);
        cell[axis] = (int64_t)(number % cells);
        number /= cells;
    }
}
