/* Finding which sources follow one another, and which lie side by side.
 *
 * The targets are taken from the fewest input variables up. Those of a target's sources that do not
 * make up sequence found already are a new sequence. All sequence of a group must then have the
 * same steps. */
#include "join/pad.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/tolerance.h"

#include <math.h>
#include <stdlib.h>

static int compare_scopes(const slab_join_segment *a, const slab_join_segment *b)
{
    if (a->scope_size != b->scope_size) return a->scope_size < b->scope_size ? -1 : 1;
    return memcmp(a->scope, b->scope, a->scope_size);
}

static size_t filled_count(const slab_join_var *target)
{
    size_t count = 0;
    for (size_t i = 0; i < target->count; i++) count += target->vars[i]->segment->length > 0;
    return count;
}

typedef struct ranked {
    slab_join_var *target;
    size_t filled;
    size_t index;
} ranked;

/* How likely a variable is to be data, which is what messages should name. */
static int weight(const slab_join_input_var *input_var)
{
    return input_var == input_var->segment->coordinate || input_var->parent ? -1
                                                                            : input_var->var->rank;
}

static int compare_ranked(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    const slab_join_input_var *first = a->target->vars[0], *second = b->target->vars[0];
    int by_scope = compare_scopes(first->segment, second->segment);
    if (by_scope) return by_scope;
    if (a->filled != b->filled) return a->filled < b->filled ? -1 : 1;
    if (weight(first) != weight(second)) return weight(second) - weight(first);
    return (a->index > b->index) - (a->index < b->index);
}

static bool is_held(const slab_join_sequence *sequence, size_t mark)
{
    for (size_t t = 0; t < sequence->segment_count; t++) {
        if (sequence->segments[t]->mark < mark) return false;
    }
    return true;
}

/* `found` has room for every sequence of the scope. */
static slab_status find_sequences(slab_join_scope *self, slab_join_var *target,
                                  slab_join_sequence **found, slab_error *err)
{
    slab_arena *arena = &self->state->arena;
    size_t held = ++self->state->mark, covered = ++self->state->mark, count = 0, left = 0;
    bool empty = filled_count(target) == 0;
    for (size_t i = 0; i < (empty ? 1 : target->count); i++) {
        slab_join_segment *segment = target->vars[i]->segment;
        if (empty || segment->length > 0) segment->mark = held;
    }
    for (size_t i = 0; i < target->count; i++) {
        for (slab_join_sequence *led = target->vars[i]->segment->leading; led;
             led = led->next_led) {
            if (!is_held(led, held)) continue;
            found[count++] = led;
            for (size_t t = 0; t < led->segment_count; t++) led->segments[t]->mark = covered;
        }
    }
    for (size_t i = 0; i < target->count; i++) left += target->vars[i]->segment->mark == held;
    if (left > 0) {
        slab_join_sequence *sequence = slab_arena_alloc(arena, 1, sizeof *sequence);
        slab_join_segment **segments = slab_arena_alloc(arena, left, sizeof *segments);
        if (!sequence || !segments) return slab_fail_memory(err);
        *sequence =
            (slab_join_sequence){.segments = segments, .first_var = target, .repeats = count > 0};
        for (size_t i = 0; i < target->count; i++) {
            slab_join_segment *segment = target->vars[i]->segment;
            if (segment->mark == held) segments[sequence->segment_count++] = segment;
        }
        sequence->next_led = segments[0]->leading;
        found[count++] = self->sequences[self->sequence_count++] = segments[0]->leading = sequence;
    }
    target->sequences = slab_arena_dup(arena, found, count * sizeof *found);
    target->sequence_count = count;
    return target->sequences ? SLAB_OK : slab_fail_memory(err);
}

/* A position in a sequence. */
typedef struct cursor {
    const slab_join_sequence *sequence;
    const slab_join_run *run;
    int64_t step; /* within the run */
} cursor;

static bool at_end(const cursor *at)
{
    return at->step == at->run->length;
}

static slab_join_key key_at(const cursor *at)
{
    return at->run->segment->keys[at->run->skip + at->step];
}

static void advance(cursor *at)
{
    if (++at->step < at->run->length || at->run + 1 == at->sequence->runs + at->sequence->run_count)
        return;
    at->run++;
    at->step = 0;
}

static const char *source_at(const cursor *at)
{
    return at->run->segment->input->manifest->source;
}

static bool holds(const cursor *at, const slab_join_var *target)
{
    return slab_manifest_find(at->run->segment->input->manifest, target->name) != NULL;
}

/* `a` and `b` are where two sequence part. */
static slab_status refuse_gap(cursor a, cursor b, slab_error *err)
{
    bool a_has = !at_end(&a) && (at_end(&b) || key_at(&a) < key_at(&b));
    cursor has = a_has ? a : b, lacks = a_has ? b : a;
    if (holds(&has, lacks.sequence->first_var) && !at_end(&lacks)) {
        has = a_has ? b : a;
        lacks = a_has ? a : b;
    }
    char value[64];
    slab_join_format_step(has.run->segment, has.run->skip + has.step, value);
    const char *name = lacks.sequence->first_var->name, *key = has.run->segment->key->var->name;
    if (holds(&has, lacks.sequence->first_var))
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "%s and %s overlap in variable '%s' but hold different variables, and "
                         "only the first has %s %s",
                         source_at(&has), source_at(&lacks), name, key, value);
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' is in %s but missing at %s %s, which %s has; set join to "
                     "'outer' to leave a gap, or leave it out with drop_variables",
                     name, source_at(&lacks), key, value, source_at(&has));
}

static double real_at(const cursor *at)
{
    const slab_join_input_var *key = at->run->segment->key;
    return slab_number_at(key->var, key->values, (size_t)(at->run->skip + at->step)).real;
}

/* What two float indexes may differ by, from the closest of this one's values. */
static double slack_within(const slab_join_sequence *sequence)
{
    double before = NAN, spacing = INFINITY;
    for (cursor at = {sequence, sequence->runs, 0}; !at_end(&at); advance(&at)) {
        double value = real_at(&at);
        if (value != before) spacing = fmin(spacing, fabs(value - before));
        before = value;
    }
    return slab_cf_slack(0, spacing, true);
}

static slab_status check_alike(const slab_join_scope *self, const slab_join_sequence *first,
                               const slab_join_sequence *other, slab_error *err)
{
    cursor a = {first, first->runs, 0}, b = {other, other->runs, 0};
    if (self->rule.keyed) {
        double slack = self->rule.real ? slack_within(first) : -1;
        for (; !at_end(&a) && !at_end(&b); advance(&a), advance(&b))
            if (key_at(&a) != key_at(&b) &&
                !(slack > 0 && fabs(real_at(&a) - real_at(&b)) <= slack))
                break;
        return at_end(&a) && at_end(&b) ? SLAB_OK : refuse_gap(a, b, err);
    }
    /* Without keys, nothing says that a variable's second sequence is the same steps again. */
    if (other->repeats) {
        const slab_join_sequence *original = other->first_var->sequences[0];
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "variable '%s' is in %s but missing from %s; set join to 'outer' to leave "
                         "a gap, or leave it out with drop_variables",
                         original->first_var->name, original->segments[0]->input->manifest->source,
                         source_at(&b));
    }
    if (first->length == other->length) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' has %lld steps along '%s', from %s on, but variable '%s' has "
                     "%lld, from %s on",
                     first->first_var->name, (long long)first->length, self->state->dim,
                     source_at(&a), other->first_var->name, (long long)other->length,
                     source_at(&b));
}

static void place(slab_join_state *state, slab_join_input *input)
{
    if (!state->first) state->first = input;
    if (input->place == SIZE_MAX) input->place = state->placed++;
}

static slab_status gather_segments(slab_join_scope *self, slab_error *err)
{
    size_t seen = ++self->state->mark, capacity = 0;
    const slab_join_input_var *first = self->targets[0]->vars[0];
    for (size_t c = 0; c < self->target_count; c++) {
        for (size_t i = 0; i < self->targets[c]->count; i++) {
            const slab_join_input_var *input_var = self->targets[c]->vars[i];
            if (compare_scopes(input_var->segment, first->segment) != 0)
                return slab_fail(err, SLAB_ERR_COMBINE,
                                 "variable '%s' takes '%s' from different groups in %s and %s",
                                 input_var->var->name, self->state->dim,
                                 slab_join_source_of(self->targets[c]->vars[0]),
                                 slab_join_source_of(input_var));
            if (input_var->segment->mark == seen || input_var->segment->length == 0) continue;
            input_var->segment->mark = seen;
            SLAB_TRY(slab_grow((void *)&self->segments, &capacity, self->segment_count + 1,
                               sizeof *self->segments, err));
            self->segments[self->segment_count++] = input_var->segment;
        }
    }
    return SLAB_OK;
}

static int compare_sequences(const void *left, const void *right)
{
    const slab_join_sequence *a = *(slab_join_sequence *const *)left,
                             *b = *(slab_join_sequence *const *)right;
    size_t first = a->segments[0]->input->index, second = b->segments[0]->input->index;
    return first != second ? (first > second) - (first < second)
                           : strcmp(a->first_var->name, b->first_var->name);
}

/* Warns once if `overlap` leaves nothing of some sources, or has nothing to go by. */
static void warn_of_overlap(const slab_join_scope *self)
{
    slab_join_state *state = self->state;
    if (self->rule.overlap == SLAB_OVERLAP_ERROR || self->rule.overlap == SLAB_OVERLAP_KEEP ||
        self->segment_count < 2)
        return;
    if (!self->rule.keyed) {
        slab_warn(&state->engine.warner,
                  "overlap has no effect, since %s has no coordinate or time along '%s'",
                  self->segments[0]->input->manifest->source, state->dim);
        return;
    }
    size_t used = ++state->mark;
    for (size_t s = 0; s < self->sequence_count; s++)
        for (size_t r = 0; r < self->sequences[s]->run_count; r++)
            ((slab_join_segment *)self->sequences[s]->runs[r].segment)->mark = used;
    slab_buf names = {0};
    size_t count = 0;
    for (size_t t = 0; t < self->segment_count; t++)
        if (self->segments[t]->mark != used && count++ < 3)
            slab_buf_printf(&names, "%s%s", count > 1 ? ", " : "",
                            self->segments[t]->input->manifest->source);
    if (count > 3) slab_buf_printf(&names, " and %zu more", count - 3);
    if (count)
        slab_warn(&state->engine.warner, "overlap leaves nothing of %s",
                  names.failed ? "some sources" : names.data);
    slab_buf_release(&names);
}

static void place_runs(slab_join_state *state, const slab_join_sequence *sequence)
{
    for (size_t r = 0; r < sequence->run_count; r++) place(state, sequence->runs[r].segment->input);
}
static slab_status join_scope(slab_join_scope *self, slab_error *err)
{
    slab_join_state *state = self->state;
    self->sequences =
        slab_arena_alloc(&state->arena, 2 * self->target_count, sizeof *self->sequences);
    if (!self->sequences) return slab_fail_memory(err);
    SLAB_TRY(gather_segments(self, err));
    SLAB_TRY(slab_join_set_keys(state, self->segments, self->segment_count, &self->rule, err));
    for (size_t c = 0; c < self->target_count; c++)
        SLAB_TRY(find_sequences(self, self->targets[c], self->sequences + self->target_count, err));
    /* The first sequence found repeats no other, so it is the one to hold the rest against. */
    const slab_join_sequence *first = self->sequences[0];
    qsort(self->sequences, self->sequence_count, sizeof *self->sequences, compare_sequences);
    for (size_t s = 0; s < self->sequence_count; s++)
        SLAB_TRY(slab_join_order_sequence(state, self->sequences[s], &self->rule, err));
    warn_of_overlap(self);
    slab_status rc = SLAB_OK;
    for (size_t s = 0; s < self->sequence_count && rc == SLAB_OK; s++)
        if (self->sequences[s] != first) rc = check_alike(self, first, self->sequences[s], err);
    if (rc == SLAB_OK) {
        for (size_t s = 0; s < self->sequence_count; s++) place_runs(state, self->sequences[s]);
        return rc;
    }
    if (state->options.align < SLAB_ALIGN_OUTER || !(self->rule.keyed || state->options.nested))
        return rc;
    slab_join_sequence all;
    SLAB_TRY(slab_join_pad(self, &all, err));
    place_runs(state, &all);
    return SLAB_OK;
}

slab_status slab_join_find_sequences(slab_join_state *state, slab_error *err)
{
    ranked *ranks = slab_arena_alloc(&state->arena, state->target_count, sizeof *ranks);
    slab_join_var **targets = slab_arena_alloc(&state->arena, state->target_count, sizeof *targets);
    if (!ranks || !targets) return slab_fail_memory(err);
    size_t count = 0;
    for (size_t c = 0; c < state->target_count; c++) {
        slab_join_var *target = state->targets[c];
        if (target->joined) ranks[count++] = (ranked){target, filled_count(target), c};
    }
    qsort(ranks, count, sizeof *ranks, compare_ranked);
    for (size_t start = 0, stop = 0; start < count; start = stop) {
        const slab_join_segment *segment = ranks[start].target->vars[0]->segment;
        for (; stop < count && !compare_scopes(ranks[stop].target->vars[0]->segment, segment);
             stop++)
            targets[stop] = ranks[stop].target;
        slab_join_scope self = {
            .state = state, .targets = targets + start, .target_count = stop - start};
        slab_status rc = join_scope(&self, err);
        slab_free(self.segments);
        SLAB_TRY(rc);
    }
    for (size_t m = 0; m < state->input_count; m++) place(state, &state->inputs[m]);
    return SLAB_OK;
}
