/* Turning the coordinates of a group's segments into keys that can be compared across sources. */
#include "join/internal.h"

#include "join/reindex.h"

#include "base/mem.h"

#include <stdlib.h>

void slab_join_format_step(const slab_join_segment *segment, int64_t step, char text[64])
{
    const slab_join_input_var *key = segment->key;
    slab_describe_value(key->var, key->timed ? &key->frame : NULL, key->values, (size_t)step, text);
}

/* An integer that sorts as the double does. */
static slab_join_key key_of_real(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits < 0 ? -(slab_join_key)(bits & INT64_MAX) : bits;
}

static void key_numbers(slab_join_segment *segment, bool timed, bool whole)
{
    const slab_join_input_var *input_var = segment->key;
    for (int64_t i = 0; i < segment->length; i++) {
        slab_number number = slab_number_at(input_var->var, input_var->values, (size_t)i);
        slab_join_key *key = &segment->keys[i];
        if (timed) {
            if (!slab_number_instant(number, &input_var->frame, key)) *key = SLAB_NO_KEY;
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

static slab_status key_labels(slab_join_state *state, slab_join_segment *const *segments,
                              size_t count, slab_error *err)
{
    size_t total = 0, filled = 0;
    for (size_t t = 0; t < count; t++) total += (size_t)segments[t]->length;
    label *labels = slab_arena_alloc(&state->arena, total, sizeof *labels);
    slab_buf text = {0};
    bool failed = !labels;
    for (size_t t = 0; t < count; t++) {
        const slab_join_input_var *input_var = segments[t]->key;
        for (int64_t i = 0; i < segments[t]->length && !failed; i++) {
            slab_buf_truncate(&text, 0);
            slab_label_at(input_var->var, input_var->values, (size_t)i, &text);
            const char *kept = slab_arena_strdup(&state->arena, text.data ? text.data : "");
            labels[filled++] = (label){kept, &segments[t]->keys[i]};
            failed = !kept || text.failed;
        }
    }
    slab_buf_release(&text);
    if (failed) return slab_fail_memory(err);
    qsort(labels, total, sizeof *labels, compare_labels);
    for (size_t i = 0; i < total; i++) {
        bool repeats = i > 0 && compare_labels(&labels[i - 1], &labels[i]) == 0;
        *labels[i].key = repeats ? *labels[i - 1].key : (slab_join_key)i;
    }
    return SLAB_OK;
}

/* A key that orders dates in any calendar. False if the label is no date. */
static bool key_of_text(const slab_join_input_var *own, int64_t step, slab_buf *text,
                        slab_join_key *out)
{
    slab_date date;
    slab_buf_truncate(text, 0);
    slab_label_at(own->var, own->values, (size_t)step, text);
    if (text->failed || !text->size || !slab_date_parse_label(text->data, &date)) return false;
    *out = (((slab_join_key)date.year * 13 + date.month) * 32 + date.day) * SLAB_DAY + date.clock -
           date.zone * 60 * SLAB_SECOND;
    return true;
}

/* Whether all labels of `own` are dates. Stores their keys, unless `keys` is NULL. */
static bool holds_dates(const slab_join_input_var *own, int64_t length, slab_join_key *keys)
{
    slab_buf text = {0};
    slab_join_key unused;
    int64_t step = 0;
    while (step < length && key_of_text(own, step, &text, keys ? &keys[step] : &unused)) step++;
    slab_buf_release(&text);
    return step == length;
}
/* Some models number the steps of each file afresh, and keep the time in another variable. */
static bool coordinates_restart(slab_join_segment *const *segments, size_t count)
{
    const slab_join_input_var *first = segments[0]->coordinate;
    for (size_t t = 0; t < count; t++) {
        const slab_join_input_var *input_var = segments[t]->coordinate;
        if (!input_var || !slab_type_is_numeric(input_var->var->type)) return false;
        slab_number start = slab_number_at(input_var->var, input_var->values, 0);
        slab_number first_start = slab_number_at(first->var, first->values, 0);
        if (start.missing ? !first_start.missing : start.real != first_start.real) return false;
    }
    return true;
}

static slab_status choose_keys(slab_join_segment *const *segments, size_t count, slab_error *err)
{
    const slab_join_segment *with = NULL, *without = NULL;
    bool auxiliary = true;
    for (size_t t = 0; t < count; t++) {
        if (segments[t]->coordinate && !with) with = segments[t];
        if (!segments[t]->coordinate && !without) without = segments[t];
        const slab_join_input_var *own = segments[t]->auxiliary;
        auxiliary = auxiliary && own && own->target == segments[0]->auxiliary->target &&
                    (own->timed || holds_dates(own, segments[t]->length, NULL));
    }
    if (with && without)
        return slab_fail(err, SLAB_ERR_COMBINE, "coordinate '%s' is in %s but missing from %s",
                         with->coordinate->var->name, with->input->manifest->source,
                         without->input->manifest->source);
    auxiliary = auxiliary && (!with || coordinates_restart(segments, count));
    for (size_t t = 0; t < count; t++) {
        const slab_join_input_var *key = segments[t]->key =
            auxiliary ? segments[t]->auxiliary : segments[t]->coordinate;
        if (!key) continue;
        if (key->var->undecodable)
            return slab_fail(err, SLAB_ERR_FORMAT, "%s: coordinate '%s': %s",
                             slab_join_source_of(key), key->var->name, key->var->undecodable);
        if (slab_type_is_text(key->var->type) != slab_type_is_text(segments[0]->key->var->type))
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "coordinate '%s' is text in only one of %s and %s", key->var->name,
                             slab_join_source_of(segments[0]->key), slab_join_source_of(key));
    }
    return SLAB_OK;
}

enum { RISES = 1, FALLS = 2 };

/* Sets the segment's range, and tells which ways its keys go. */
static int measure_range(slab_join_segment *segment)
{
    slab_join_key before = SLAB_NO_KEY;
    int ways = 0;
    segment->low = segment->high = SLAB_NO_KEY;
    for (int64_t i = 0; i < segment->length; i++) {
        slab_join_key key = segment->keys[i];
        if (key == SLAB_NO_KEY) continue;
        if (before != SLAB_NO_KEY) ways |= key > before ? RISES : key < before ? FALLS : 0;
        if (before == SLAB_NO_KEY || key < segment->low) segment->low = key;
        if (key > segment->high) segment->high = key;
        before = key;
    }
    return ways;
}

/* Turns all segments the way of the first, and negates the keys of a falling coordinate. */
static slab_status orient(slab_join_state *state, slab_join_segment *const *segments, size_t count,
                          slab_join_key_rule *rule, slab_error *err)
{
    const slab_join_segment *going[(RISES | FALLS) + 1] = {0};
    for (size_t t = 0; t < count; t++) {
        int ways = measure_range(segments[t]);
        if (!going[ways]) going[ways] = segments[t];
    }
    /* Numbers in no order are names, such as those of stations. */
    if (going[RISES | FALLS] && !rule->dated) rule->ranged = false;
    if (!rule->ranged || !going[FALLS]) return SLAB_OK;
    bool falls =
        !going[RISES] || (!rule->dated && going[FALLS]->input->index < going[RISES]->input->index);
    for (size_t t = 0; t < count; t++)
        if (measure_range(segments[t]) == (falls ? RISES : FALLS))
            SLAB_TRY(slab_join_reverse(state, segments[t], err));
    if (!falls) return SLAB_OK;
    for (size_t t = 0; t < count; t++) {
        slab_join_key *keys = segments[t]->keys;
        for (int64_t i = 0; i < segments[t]->length; i++) {
            if (keys[i] != SLAB_NO_KEY) keys[i] = -keys[i];
        }
        measure_range(segments[t]);
    }
    return SLAB_OK;
}

slab_status slab_join_make_keys(slab_join_state *state, slab_join_segment *const *segments,
                                size_t count, bool as_indexes, slab_join_key_rule *out,
                                slab_error *err)
{
    const slab_join_input_var *first = segments[0]->key;
    bool timed = true, whole = true, text = slab_type_is_text(first->var->type),
         dates = text && !as_indexes, alike = true;
    for (size_t t = 0; t < count; t++) {
        const slab_join_input_var *key = segments[t]->key;
        timed &= key->timed;
        whole &= slab_var_is_whole(key->var);
        alike &= slab_dtype_equal(key->var->type, SLAB_DTYPE(FLOAT, 8)) &&
                 key->frame.unit == first->frame.unit && key->frame.epoch == first->frame.epoch;
        segments[t]->keys =
            slab_arena_alloc(&state->arena, (size_t)segments[t]->length, sizeof(slab_join_key));
        if (!segments[t]->keys) return slab_fail_memory(err);
        dates = dates && holds_dates(key, segments[t]->length, segments[t]->keys);
    }
    out->keyed = true;
    out->dated = dates || (timed && first->frame.dated);
    out->text = dates;
    out->real = !text && !whole && !timed;
    if (text) return dates ? SLAB_OK : key_labels(state, segments, count, err);
    for (size_t t = 0; t < count; t++) key_numbers(segments[t], timed, whole);
    /* The instants of doubles are rounded already, and alike if they are counted alike. */
    bool exact = whole || count == 1 || (timed && alike && !as_indexes);
    return exact ? SLAB_OK : slab_join_unify_keys(segments, count, timed, as_indexes, err);
}

slab_status slab_join_set_keys(slab_join_state *state, slab_join_segment *const *segments,
                               size_t count, slab_join_key_rule *out, slab_error *err)
{
    slab_overlap overlap = state->options.overlap;
    *out = (slab_join_key_rule){.overlap = overlap};
    if (count == 0) return SLAB_OK;
    SLAB_TRY(choose_keys(segments, count, err));
    if (!segments[0]->key) return SLAB_OK;
    SLAB_TRY(slab_join_make_keys(state, segments, count, false, out, err));
    out->sorts = !state->options.nested || overlap == SLAB_OVERLAP_GIVEN;
    out->ranged = out->sorts && (out->text || !slab_type_is_text(segments[0]->key->var->type));
    return orient(state, segments, count, out, err);
}
