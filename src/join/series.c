/* Finding which sources follow one another, and which lie side by side.
 *
 * The columns are taken from the fewest copies up. Those of a column's sources that do not make up
 * series found already are a new series. All series of a group must then have the same steps. */
#include "join/internal.h"

#include "base/checked.h"
#include "base/mem.h"

#include <stdlib.h>

/* The joined columns and the tracks of one group. */
typedef struct scope {
    slab_join_state *plan;
    slab_join_var **columns;
    size_t column_count;
    slab_join_segment **tracks; /* those that are not empty */
    size_t track_count;
    slab_join_sequence **series;
    size_t series_count;
    slab_join_key_rule keying;
} scope;

static int compare_scopes(const slab_join_segment *a, const slab_join_segment *b)
{
    if (a->scope_size != b->scope_size) return a->scope_size < b->scope_size ? -1 : 1;
    return memcmp(a->scope, b->scope, a->scope_size);
}

static size_t filled_count(const slab_join_var *column)
{
    size_t count = 0;
    for (size_t i = 0; i < column->count; i++) count += column->copies[i]->track->length > 0;
    return count;
}

typedef struct ranked {
    slab_join_var *column;
    size_t filled;
    size_t index;
} ranked;

/* How likely a variable is to be data, which is what messages should name. */
static int weight(const slab_join_input_var *copy)
{
    return copy == copy->track->coordinate || copy->parent ? -1 : copy->var->rank;
}

static int compare_ranked(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    const slab_join_input_var *first = a->column->copies[0], *second = b->column->copies[0];
    int by_scope = compare_scopes(first->track, second->track);
    if (by_scope) return by_scope;
    if (a->filled != b->filled) return a->filled < b->filled ? -1 : 1;
    if (weight(first) != weight(second)) return weight(second) - weight(first);
    return (a->index > b->index) - (a->index < b->index);
}

static bool is_held(const slab_join_sequence *series, size_t stamp)
{
    for (size_t t = 0; t < series->track_count; t++) {
        if (series->tracks[t]->stamp < stamp) return false;
    }
    return true;
}

/* `found` has room for every series of the scope. */
static slab_status find_series(scope *self, slab_join_var *column, slab_join_sequence **found,
                               slab_error *err)
{
    slab_arena *arena = &self->plan->arena;
    size_t held = ++self->plan->stamp, covered = ++self->plan->stamp, count = 0, left = 0;
    bool empty = filled_count(column) == 0;
    for (size_t i = 0; i < (empty ? 1 : column->count); i++) {
        slab_join_segment *track = column->copies[i]->track;
        if (empty || track->length > 0) track->stamp = held;
    }
    for (size_t i = 0; i < column->count; i++) {
        for (slab_join_sequence *led = column->copies[i]->track->leading; led;
             led = led->next_led) {
            if (!is_held(led, held)) continue;
            found[count++] = led;
            for (size_t t = 0; t < led->track_count; t++) led->tracks[t]->stamp = covered;
        }
    }
    for (size_t i = 0; i < column->count; i++) left += column->copies[i]->track->stamp == held;
    if (left > 0) {
        slab_join_sequence *series = slab_arena_alloc(arena, 1, sizeof(*series));
        slab_join_segment **tracks = slab_arena_alloc(arena, left, sizeof(*tracks));
        if (!series || !tracks) return slab_fail_memory(err);
        *series = (slab_join_sequence){.tracks = tracks, .founder = column, .repeats = count > 0};
        for (size_t i = 0; i < column->count; i++) {
            slab_join_segment *track = column->copies[i]->track;
            if (track->stamp == held) tracks[series->track_count++] = track;
        }
        series->next_led = tracks[0]->leading;
        found[count++] = self->series[self->series_count++] = tracks[0]->leading = series;
    }
    column->series = slab_arena_dup(arena, found, count * sizeof(*found));
    column->series_count = count;
    return column->series ? SLAB_OK : slab_fail_memory(err);
}

/* A position in a series. */
typedef struct walker {
    const slab_join_sequence *series;
    const slab_join_run *run;
    int64_t step; /* within the run */
} walker;

static bool at_end(const walker *at)
{
    return at->step == at->run->length;
}

static slab_join_key key_at(const walker *at)
{
    return at->run->track->keys[at->run->skip + at->step];
}

static void advance(walker *at)
{
    if (++at->step < at->run->length || at->run + 1 == at->series->runs + at->series->run_count) {
        return;
    }
    at->run++;
    at->step = 0;
}

static const char *source_at(const walker *at)
{
    return at->run->track->member->manifest->source;
}

static bool holds(const walker *at, const slab_join_var *column)
{
    return slab_manifest_find(at->run->track->member->manifest, column->name) != NULL;
}

/* `a` and `b` are where two series part. */
static slab_status refuse_gap(walker a, walker b, slab_error *err)
{
    bool a_has = !at_end(&a) && (at_end(&b) || key_at(&a) < key_at(&b));
    walker has = a_has ? a : b, lacks = a_has ? b : a;
    if (holds(&has, lacks.series->founder) && !at_end(&lacks)) {
        has = a_has ? b : a;
        lacks = a_has ? a : b;
    }
    char value[64];
    slab_join_format_step(has.run->track, has.run->skip + has.step, value);
    const char *name = lacks.series->founder->name, *key = has.run->track->key->var->name;
    if (holds(&has, lacks.series->founder)) {
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "%s and %s overlap in variable '%s' but hold different variables, and "
                         "only the first has %s %s",
                         source_at(&has), source_at(&lacks), name, key, value);
    }
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' is in %s but missing at %s %s, which %s has; leave it out with "
                     "drop_variables",
                     name, source_at(&lacks), key, value, source_at(&has));
}

/* Rounding must not excuse a shift by a step, however close the steps are. */
static slab_join_key slack_within(const slab_join_sequence *series, slab_join_key slack)
{
    slab_join_key before = SLAB_NO_KEY;
    for (walker at = {series, series->runs, 0}; slack && !at_end(&at); advance(&at)) {
        slab_join_key key = key_at(&at);
        if (key == SLAB_NO_KEY || key == before) continue;
        if (before != SLAB_NO_KEY)
            slack = SLAB_MIN(slack, (key > before ? key - before : before - key) / 4);
        before = key;
    }
    return slack;
}

static slab_status check_alike(const scope *self, const slab_join_sequence *first,
                               const slab_join_sequence *other, slab_error *err)
{
    walker a = {first, first->runs, 0}, b = {other, other->runs, 0};
    if (self->keying.keyed) {
        slab_join_key slack = slack_within(first, self->keying.slack);
        for (; !at_end(&a) && !at_end(&b); advance(&a), advance(&b)) {
            slab_join_key gap = key_at(&a) / 2 - key_at(&b) / 2;
            bool close = slack && gap <= slack / 2 && -gap <= slack / 2;
            if (key_at(&a) != key_at(&b) && !close) break;
        }
        return at_end(&a) && at_end(&b) ? SLAB_OK : refuse_gap(a, b, err);
    }
    /* Without keys, nothing says that a variable's second series is the same steps again. */
    if (other->repeats) {
        const slab_join_sequence *kin = other->founder->series[0];
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "variable '%s' is in %s but missing from %s; leave it out with "
                         "drop_variables",
                         kin->founder->name, kin->tracks[0]->member->manifest->source,
                         source_at(&b));
    }
    if (first->length == other->length) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' has %lld steps along '%s', from %s on, but variable '%s' has "
                     "%lld, from %s on",
                     first->founder->name, (long long)first->length, self->plan->options.dim,
                     source_at(&a), other->founder->name, (long long)other->length, source_at(&b));
}

static void place(slab_join_state *plan, slab_join_input *member)
{
    if (!plan->first) plan->first = member;
    if (member->place == SIZE_MAX) member->place = plan->placed++;
}

static slab_status gather_tracks(scope *self, slab_error *err)
{
    size_t seen = ++self->plan->stamp, capacity = 0;
    const slab_join_input_var *first = self->columns[0]->copies[0];
    for (size_t c = 0; c < self->column_count; c++) {
        for (size_t i = 0; i < self->columns[c]->count; i++) {
            const slab_join_input_var *copy = self->columns[c]->copies[i];
            if (compare_scopes(copy->track, first->track) != 0) {
                return slab_fail(err, SLAB_ERR_COMBINE,
                                 "variable '%s' takes '%s' from different groups in %s and %s",
                                 copy->var->name, self->plan->options.dim,
                                 slab_join_source_of(self->columns[c]->copies[0]),
                                 slab_join_source_of(copy));
            }
            if (copy->track->stamp == seen || copy->track->length == 0) continue;
            copy->track->stamp = seen;
            SLAB_TRY(slab_grow((void *)&self->tracks, &capacity, self->track_count + 1,
                               sizeof(*self->tracks), err));
            self->tracks[self->track_count++] = copy->track;
        }
    }
    return SLAB_OK;
}

static int compare_series(const void *left, const void *right)
{
    const slab_join_sequence *a = *(slab_join_sequence *const *)left,
                             *b = *(slab_join_sequence *const *)right;
    size_t first = a->tracks[0]->member->index, second = b->tracks[0]->member->index;
    return first != second ? (first > second) - (first < second)
                           : strcmp(a->founder->name, b->founder->name);
}

static slab_status join_scope(scope *self, slab_error *err)
{
    slab_join_state *plan = self->plan;
    self->series = slab_arena_alloc(&plan->arena, 2 * self->column_count, sizeof(*self->series));
    if (!self->series) return slab_fail_memory(err);
    SLAB_TRY(gather_tracks(self, err));
    SLAB_TRY(slab_join_set_keys(plan, self->tracks, self->track_count, &self->keying, err));
    for (size_t c = 0; c < self->column_count; c++) {
        SLAB_TRY(find_series(self, self->columns[c], self->series + self->column_count, err));
    }
    /* The first series found repeats no other, so it is the one to hold the rest against. */
    const slab_join_sequence *first = self->series[0];
    qsort(self->series, self->series_count, sizeof(*self->series), compare_series);
    for (size_t s = 0; s < self->series_count; s++) {
        SLAB_TRY(slab_join_order_sequence(plan, self->series[s], &self->keying, err));
    }
    for (size_t s = 0; s < self->series_count; s++) {
        const slab_join_sequence *series = self->series[s];
        if (series != first) SLAB_TRY(check_alike(self, first, series, err));
        for (size_t r = 0; r < series->run_count; r++) place(plan, series->runs[r].track->member);
    }
    return SLAB_OK;
}

slab_status slab_join_find_sequences(slab_join_state *plan, slab_error *err)
{
    ranked *ranks = slab_arena_alloc(&plan->arena, plan->column_count, sizeof(*ranks));
    slab_join_var **columns = slab_arena_alloc(&plan->arena, plan->column_count, sizeof(*columns));
    if (!ranks || !columns) return slab_fail_memory(err);
    size_t count = 0;
    for (size_t c = 0; c < plan->column_count; c++) {
        slab_join_var *column = plan->columns[c];
        if (column->joined) ranks[count++] = (ranked){column, filled_count(column), c};
    }
    qsort(ranks, count, sizeof(*ranks), compare_ranked);
    for (size_t start = 0, stop = 0; start < count; start = stop) {
        const slab_join_segment *track = ranks[start].column->copies[0]->track;
        for (; stop < count && !compare_scopes(ranks[stop].column->copies[0]->track, track);
             stop++) {
            columns[stop] = ranks[stop].column;
        }
        scope self = {.plan = plan, .columns = columns + start, .column_count = stop - start};
        slab_status rc = join_scope(&self, err);
        slab_free(self.tracks);
        SLAB_TRY(rc);
    }
    for (size_t m = 0; m < plan->member_count; m++) place(plan, &plan->members[m]);
    return SLAB_OK;
}
