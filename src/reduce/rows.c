#include "reduce/rows.h"

#include <string.h>

void slab_rows_init(slab_rows *rows, const int64_t *size, int inner, int outermost,
                    const int64_t *const *strides, int arrays)
{
    *rows = (slab_rows){.length = 1, .arrays = arrays, .size = size, .strides = strides};
    if (inner < 0) return;
    rows->length = size[inner];
    for (int i = 0; i < arrays; i++) rows->step[i] = strides[i][inner];
    for (rows->outer = inner; rows->outer > outermost; rows->outer--) {
        int axis = rows->outer - 1;
        for (int i = 0; size[axis] > 1 && i < arrays; i++)
            if (strides[i][axis] != rows->step[i] * rows->length) return;
        rows->length *= size[axis];
    }
}

void slab_rows_longest(slab_rows *rows, const slab_box *box, const int64_t *const *strides,
                       int arrays)
{
    int inner = box->rank - 1;
    while (inner >= 0 && box->size[inner] == 1) inner--;
    slab_rows_init(rows, box->size, inner, 0, strides, arrays);
}

bool slab_rows_next(slab_rows *rows)
{
    for (int axis = rows->outer; axis-- > 0;) {
        bool wraps = ++rows->index[axis] == rows->size[axis];
        int64_t move = wraps ? 1 - rows->size[axis] : 1;
        for (int i = 0; i < rows->arrays; i++) rows->at[i] += move * rows->strides[i][axis];
        if (!wraps) return true;
        rows->index[axis] = 0;
    }
    return false;
}

int64_t slab_rows_offset(const slab_box *box, const int64_t *origin, const int64_t *strides)
{
    int64_t offset = 0;
    for (int axis = 0; axis < box->rank; axis++)
        offset += (box->start[axis] - (origin ? origin[axis] : 0)) * strides[axis];
    return offset;
}

static inline void copy_each(uint8_t *to, const uint8_t *from, const slab_rows *rows, size_t item)
{
    size_t to_step = (size_t)rows->step[0] * item, from_step = (size_t)rows->step[1] * item;
    for (int64_t i = rows->length; i-- > 0; to += to_step, from += from_step)
        memcpy(to, from, item);
}

void slab_rows_copy(void *to, const int64_t *to_strides, const void *from,
                    const int64_t *from_strides, const slab_box *box, size_t item)
{
    const int64_t *strides[] = {to_strides, from_strides};
    slab_rows rows;
    slab_rows_longest(&rows, box, strides, 2);
    do {
        uint8_t *target = (uint8_t *)to + (size_t)rows.at[0] * item;
        const uint8_t *source = (const uint8_t *)from + (size_t)rows.at[1] * item;
        if (rows.step[0] == 1 && rows.step[1] == 1)
            memcpy(target, source, (size_t)rows.length * item);
        else if (item == 4)
            copy_each(target, source, &rows, 4);
        else if (item == 8)
            copy_each(target, source, &rows, 8);
        else
            copy_each(target, source, &rows, item);
    } while (slab_rows_next(&rows));
}
