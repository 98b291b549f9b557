#include "reduce/histogram.h"

#include "reduce/pass.h"
#include "reduce/ranks.h"
#include "reduce/rows.h"

#include <math.h>

/* One of the two values that a quantile lies between. Those of a cell's group are side by side. */
typedef struct target {
    uint64_t prefix; /* the digits of its key that are known */
    int64_t rank;    /* among the values with that prefix */
    int64_t count;   /* of the group's values; 0 if the quantile is NaN */
    bool shared;     /* the target before has the same prefix, and counts for both */
} target;

typedef struct histogram {
    const slab_reduce_plan *plan;
    const slab_box *column;
    size_t per_group; /* targets */
    size_t bins;      /* of each target */
    target *targets;
    _Atomic int64_t *counts;
    int unknown; /* bits of a key before this pass, */
    int left;    /* and after it */
} histogram;

uint64_t slab_histogram_cell_bytes(const slab_reduce_spec *spec, int digit_bits)
{
    uint64_t targets = 2 * (uint64_t)slab_reduce_layers(spec, SLAB_STAT_QUANTILE);
    return targets * (sizeof(target) + (sizeof(int64_t) << digit_bits));
}

int slab_histogram_passes(const slab_reduce_spec *spec, int digit_bits)
{
    return (int)slab_ceil_div(8 * (int64_t)spec->loaded.size, digit_bits);
}

/* False for NaN. */
static inline bool key_at(const void *values, size_t i, bool single, uint64_t *key)
{
    uint64_t sign = (uint64_t)1 << (single ? 31 : 63), bits = 0;
    uint32_t half;
    if (single) {
        memcpy(&half, (const float *)values + i, sizeof half);
        bits = half;
    } else {
        memcpy(&bits, (const double *)values + i, sizeof bits);
    }
    *key = bits ^ (bits & sign ? sign | (sign - 1) : sign);
    return (bits & ~sign) <= (single ? 0x7f800000 : 0x7ff0000000000000);
}

static double value_of(uint64_t key, bool single)
{
    uint64_t sign = (uint64_t)1 << (single ? 31 : 63),
             bits = key ^ (key & sign ? sign : sign | (sign - 1));
    float narrow;
    double wide;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return single ? narrow : wide;
}

/* Neighbours mostly share a bin, so a run of them is added at once. */
static void count_piece(void *arg, const slab_reduce_piece *piece)
{
    const histogram *h = arg;
    const slab_reduce_spec *spec = &h->plan->spec;
    size_t step = piece->same_cell ? 0 : (size_t)spec->asked.group_count * h->per_group;
    size_t first = (size_t)(piece->cell * spec->asked.group_count + piece->group) * h->per_group;
    uint64_t digits = ((uint64_t)1 << (h->unknown - h->left)) - 1, key;
    for (size_t k = first; k < first + h->per_group; k++) {
        if (!step && h->targets[k].shared) continue;
        size_t last = 0;
        int64_t run = 0;
        for (size_t i = 0, t = k; i < piece->count; i++, t += step) {
            if (!key_at(piece->data, i, spec->loaded.size == 4, &key) || h->targets[t].shared ||
                key >> 1 >> (h->unknown - 1) != h->targets[t].prefix)
                continue;
            size_t bin = t * h->bins + (key >> h->left & digits);
            if (run && bin != last)
                atomic_fetch_add_explicit(&h->counts[last], run, memory_order_relaxed);
            run = bin == last ? run + 1 : 1;
            last = bin;
        }
        if (run) atomic_fetch_add_explicit(&h->counts[last], run, memory_order_relaxed);
    }
}

static slab_status count_box(void *arg, const slab_reduce_values *values, void *room,
                             slab_error *err)
{
    (void)room, (void)err;
    const histogram *h = arg;
    slab_reduce_values_walk(&h->plan->spec, &h->plan->order, values, h->column, count_piece, arg);
    return SLAB_OK;
}

/* After the first pass, in which a group's first target counted all its values. */
static void set_ranks(const histogram *h, size_t first, int64_t members)
{
    const slab_reduce_spec *spec = &h->plan->spec;
    int64_t count = 0;
    for (size_t bin = 0; bin < h->bins; bin++) count += h->counts[first * h->bins + bin];
    if (spec->asked.keep_nan && count < members) return;
    for (size_t k = 0; count && k < h->per_group; k++) {
        slab_ranks ranks = slab_ranks_of(spec->method, spec->asked.q[k / 2], count);
        h->targets[first + k].rank = k % 2 ? ranks.high : ranks.low;
        h->targets[first + k].count = count;
    }
}

static slab_status learn_digits(const histogram *h, size_t first, slab_error *err)
{
    const _Atomic int64_t *counts = &h->counts[first * h->bins];
    for (size_t k = first; k < first + h->per_group && h->targets[k].count; k++) {
        target *t = &h->targets[k];
        if (!t->shared) counts = &h->counts[k * h->bins];
        size_t bin = 0;
        for (; bin < h->bins && t->rank >= counts[bin]; bin++) t->rank -= counts[bin];
        if (bin == h->bins)
            return slab_fail(err, SLAB_ERR_CHANGED, "the values changed between two passes");
        t->prefix = t->prefix << (h->unknown - h->left) | bin;
        t->shared = k > first && t->prefix == t[-1].prefix;
    }
    return SLAB_OK;
}

static void store_all(const histogram *h, const slab_reduce_results *results)
{
    const slab_reduce_spec *spec = &h->plan->spec;
    const slab_reduction *asked = &spec->asked;
    slab_box cells = slab_reduce_cells_of(spec, h->column), cell;
    const target *t = h->targets;
    for (int64_t i = 0; i < slab_volume(cells.size, cells.rank); i++) {
        slab_box_run(&cells, i, 1, &cell);
        int64_t out = slab_rows_offset(&cell, results->region.start, results->strides);
        for (int64_t group = 0; group < asked->group_count; group++) {
            for (size_t k = 0; k < asked->q_count; k++, t += 2) {
                bool single = spec->loaded.size == 4;
                double value =
                    !t->count ? NAN
                              : slab_ranks_between(
                                    value_of(t[0].prefix, single), value_of(t[1].prefix, single),
                                    slab_ranks_of(spec->method, asked->q[k], t->count).share);
                slab_reduce_results_store(results, spec, SLAB_STAT_QUANTILE,
                                          (int64_t)k * asked->group_count + group, out, &value,
                                          SLAB_DTYPE(FLOAT, 8), 1);
            }
        }
    }
}

slab_status slab_histogram_reduce(slab_reduce_plan *plan, const slab_box *column, void *memory,
                                  const slab_reduce_results *results, slab_error *err)
{
    const slab_reduce_spec *spec = &plan->spec;
    size_t groups =
        (size_t)(slab_reduce_cell_strides(spec, column->size, NULL) * spec->asked.group_count);
    histogram h = {plan, column, 2 * spec->asked.q_count, (size_t)1 << plan->digit_bits,
                   .targets = memory};
    size_t targets = groups * h.per_group;
    h.counts = (_Atomic int64_t *)(h.targets + targets);
    for (size_t i = 0; i < targets; i++) h.targets[i] = (target){.shared = i % h.per_group};
    int bits = 8 * (int)spec->loaded.size;
    for (h.unknown = bits; h.unknown > 0; h.unknown = h.left) {
        h.left = SLAB_MAX(h.unknown - plan->digit_bits, 0);
        memset((void *)h.counts, 0, targets * h.bins * sizeof *h.counts);
        SLAB_TRY(slab_reduce_pass_over(plan, column, h.unknown == bits ? results : NULL, count_box,
                                       &h, err));
        for (size_t i = 0; i < groups; i++) {
            if (h.unknown == bits)
                set_ranks(&h, i * h.per_group, spec->members[i % (size_t)spec->asked.group_count]);
            SLAB_TRY(learn_digits(&h, i * h.per_group, err));
        }
    }
    store_all(&h, results);
    return SLAB_OK;
}
