/* Giving one key to the values of different sources that differ only by rounding. */
#include "join/internal.h"

#include "base/mem.h"
#include "cf/promote.h"
#include "cf/tolerance.h"

#include <math.h>
#include <stdlib.h>

typedef struct label {
    slab_join_key *key;
    long double at;  /* the number, or the instant in nanoseconds */
    double rounding; /* of its stored type */
    double spacing;  /* to the nearest other value of its source; infinite if there is none */
    size_t segment;
} label;

static int compare_labels(const void *left, const void *right)
{
    const label *a = left, *b = right;
    return (*a->key > *b->key) - (*a->key < *b->key);
}

static size_t add_labels(const slab_join_segment *segment, size_t number, bool timed, label *out)
{
    const slab_join_input_var *key = segment->key;
    size_t count = 0;
    for (int64_t i = 0; i < segment->length; i++) {
        slab_number value = slab_number_at(key->var, key->values, (size_t)i);
        if (segment->keys[i] == SLAB_NO_KEY || !isfinite(value.real)) continue;
        double rounding =
            value.is_whole ? 0 : slab_cf_rounding(slab_decoded_type(key->var), value.real);
        if (timed && !value.is_whole)
            rounding = fmax(rounding * (double)key->frame.unit, SLAB_MICROSECOND);
        out[count++] =
            (label){&segment->keys[i], timed ? (long double)segment->keys[i] : value.real, rounding,
                    INFINITY, number};
    }
    return count;
}

static void unify(label *labels, size_t total, label **before, bool by_spacing)
{
    for (label *own = labels; own < labels + total; own++) {
        label *last = before[own->segment];
        if (last && own->at > last->at) {
            own->spacing = (double)(own->at - last->at);
            last->spacing = fmin(last->spacing, own->spacing);
        }
        before[own->segment] = own;
    }
    for (label *head = labels, *own = labels + 1; own < labels + total; own++) {
        double slack = slab_cf_slack(fmax(head->rounding, own->rounding),
                                     fmin(head->spacing, own->spacing), by_spacing);
        if (own->at - head->at <= slack)
            *own->key = *head->key;
        else
            head = own;
    }
}

slab_status slab_join_unify_keys(slab_join_segment *const *segments, size_t count, bool timed,
                                 bool by_spacing, slab_error *err)
{
    size_t room = 0, total = 0;
    for (size_t t = 0; t < count; t++) room += (size_t)segments[t]->length;
    label *labels = slab_calloc(room, sizeof *labels);
    label **before = (label **)slab_calloc(count, sizeof *before);
    if (labels && before) {
        for (size_t t = 0; t < count; t++)
            total += add_labels(segments[t], t, timed, labels + total);
        qsort(labels, total, sizeof *labels, compare_labels);
        if (total) unify(labels, total, before, by_spacing && !timed);
    }
    slab_status rc = labels && before ? SLAB_OK : slab_fail_memory(err);
    slab_free(labels);
    slab_free((void *)before);
    return rc;
}
