/* Putting the segments of a sequence in order, and settling where they overlap. */
#include "join/internal.h"

#include "base/mem.h"

#include <stdlib.h>

typedef struct step {
    slab_join_key key;
    size_t rank; /* of its segment */
    int64_t position;
} step;

typedef struct order_ctx {
    const slab_join_state *state;
    slab_join_sequence *sequence;
    size_t capacity; /* of the sequence's runs */
    slab_join_key_rule rule;
} order_ctx;

static int compare_places(const void *left, const void *right)
{
    const slab_join_input *a = (*(slab_join_segment *const *)left)->input;
    const slab_join_input *b = (*(slab_join_segment *const *)right)->input;
    if (a->place != b->place) return a->place < b->place ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static int compare_starts(const void *left, const void *right)
{
    const slab_join_segment *a = *(slab_join_segment *const *)left,
                            *b = *(slab_join_segment *const *)right;
    if (a->low != b->low) return a->low < b->low ? -1 : 1;
    return (a->input->index > b->input->index) - (a->input->index < b->input->index);
}

static int compare_positions(const void *left, const void *right)
{
    const step *a = left, *b = right;
    if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static int compare_keys(const void *left, const void *right)
{
    const step *a = left, *b = right;
    return a->key == b->key ? compare_positions(a, b) : a->key < b->key ? -1 : 1;
}

slab_status slab_join_add_run(slab_join_sequence *sequence, size_t *capacity,
                              const slab_join_segment *segment, int64_t skip, int64_t length,
                              slab_error *err)
{
    slab_join_run *last = sequence->run_count ? &sequence->runs[sequence->run_count - 1] : NULL;
    int64_t at = sequence->length;
    if (!slab_add(at, length, &sequence->length))
        return slab_fail(err, SLAB_ERR_FORMAT, "the joined dimension is too long");
    if (last && last->segment == segment && last->skip + last->length == skip &&
        last->at + last->length == at) {
        last->length += length;
        return SLAB_OK;
    }
    SLAB_TRY(
        slab_grow((void *)&sequence->runs, capacity, sequence->run_count + 1, sizeof *last, err));
    sequence->runs[sequence->run_count++] = (slab_join_run){segment, skip, length, at};
    return SLAB_OK;
}

static slab_status add_run(order_ctx *self, const slab_join_segment *segment, int64_t skip,
                           int64_t length, slab_error *err)
{
    return slab_join_add_run(self->sequence, &self->capacity, segment, skip, length, err);
}

/* `later` has `key`, and `earlier` has or spans it. */
static slab_status refuse(const order_ctx *self, const slab_join_segment *earlier,
                          const slab_join_segment *later, slab_join_key key, slab_error *err)
{
    const char *first = earlier->input->manifest->source;
    const char *second = later->input->manifest->source;
    int64_t position = 0;
    while (later->keys[position] != key) position++;
    char value[64];
    slab_join_format_step(later, position, value);
    /* Where one lies within the other, 'first' or 'last' might leave nothing of it. */
    bool within = (later->low >= earlier->low && later->high <= earlier->high) ||
                  (earlier->low >= later->low && earlier->high <= later->high);
    const char *advice =
        strcmp(first, second) == 0 ? "the same source is given twice"
        : within ? "for members of an ensemble set concat_dim to a new dimension such as 'member'; "
                   "if one replaces the other, leave that out"
                 : "set overlap to 'first', 'last', 'given' or 'keep' to join them all the same";
    return slab_fail(err, SLAB_ERR_COMBINE, "%s and %s overlap at %s %s in variable '%s'; %s",
                     first, second, later->key->var->name, value, self->sequence->first_var->name,
                     advice);
}

/* Of the sorted `steps` with one key, leaves those of one segment. */
static slab_status drop_repeats(const order_ctx *self, step *steps, size_t *count, slab_error *err)
{
    slab_join_segment *const *segments = self->sequence->segments;
    slab_overlap overlap = self->rule.overlap;
    size_t kept = 0;
    for (size_t start = 0, stop = 0; start < *count; start = stop) {
        slab_join_key key = steps[start].key;
        while (stop < *count && steps[stop].key == key) stop++;
        size_t first = steps[start].rank, last = steps[stop - 1].rank;
        if (key == SLAB_NO_KEY && self->rule.ranged)
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "%s overlaps another source and has missing values in '%s', so its "
                             "steps cannot be put in order",
                             segments[first]->input->manifest->source,
                             segments[first]->key->var->name);
        if (key != SLAB_NO_KEY && first != last && overlap == SLAB_OVERLAP_ERROR)
            return refuse(self, segments[first], segments[last], key, err);
        size_t winner = overlap == SLAB_OVERLAP_LAST ? last : first;
        for (size_t i = start; i < stop && overlap == SLAB_OVERLAP_GIVEN; i++)
            if (segments[steps[i].rank]->input->index > segments[winner]->input->index)
                winner = steps[i].rank;
        for (size_t i = start; i < stop; i++) {
            if (key == SLAB_NO_KEY || steps[i].rank == winner) steps[kept++] = steps[i];
        }
    }
    *count = kept;
    return SLAB_OK;
}

/* Adds the segments from `start` to `stop` step by step. */
static slab_status merge(order_ctx *self, size_t start, size_t stop, slab_error *err)
{
    slab_join_segment *const *segments = self->sequence->segments;
    size_t total = 0, count = 0;
    for (size_t t = start; t < stop; t++) total += (size_t)segments[t]->length;
    step *steps = slab_calloc(total, sizeof *steps);
    if (!steps) return slab_fail_memory(err);
    for (size_t t = start; t < stop; t++) {
        for (int64_t i = 0; i < segments[t]->length; i++) {
            steps[count++] = (step){segments[t]->keys[i], t, i};
        }
    }
    qsort(steps, count, sizeof *steps, compare_keys);
    slab_status rc = drop_repeats(self, steps, &count, err);
    if (rc == SLAB_OK && !self->rule.ranged) qsort(steps, count, sizeof *steps, compare_positions);
    for (size_t i = 0; i < count && rc == SLAB_OK; i++)
        rc = add_run(self, segments[steps[i].rank], steps[i].position, 1, err);
    slab_free(steps);
    return rc;
}

static slab_status add_by_ranges(order_ctx *self, slab_error *err)
{
    slab_join_segment *const *segments = self->sequence->segments;
    size_t count = self->sequence->segment_count;
    for (size_t start = 0, stop = 1; start < count; start = stop++) {
        slab_join_key high = segments[start]->high;
        for (; stop < count && segments[stop]->low <= high; stop++) {
            if (self->rule.overlap == SLAB_OVERLAP_ERROR)
                return refuse(self, segments[start], segments[stop], segments[stop]->low, err);
            if (segments[stop]->high > high) high = segments[stop]->high;
        }
        SLAB_TRY(stop - start == 1 ? add_run(self, segments[start], 0, segments[start]->length, err)
                                   : merge(self, start, stop, err));
    }
    return SLAB_OK;
}

static slab_status find_runs(order_ctx *self, const slab_join_key_rule *rule, slab_error *err)
{
    slab_join_segment **segments = self->sequence->segments;
    size_t count = self->sequence->segment_count;
    bool sorts = rule->sorts && count > 1;
    for (size_t t = 0; t < count && sorts; t++) {
        if (segments[t]->low != SLAB_NO_KEY) continue;
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "%s has no valid value in '%s', so its place is unknown; set combine to "
                         "'nested' to join in the order given",
                         segments[t]->input->manifest->source, segments[t]->key->var->name);
    }
    /* A group with nothing to order it follows the groups before it. */
    if (sorts || !rule->keyed)
        qsort(segments, count, sizeof *segments, sorts ? compare_starts : compare_places);
    /* In the order given, only times must not repeat: other coordinates often just count. */
    bool may_repeat = rule->overlap == SLAB_OVERLAP_KEEP ||
                      (rule->overlap == SLAB_OVERLAP_ERROR && !rule->sorts && !rule->dated);
    if (rule->keyed && count > 1 && !may_repeat)
        return self->rule.ranged ? add_by_ranges(self, err) : merge(self, 0, count, err);
    for (size_t t = 0; t < count; t++)
        SLAB_TRY(add_run(self, segments[t], 0, segments[t]->length, err));
    return SLAB_OK;
}

/* Scripts rely on xarray to join times that are text, which it does not compare, and to put sources
 * of the very same times one after the other when they are listed so. */
static bool repeats_on_purpose(const slab_join_sequence *sequence, const slab_join_key_rule *rule)
{
    const slab_join_segment *first = sequence->segments[0];
    bool same = !rule->sorts;
    for (size_t t = 1; t < sequence->segment_count && same; t++) {
        const slab_join_segment *other = sequence->segments[t];
        same = other->low == first->low && other->high == first->high &&
               strcmp(other->input->manifest->source, first->input->manifest->source) != 0;
    }
    return same || rule->text;
}
slab_status slab_join_order_sequence(slab_join_state *state, slab_join_sequence *sequence,
                                     const slab_join_key_rule *rule, slab_error *err)
{
    order_ctx self = {.state = state, .sequence = sequence, .rule = *rule};
    slab_error cause;
    slab_status rc = find_runs(&self, rule, &cause);
    if (rc == SLAB_ERR_COMBINE && rule->overlap == SLAB_OVERLAP_ERROR &&
        repeats_on_purpose(sequence, rule)) {
        slab_warn(&state->engine.warner, "steps repeat in the join: %s", cause.message);
        self.rule.overlap = SLAB_OVERLAP_KEEP;
        sequence->run_count = 0;
        sequence->length = 0;
        rc = find_runs(&self, &self.rule, &cause);
    }
    if (rc != SLAB_OK) slab_error_copy(err, &cause);
    if (sequence->runs && !slab_arena_adopt(&state->arena, sequence->runs) && rc == SLAB_OK)
        rc = slab_fail_memory(err);
    return rc;
}
