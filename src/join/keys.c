/* Turning the coordinates of a group's tracks into keys that can be compared across sources. */
#include "join/internal.h"

#include "base/mem.h"

#include <stdlib.h>

/* One step of float32, in steps of float64. */
#define FLOAT32_SLACK ((int64_t)1 << 29)

void slab_join_format_step(const slab_join_segment *track, int64_t step, char text[64])
{
    const slab_join_input_var *key = track->key;
    slab_describe_value(key->var, key->timed ? &key->frame : NULL, key->values, (size_t)step, text);
}

/* An integer that sorts as the double does. */
static slab_join_key key_of_real(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return bits < 0 ? -(slab_join_key)(bits & INT64_MAX) : bits;
}

static void key_numbers(slab_join_segment *track, bool timed, bool whole)
{
    const slab_join_input_var *copy = track->key;
    for (int64_t i = 0; i < track->length; i++) {
        slab_number number = slab_number_at(copy->var, copy->values, (size_t)i);
        slab_join_key *key = &track->keys[i];
        if (timed) {
            if (!slab_number_instant(number, &copy->frame, key)) *key = SLAB_NO_KEY;
        } else {
            *key = number.missing ? SLAB_NO_KEY : whole ? number.whole : key_of_real(number.real);
        }
    }
}

typedef struct label {
    const char *text;
    slab_join_key *key;
} label;

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const label *)a)->text, ((const label *)b)->text);
}

static slab_status key_labels(slab_join_state *plan, slab_join_segment *const *tracks, size_t count,
                              slab_error *err)
{
    size_t total = 0, filled = 0;
    for (size_t t = 0; t < count; t++) total += (size_t)tracks[t]->length;
    label *labels = slab_arena_alloc(&plan->arena, total, sizeof(*labels));
    slab_buf text = {0};
    bool failed = !labels;
    for (size_t t = 0; t < count; t++) {
        const slab_join_input_var *copy = tracks[t]->key;
        for (int64_t i = 0; i < tracks[t]->length && !failed; i++) {
            slab_buf_truncate(&text, 0);
            slab_label_at(copy->var, copy->values, (size_t)i, &text);
            const char *kept = slab_arena_strdup(&plan->arena, text.data ? text.data : "");
            labels[filled++] = (label){kept, &tracks[t]->keys[i]};
            failed = !kept || text.failed;
        }
    }
    slab_buf_release(&text);
    if (failed) return slab_fail_memory(err);
    qsort(labels, total, sizeof(*labels), compare_labels);
    for (size_t i = 0; i < total; i++) {
        bool repeats = i > 0 && compare_labels(&labels[i - 1], &labels[i]) == 0;
        *labels[i].key = repeats ? *labels[i - 1].key : (slab_join_key)i;
    }
    return SLAB_OK;
}

/* Some models number the steps of each file afresh, and keep the time in another variable. */
static bool coordinates_restart(slab_join_segment *const *tracks, size_t count)
{
    const slab_join_input_var *first = tracks[0]->coordinate;
    for (size_t t = 0; t < count; t++) {
        const slab_join_input_var *copy = tracks[t]->coordinate;
        if (!copy || !slab_type_is_numeric(copy->var->type)) return false;
        slab_number start = slab_number_at(copy->var, copy->values, 0);
        slab_number first_start = slab_number_at(first->var, first->values, 0);
        if (start.missing ? !first_start.missing : start.real != first_start.real) return false;
    }
    return true;
}

static slab_status choose_keys(slab_join_segment *const *tracks, size_t count, slab_error *err)
{
    const slab_join_segment *with = NULL, *without = NULL;
    bool auxiliary = true;
    for (size_t t = 0; t < count; t++) {
        if (tracks[t]->coordinate && !with) with = tracks[t];
        if (!tracks[t]->coordinate && !without) without = tracks[t];
        auxiliary = auxiliary && tracks[t]->auxiliary &&
                    tracks[t]->auxiliary->column == tracks[0]->auxiliary->column;
    }
    if (with && without) {
        return slab_fail(err, SLAB_ERR_COMBINE, "coordinate '%s' is in %s but missing from %s",
                         with->coordinate->var->name, with->member->manifest->source,
                         without->member->manifest->source);
    }
    auxiliary = auxiliary && (!with || coordinates_restart(tracks, count));
    for (size_t t = 0; t < count; t++) {
        const slab_join_input_var *key = tracks[t]->key =
            auxiliary ? tracks[t]->auxiliary : tracks[t]->coordinate;
        if (!key) continue;
        if (key->var->undecodable) {
            return slab_fail(err, SLAB_ERR_FORMAT, "%s: coordinate '%s': %s",
                             slab_join_source_of(key), key->var->name, key->var->undecodable);
        }
        if (slab_type_is_text(key->var->type) != slab_type_is_text(tracks[0]->key->var->type)) {
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "coordinate '%s' is text in only one of %s and %s", key->var->name,
                             slab_join_source_of(tracks[0]->key), slab_join_source_of(key));
        }
    }
    return SLAB_OK;
}

enum { RISES = 1, FALLS = 2 };

/* Sets the track's range, and tells which ways its keys go. */
static int survey(slab_join_segment *track)
{
    slab_join_key before = SLAB_NO_KEY;
    int ways = 0;
    track->low = track->high = SLAB_NO_KEY;
    for (int64_t i = 0; i < track->length; i++) {
        slab_join_key key = track->keys[i];
        if (key == SLAB_NO_KEY) continue;
        if (before != SLAB_NO_KEY) ways |= key > before ? RISES : key < before ? FALLS : 0;
        if (before == SLAB_NO_KEY || key < track->low) track->low = key;
        if (key > track->high) track->high = key;
        before = key;
    }
    return ways;
}

/* Negates the keys of a falling coordinate. */
static slab_status orient(slab_join_segment *const *tracks, size_t count,
                          slab_join_key_rule *keying, slab_error *err)
{
    const slab_join_segment *going[(RISES | FALLS) + 1] = {0};
    for (size_t t = 0; t < count; t++) {
        int ways = survey(tracks[t]);
        if (!going[ways]) going[ways] = tracks[t];
    }
    /* Numbers in no order are names, such as those of stations. */
    if (going[RISES | FALLS] && !keying->dated) keying->ranged = false;
    if (!keying->ranged || !going[FALLS]) return SLAB_OK;
    if (going[RISES]) {
        return slab_fail(err, SLAB_ERR_COMBINE, "coordinate '%s' rises in %s but falls in %s",
                         going[RISES]->key->var->name, going[RISES]->member->manifest->source,
                         going[FALLS]->member->manifest->source);
    }
    for (size_t t = 0; t < count; t++) {
        slab_join_key *keys = tracks[t]->keys;
        for (int64_t i = 0; i < tracks[t]->length; i++) {
            if (keys[i] != SLAB_NO_KEY) keys[i] = -keys[i];
        }
        survey(tracks[t]);
    }
    return SLAB_OK;
}

slab_status slab_join_set_keys(slab_join_state *plan, slab_join_segment *const *tracks,
                               size_t count, slab_join_key_rule *out, slab_error *err)
{
    *out = (slab_join_key_rule){0};
    if (count == 0) return SLAB_OK;
    SLAB_TRY(choose_keys(tracks, count, err));
    const slab_join_input_var *first = tracks[0]->key;
    if (!first) return SLAB_OK;

    bool timed = true, whole = true, text = slab_type_is_text(first->var->type);
    for (size_t t = 0; t < count; t++) {
        timed &= tracks[t]->key->timed;
        whole &= slab_var_is_whole(tracks[t]->key->var);
        tracks[t]->keys =
            slab_arena_alloc(&plan->arena, (size_t)tracks[t]->length, sizeof(slab_join_key));
        if (!tracks[t]->keys) return slab_fail_memory(err);
    }
    if (text) SLAB_TRY(key_labels(plan, tracks, count, err));
    for (size_t t = 0; t < count && !text; t++) key_numbers(tracks[t], timed, whole);
    *out = (slab_join_key_rule){.keyed = true,
                                .dated = timed && first->frame.dated,
                                .ranged = !text && !plan->options.nested,
                                .slack = whole   ? 0
                                         : timed ? SLAB_MICROSECOND
                                                 : FLOAT32_SLACK};
    return orient(tracks, count, out, err);
}
