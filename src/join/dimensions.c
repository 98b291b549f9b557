#include "join/dimensions.h"

#include "base/hash.h"
#include "base/mem.h"
#include "join/indexes.h"

#include <stdlib.h>

/* The labels of one index in some of the sources, whatever their order. */
typedef struct extent {
    slab_hash labels;
    slab_join_key low;
    slab_join_key high;
    size_t variant;
} extent;

/* How an index divides the sources. */
typedef struct division {
    int64_t *places; /* for each of the target's variables; those with equal labels have one */
    size_t count;    /* of places */
    bool apart;      /* their ranges do not meet */
} division;

static int compare_extents(const void *left, const void *right)
{
    const extent *a = left, *b = right;
    if (a->low != b->low) return a->low < b->low ? -1 : 1;
    return memcmp(&a->labels, &b->labels, sizeof a->labels);
}

static extent extent_of(const slab_join_index *index, size_t variant)
{
    const slab_join_segment *segment = index->variants[variant];
    extent out = {.low = -SLAB_NO_KEY, .high = SLAB_NO_KEY, .variant = variant};
    for (int64_t i = 0; i < segment->length; i++) {
        slab_hash one = slab_hash_of(&segment->keys[i], sizeof *segment->keys);
        out.labels = (slab_hash){out.labels.low + one.low, out.labels.high + one.high};
        out.low = SLAB_MIN(out.low, segment->keys[i]);
        out.high = SLAB_MAX(out.high, segment->keys[i]);
    }
    return out;
}

static slab_status divide(slab_join_state *state, const slab_join_var *target, division *out,
                          slab_error *err)
{
    slab_join_index index;
    *out = (division){.count = 1, .apart = true};
    SLAB_TRY(slab_join_index_load(state, target, &index, err));
    if (index.count == 1) return SLAB_OK;
    extent *extents = slab_arena_alloc(&state->arena, index.count, sizeof *extents);
    int64_t *by_variant = slab_arena_alloc(&state->arena, index.count, sizeof *by_variant);
    out->places = slab_arena_alloc(&state->arena, target->count, sizeof *out->places);
    if (!extents || !by_variant || !out->places) return slab_fail_memory(err);
    for (size_t v = 0; v < index.count; v++) extents[v] = extent_of(&index, v);
    qsort(extents, index.count, sizeof *extents, compare_extents);
    for (size_t v = 1; v < index.count; v++) {
        if (compare_extents(&extents[v - 1], &extents[v]) != 0) {
            out->count++;
            out->apart &= extents[v].low > extents[v - 1].high;
        }
        by_variant[extents[v].variant] = (int64_t)out->count - 1;
    }
    for (size_t i = 0; i < target->count; i++) out->places[i] = by_variant[index.variant_of[i]];
    return SLAB_OK;
}

/* Adds a level. Sources that lack its coordinate have a place of their own. */
static slab_status add_level(slab_join_levels *levels, const slab_join_var *target,
                             const division *by, slab_error *err)
{
    if (levels->count == SLAB_MAX_JOIN_DIMS)
        return slab_fail(err, SLAB_ERR_COMBINE, "the sources differ along more than %d dimensions",
                         SLAB_MAX_JOIN_DIMS);
    for (size_t i = 0; by->places && i < target->count; i++)
        levels->places[target->vars[i]->input->index][levels->count] = 1 + by->places[i];
    levels->dims[levels->count++] = target->name;
    return SLAB_OK;
}

static const slab_join_var *target_named(const slab_join_state *state, const char *name)
{
    for (size_t c = 0; name && c < state->target_count; c++)
        if (strcmp(state->targets[c]->name, name) == 0) return state->targets[c];
    return NULL;
}

/* Whether the values that were read so far show the target to differ between sources. */
static bool is_seen_to_differ(const slab_join_var *target)
{
    for (size_t i = 1; target && i < target->count; i++)
        if (!slab_hash_equal(target->vars[0]->digest, target->vars[i]->digest)) return true;
    return false;
}

/* After the likeliest dimension come all whose indexes cut the sources into tiles. */
static slab_status find_tiles(slab_join_state *state, slab_join_levels *levels, slab_error *err)
{
    const slab_join_var *likeliest = target_named(state, levels->dims[0]);
    /* Grids that overlap are only taken for tiles if nothing else tells the sources apart. */
    bool in_series = is_seen_to_differ(likeliest) || (levels->dims[0] && !likeliest);
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_var *target = state->targets[c];
        if (target == likeliest || strchr(target->name, '/') || !slab_join_is_index(target, false))
            continue;
        division by;
        SLAB_TRY(divide(state, target, &by, err));
        bool aligned =
            state->options.align != SLAB_ALIGN_EXACT && state->options.align != SLAB_ALIGN_WARN;
        bool overlapping = !in_series && (!aligned || state->options.overlap != SLAB_OVERLAP_ERROR);
        if (by.count > 1 && (by.apart || overlapping))
            SLAB_TRY(add_level(levels, target, &by, err));
    }
    return SLAB_OK;
}

static slab_status place_by_coordinates(slab_join_state *state, slab_join_levels *levels,
                                        slab_error *err)
{
    for (size_t k = 1; k < state->options.dim_count; k++) {
        const slab_join_var *target = target_named(state, state->options.dims[k]);
        if (!target || !slab_join_is_index(target, true))
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "the sources have no coordinate '%s' to be placed by; give them as "
                             "nested lists, with combine='nested'",
                             state->options.dims[k]);
        division by;
        SLAB_TRY(divide(state, target, &by, err));
        SLAB_TRY(add_level(levels, target, &by, err));
    }
    return SLAB_OK;
}

/* As in xarray the outermost lists are joined first, unless the inner ones are ragged. */
static void place_as_given(const slab_join_state *state, const slab_join_sources *sources,
                           slab_join_levels *levels)
{
    size_t rank = levels->count = state->options.dim_count, full = 1;
    for (size_t k = 0; k < rank; k++) {
        int64_t last = 0;
        for (size_t m = 0; m < sources->count; m++)
            last = SLAB_MAX(last, sources->places[m * rank + k]);
        if (!slab_mul(full, (size_t)last + 1, &full)) full = SIZE_MAX;
    }
    levels->incomplete = state->input_count < sources->count;
    for (size_t k = 0; k < rank; k++) {
        size_t from = full == state->input_count ? k : rank - 1 - k;
        levels->dims[k] = *state->options.dims[from] ? state->options.dims[from] : NULL;
        for (size_t m = 0; m < sources->count; m++)
            levels->places[m][k] = sources->places[m * rank + from];
    }
}

slab_status slab_join_find_levels(slab_join_state *state, const slab_join_sources *sources,
                                  slab_join_levels *out, slab_error *err)
{
    const slab_join_options *options = &state->options;
    const slab_join_input *best = state->inputs;
    for (size_t m = 0; m < state->input_count; m++)
        if (state->inputs[m].dim_score > best->dim_score) best = &state->inputs[m];
    *out = (slab_join_levels){.count = 1, .dims = {best->dim}, .found = !options->dim_count};
    if (options->dim_count > 1 || (!options->dim_count && !options->nested)) {
        out->places = slab_arena_alloc(&state->arena, sources->count, sizeof *out->places);
        if (!out->places) return slab_fail_memory(err);
        if (sources->places) {
            place_as_given(state, sources, out);
        } else {
            SLAB_TRY(slab_join_gather_vars(state, err));
            SLAB_TRY((out->found ? find_tiles : place_by_coordinates)(state, out, err));
        }
    }
    /* The names must outlive the sources that they came from. */
    for (size_t k = 0; k < out->count; k++)
        if (out->dims[k] && !(out->dims[k] = slab_arena_strdup(&state->arena, out->dims[k])))
            return slab_fail_memory(err);
    return SLAB_OK;
}
