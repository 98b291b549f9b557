#include "join/pad.h"

#include "base/mem.h"

#include <stdlib.h>

typedef struct step {
    const slab_join_segment *segment; /* NULL in a gap */
    int64_t position;
} step;

typedef struct keyed {
    slab_join_key key;
    int64_t slot;
} keyed;

typedef struct padder {
    slab_join_scope *scope;
    int64_t length; /* of all steps, each of which has a slot */
    keyed *by_key;
    size_t *holders; /* for each slot, how many of the sequences that count have it */
    size_t needed;   /* the holders that a slot needs to be kept */
    step *winners;
    step *losers; /* another source of the same step, if there is one; else the winner */
} padder;

static int compare_keyed(const void *left, const void *right)
{
    const keyed *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static int compare_given(const void *left, const void *right)
{
    size_t a = (*(slab_join_segment *const *)left)->input->index,
           b = (*(slab_join_segment *const *)right)->input->index;
    return (a > b) - (a < b);
}

static slab_status number_slots(padder *self, const slab_join_sequence *all, slab_error *err)
{
    for (size_t t = 0; t < all->segment_count; t++) {
        slab_join_segment *segment = all->segments[t];
        segment->slots = slab_arena_alloc(&self->scope->state->arena, (size_t)segment->length,
                                          sizeof *segment->slots);
        if (!segment->slots) return slab_fail_memory(err);
        memset(segment->slots, 0xff, (size_t)segment->length * sizeof *segment->slots);
    }
    for (const slab_join_run *run = all->runs; run < all->runs + all->run_count; run++) {
        for (int64_t i = 0; i < run->length; i++) {
            run->segment->slots[run->skip + i] = run->at + i;
            self->by_key[run->at + i] =
                (keyed){run->segment->keys ? run->segment->keys[run->skip + i] : 0, run->at + i};
        }
    }
    qsort(self->by_key, (size_t)self->length, sizeof *self->by_key, compare_keyed);
    for (size_t t = 0; t < all->segment_count; t++) {
        const slab_join_segment *segment = all->segments[t];
        for (int64_t i = 0; i < segment->length; i++) {
            if (segment->slots[i] >= 0) continue;
            const keyed *found = bsearch(&(keyed){segment->keys[i], 0}, self->by_key,
                                         (size_t)self->length, sizeof *found, compare_keyed);
            if (found) segment->slots[i] = found->slot;
        }
    }
    return SLAB_OK;
}

static void count_holders(padder *self, const slab_join_sequence *sequence)
{
    self->needed++;
    for (const slab_join_run *run = sequence->runs; run < sequence->runs + sequence->run_count;
         run++)
        for (int64_t i = 0; i < run->length; i++)
            self->holders[run->segment->slots[run->skip + i]]++;
}

/* Only sources that lie side by side are cut down to some of their steps. */
static void choose_slots(padder *self)
{
    const slab_join_scope *scope = self->scope;
    slab_align align =
        scope->state->options.nested ? SLAB_ALIGN_OUTER : scope->state->options.align;
    size_t last = scope->sequence_count - 1;
    for (size_t s = 0; s <= last; s++)
        if (align == SLAB_ALIGN_INNER || (align == SLAB_ALIGN_LEFT && s == 0) ||
            (align == SLAB_ALIGN_RIGHT && s == last))
            count_holders(self, scope->sequences[s]);
}

static bool wins(slab_overlap overlap, const slab_join_segment *a, const slab_join_segment *b)
{
    bool later = overlap != SLAB_OVERLAP_GIVEN && a->low != b->low
                     ? a->low > b->low
                     : a->input->index > b->input->index;
    return later == (overlap == SLAB_OVERLAP_LAST || overlap == SLAB_OVERLAP_GIVEN);
}

/* Returns whether two of the target's sequences have a step in common. */
static bool fill_slots(const padder *self, const slab_join_var *target)
{
    bool shared = false;
    memset(self->winners, 0, 2 * (size_t)self->length * sizeof *self->winners);
    for (size_t s = 0; s < target->sequence_count; s++) {
        const slab_join_sequence *sequence = target->sequences[s];
        for (const slab_join_run *run = sequence->runs; run < sequence->runs + sequence->run_count;
             run++) {
            for (int64_t i = run->skip; i < run->skip + run->length; i++) {
                int64_t slot = run->segment->slots[i];
                step offered = {run->segment, i}, *winner = &self->winners[slot];
                bool taken = winner->segment,
                     better = !taken || wins(self->scope->state->options.overlap, run->segment,
                                             winner->segment);
                self->losers[slot] = taken && better ? *winner : offered;
                if (better) *winner = offered;
                shared |= taken;
            }
        }
    }
    return shared;
}

static slab_status sequence_of(const padder *self, const slab_join_var *target, const step *steps,
                               slab_join_sequence **out, slab_error *err)
{
    slab_arena *arena = &self->scope->state->arena;
    slab_join_sequence *sequence = *out = slab_arena_alloc(arena, 1, sizeof *sequence);
    if (!sequence) return slab_fail_memory(err);
    sequence->first_var = target;
    size_t capacity = 0;
    slab_status rc = SLAB_OK;
    for (int64_t slot = 0; slot < self->length && rc == SLAB_OK; slot++) {
        if (self->holders[slot] < self->needed) continue;
        if (steps[slot].segment)
            rc = slab_join_add_run(sequence, &capacity, steps[slot].segment, steps[slot].position,
                                   1, err);
        else
            sequence->length++, sequence->gaps = true;
    }
    if (rc == SLAB_OK && !sequence->run_count)
        rc = slab_join_add_run(sequence, &capacity, target->vars[0]->segment, 0, 0, err);
    if (sequence->runs && !slab_arena_adopt(arena, sequence->runs) && rc == SLAB_OK)
        rc = slab_fail_memory(err);
    return rc;
}

static slab_status pad_targets(padder *self, const slab_join_sequence *all, slab_error *err)
{
    const slab_join_scope *scope = self->scope;
    SLAB_TRY(number_slots(self, all, err));
    choose_slots(self);
    for (size_t c = 0; c < scope->target_count; c++) {
        slab_join_var *target = scope->targets[c];
        bool compared =
            fill_slots(self, target) && scope->state->options.overlap == SLAB_OVERLAP_ERROR;
        target->sequence_count = compared ? 2 : 1;
        SLAB_TRY(sequence_of(self, target, self->winners, &target->sequences[0], err));
        if (compared) SLAB_TRY(sequence_of(self, target, self->losers, &target->sequences[1], err));
    }
    return SLAB_OK;
}

slab_status slab_join_pad(slab_join_scope *scope, slab_join_sequence *all, slab_error *err)
{
    const slab_join_options *options = &scope->state->options;
    slab_join_key_rule rule = scope->rule;
    bool counts = options->overlap == SLAB_OVERLAP_ERROR && options->nested && !rule.dated;
    rule.overlap =
        counts || options->overlap == SLAB_OVERLAP_KEEP ? SLAB_OVERLAP_KEEP : SLAB_OVERLAP_FIRST;
    qsort((void *)scope->segments, scope->segment_count, sizeof *scope->segments, compare_given);
    *all = (slab_join_sequence){.segments = scope->segments,
                                .segment_count = scope->segment_count,
                                .first_var = scope->targets[0]};
    SLAB_TRY(slab_join_order_sequence(scope->state, all, &rule, err));
    size_t length = (size_t)all->length;
    padder self = {.scope = scope,
                   .length = all->length,
                   .by_key = slab_calloc(length, sizeof *self.by_key),
                   .holders = slab_calloc(length, sizeof *self.holders),
                   .winners = slab_calloc(2 * length, sizeof *self.winners)};
    self.losers = self.winners ? self.winners + length : NULL;
    slab_status rc = self.by_key && self.holders && self.winners ? pad_targets(&self, all, err)
                                                                 : slab_fail_memory(err);
    slab_free(self.by_key);
    slab_free(self.holders);
    slab_free(self.winners);
    return rc;
}
