/* Checking that the variables of a target match.
 *
 * Each is read once, for a digest. Those with equal digests are equal. Of the rest, one for each
 * digest is read again beside the first and compared value by value. */
#include "join/internal.h"

#include "base/mem.h"
#include "cf/promote.h"
#include "cf/tolerance.h"
#include "manifest/attrs.h"
#include "scan/scan.h"

#include <float.h>
#include <math.h>

/* `own` is to be digested, or else compared with `first`. */
typedef struct check {
    const slab_join_input_var *first;
    slab_join_input_var *own;
} check;

typedef struct checker {
    const slab_join_state *state;
    check *checks;
    size_t count;
    size_t capacity;
} checker;

static const slab_manifest *manifest_of(const slab_join_state *state,
                                        const slab_join_input_var *own)
{
    return own->sequence ? state->result : own->input->manifest;
}

static slab_status digest_box(void *arg, const slab_box *box, void *const *values, slab_error *err)
{
    (void)err;
    slab_join_input_var *own = arg;
    int64_t count = slab_volume(box->size, box->rank);
    own->digest = slab_join_digest_more(own->digest, own->var->type, values[0], (size_t)count);
    /* Boxes of another shape put the same values in other places. */
    if (count != slab_var_count(own->var))
        own->digest = slab_hash_more(own->digest, box->size, (size_t)box->rank * sizeof(int64_t));
    return SLAB_OK;
}

static slab_status digest(void *arg, size_t index, slab_error *err)
{
    const checker *self = arg;
    const slab_engine *engine = &self->state->engine;
    slab_join_input_var *own = self->checks[index].own;
    slab_scan_view view;
    SLAB_TRY(slab_scan_view_init(
        &view, engine,
        &(slab_var_request){manifest_of(self->state, own), own->var, SLAB_REQUEST_INIT, NULL},
        err));
    own->digest = slab_join_digest_start(own);
    SLAB_TRY(slab_scan_views(engine, &view, 1, SLAB_SCAN_CHUNK_ORDER, digest_box, own, err));
    own->digested = true;
    return SLAB_OK;
}

/* To the nearest neighbour that has another value; infinite if neither has. */
static double spacing_at(const slab_var *var, const void *values, size_t i, size_t count)
{
    double value = slab_number_at(var, values, i).real, spacing = INFINITY;
    for (size_t k = i ? i - 1 : 1; k < count && k <= i + 1; k += 2) {
        double gap = fabs(value - slab_number_at(var, values, k).real);
        if (gap > 0) spacing = fmin(spacing, gap);
    }
    return spacing;
}

/* A double may have been through a float32, but only a spacing or a field tells that from another
 * value. Near zero it has the rounding of larger ones: -90 + i * 0.1 seldom hits 0. */
static double slack_of_values(const slab_var *var, const void *values, size_t i, size_t count)
{
    double value = slab_number_at(var, values, i).real;
    double ends = fmax(fabs(slab_number_at(var, values, 0).real),
                       fabs(slab_number_at(var, values, count - 1).real));
    double spacing = spacing_at(var, values, i, count),
           noise = slab_cf_rounding(SLAB_DTYPE(FLOAT, 8), fmax(fabs(value), fmin(ends, 360)));
    if (count == 1) return noise;
    double size = var->rank == 1 && isfinite(spacing) ? fmax(fabs(value), ends) : fabs(value);
    return fmax(noise, slab_cf_slack(FLT_EPSILON * size, spacing, false));
}

static double slack_of_bounds(const slab_var *var, const void *values, size_t i, size_t count)
{
    return fmax(slack_of_values(var, values, i, count),
                slab_cf_slack(0, spacing_at(var, values, i, count), true));
}

slab_compare_rule slab_join_rule_for(const slab_join_input_var *a, const slab_join_input_var *b)
{
    bool single = false;
    for (int i = 0; i < 2; i++) {
        slab_dtype type = slab_decoded_type((i ? b : a)->var);
        single |= type.kind == SLAB_KIND_FLOAT && type.size < sizeof(double);
    }
    return (slab_compare_rule){.labels = true,
                               .first_only = true,
                               .tolerance = single ? FLT_EPSILON : 0,
                               .slack = a->parent && slab_var_is_index(a->parent->var)
                                            ? slack_of_bounds
                                            : slack_of_values};
}

/* The file that holds a position of the variable. */
static const char *source_at(const slab_join_input_var *own, const int64_t *position)
{
    if (!own->sequence) return slab_join_source_of(own);
    const slab_join_run *run = own->sequence->runs, *last = run + own->sequence->run_count - 1;
    while (run < last && position[own->axis] >= run->at + run->length) run++;
    return run->segment->input->manifest->source;
}

static void advise(const slab_join_state *state, const slab_join_input_var *own, slab_buf *out)
{
    if (state->fresh && !own->is_coordinate)
        slab_buf_printf(out, "no source has a dimension '%s'", state->dim);
    else if (!state->dim)
        slab_buf_text(out, "set concat_dim to join along a dimension");
    else if (own->sequence)
        slab_buf_text(out, "if they are members of an ensemble, set concat_dim to a new dimension "
                           "such as 'member'");
    else
        slab_buf_printf(
            out,
            "set %s to 'different' to keep each along '%s', or leave it out with drop_variables",
            own->is_listed ? "coords" : "data_vars", state->dim);
}

static slab_status compare(void *arg, size_t index, slab_error *err)
{
    const checker *self = arg;
    const slab_join_input_var *a = self->checks[index].first, *b = self->checks[index].own;
    bool timed = a->timed && b->timed && (a->frame.dated || a->frame.unit != b->frame.unit);
    slab_compare_side sides[] = {{manifest_of(self->state, a), a->var, timed ? &a->frame : NULL},
                                 {manifest_of(self->state, b), b->var, timed ? &b->frame : NULL}};
    slab_compare_rule rule = slab_join_rule_for(a, b);
    slab_compare_outcome found;
    SLAB_TRY(slab_scan_compare(&self->state->engine, sides, &rule, &found, err));
    if (!found.differences) return SLAB_OK;
    slab_buf text = {0};
    for (int axis = 0, rank = slab_var_label_rank(a->var); axis < rank; axis++)
        slab_buf_printf(&text, "%s%lld%s", axis ? ", " : " at [", (long long)found.first[axis],
                        axis + 1 < rank ? "" : "]");
    slab_buf_printf(&text, ": %s against %s; ", *found.values[0] ? found.values[0] : "one value",
                    *found.values[1] ? found.values[1] : "another");
    advise(self->state, a, &text);
    slab_error_set(err, SLAB_ERR_COMBINE, "variable '%s' differs between %s and %s%s", a->var->name,
                   source_at(a, found.first), source_at(b, found.first),
                   text.failed ? "" : text.data);
    slab_buf_release(&text);
    return SLAB_ERR_COMBINE;
}

static slab_status check_comparable(const slab_join_input_var *a, const slab_join_input_var *b,
                                    slab_error *err)
{
    int rank = slab_var_label_rank(a->var);
    bool same = rank == slab_var_label_rank(b->var);
    for (int axis = 0; axis < rank && same; axis++) {
        char left[16], right[16];
        same = a->var->shape[axis] == b->var->shape[axis] &&
               strcmp(slab_var_dim(a->var, axis, left), slab_var_dim(b->var, axis, right)) == 0;
    }
    if (!same) return slab_refuse_shapes(a, b, err);
    slab_dtype first = a->var->type, second = b->var->type;
    bool decodable = !a->var->undecodable && !b->var->undecodable;
    if (decodable ? slab_dtype_equal(first, second) ||
                        (slab_type_is_numeric(first) && slab_type_is_numeric(second)) ||
                        (slab_type_is_text(first) && slab_type_is_text(second))
                  : slab_stored_alike(a->var, b->var))
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "variable '%s' is stored in ways that cannot be compared in %s and %s",
                     a->var->name, slab_join_source_of(a), slab_join_source_of(b));
}

static slab_status add_check(checker *self, const slab_join_input_var *first,
                             slab_join_input_var *own, slab_error *err)
{
    SLAB_TRY(
        slab_grow((void *)&self->checks, &self->capacity, self->count + 1, sizeof(check), err));
    self->checks[self->count++] = (check){first, own};
    return SLAB_OK;
}

static slab_status list_digests(checker *self, slab_join_input_var *const *vars, size_t count,
                                slab_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!vars[i]->digested) SLAB_TRY(add_check(self, NULL, vars[i], err));
    return SLAB_OK;
}

static slab_status list_comparisons(checker *self, const slab_join_match *match, slab_error *err)
{
    slab_dict seen = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 1; i < match->count && rc == SLAB_OK; i++) {
        const slab_hash *hash = &match->vars[i]->digest;
        uint64_t unused;
        if (slab_hash_equal(*hash, match->vars[0]->digest)) continue;
        if (slab_dict_get(&seen, hash, sizeof *hash, &unused)) continue;
        rc = slab_dict_put(&seen, hash, sizeof *hash, 0, err);
        if (rc == SLAB_OK) rc = add_check(self, match->vars[0], match->vars[i], err);
    }
    slab_dict_release(&seen);
    return rc;
}

static slab_status run_checks(checker *self, slab_task_fn task, slab_error *err)
{
    slab_status rc = slab_parallel_bounded(self->state->engine.pool, self->count,
                                           self->state->width, task, self, err);
    self->count = 0;
    return rc;
}

slab_status slab_join_digest(const slab_join_state *state, slab_join_input_var *const *vars,
                             size_t count, slab_error *err)
{
    checker self = {.state = state};
    slab_status rc = list_digests(&self, vars, count, err);
    if (rc == SLAB_OK) rc = run_checks(&self, digest, err);
    slab_free(self.checks);
    return rc;
}

static slab_status compare_all(checker *self, slab_error *err)
{
    const slab_join_match *matches = self->state->matches,
                          *end = matches + self->state->match_count;
    for (const slab_join_match *match = matches; match < end; match++) {
        for (size_t i = 1; i < match->count; i++)
            SLAB_TRY(check_comparable(match->vars[0], match->vars[i], err));
        SLAB_TRY(list_digests(self, match->vars, match->count, err));
    }
    SLAB_TRY(run_checks(self, digest, err));
    for (const slab_join_match *match = matches; match < end; match++)
        SLAB_TRY(list_comparisons(self, match, err));
    return run_checks(self, compare, err);
}

slab_status slab_join_compare(slab_join_state *state, slab_error *err)
{
    checker self = {.state = state};
    slab_status rc = compare_all(&self, err);
    slab_free(self.checks);
    return rc;
}
