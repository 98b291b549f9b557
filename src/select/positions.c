#include "select/positions.h"

#include "base/checked.h"
#include "base/mem.h"

#include <stdlib.h>

#define MAX_POSITIONS ((size_t)1 << 24)

slab_status slab_positions_add(slab_positions *positions, int64_t position, slab_error *err)
{
    if (positions->count == MAX_POSITIONS)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "it lists more than %zu positions", MAX_POSITIONS);
    SLAB_TRY(slab_grow((void *)&positions->items, &positions->capacity, positions->count + 1,
                       sizeof position, err));
    positions->items[positions->count++] = position;
    return SLAB_OK;
}

slab_status slab_positions_add_all(slab_positions *positions, const slab_index *index,
                                   slab_error *err)
{
    for (int64_t i = 0; i < index->count; i++)
        SLAB_TRY(slab_positions_add(positions, slab_positions_at(index, i), err));
    return SLAB_OK;
}

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void slab_positions_sort(slab_positions *positions, size_t first)
{
    if (positions->count > first)
        qsort(positions->items + first, positions->count - first, sizeof(int64_t), compare);
}

void slab_positions_thin(slab_positions *positions, size_t first, int64_t step)
{
    int64_t *items = positions->items;
    size_t end = positions->count, stride = step < 0 ? -(size_t)step : (size_t)step;
    for (size_t i = first, k = end; step < 0 && i + 1 < k; i++, k--) {
        int64_t item = items[i];
        items[i] = items[k - 1];
        items[k - 1] = item;
    }
    positions->count = first;
    for (size_t i = first; i < end; i += stride) items[positions->count++] = items[i];
}

slab_status slab_positions_to_index(slab_positions *positions, slab_arena *arena, slab_index *out,
                                    slab_error *err)
{
    int64_t *items = positions->items, count = (int64_t)positions->count;
    int64_t step = count > 1 ? items[1] - items[0] : 1;
    bool even = step != 0;
    *positions = (slab_positions){0};
    for (int64_t i = 2; i < count && even; i++) even = items[i] - items[i - 1] == step;
    if (!even) {
        *out = (slab_index){.step = 1, .count = count, .list = items};
        return slab_arena_adopt(arena, items) ? SLAB_OK : slab_fail_memory(err);
    }
    *out = (slab_index){.start = count ? items[0] : 0, .step = step, .count = count};
    slab_free(items);
    return SLAB_OK;
}

slab_status slab_positions_one(__int128 position, int64_t length, slab_index *out, slab_error *err)
{
    if (position < -length || position >= length)
        return slab_fail(err, SLAB_ERR_INDEX, "position %.20Lg is outside a length of %lld",
                         (long double)position, (long long)length);
    int64_t start = (int64_t)position + (position < 0 ? length : 0);
    *out = (slab_index){.start = start, .step = 1, .count = 1};
    return SLAB_OK;
}

static __int128 slice_end(__int128 value, int64_t length, bool backward)
{
    if (value < 0) value += length;
    return SLAB_MIN(SLAB_MAX(value, -(int)backward), length - backward);
}

slab_status slab_positions_slice(const __int128 *start, const __int128 *stop, __int128 step,
                                 int64_t length, slab_index *out, slab_error *err)
{
    if (step == 0) return slab_fail(err, SLAB_ERR_ARGUMENT, "a step cannot be 0");
    bool backward = step < 0;
    __int128 first = start ? slice_end(*start, length, backward) : backward ? length - 1 : 0;
    __int128 end = stop ? slice_end(*stop, length, backward) : backward ? -1 : length;
    __int128 span = backward ? first - end : end - first;
    int64_t count = span > 0 ? (int64_t)((span - 1) / (backward ? -step : step)) + 1 : 0;
    *out = (slab_index){.start = count > 0 ? (int64_t)first : 0,
                        .step = count > 1 ? (int64_t)step : 1,
                        .count = count};
    return SLAB_OK;
}
