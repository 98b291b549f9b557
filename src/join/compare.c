/* Checking that the input variables of a variable match.
 *
 * Each input variable is read once, box by box, for a digest. Copies with equal digests are equal.
 * Of the rest, one for each digest is read again beside the first input variable and compared value
 * by value. */
#include "join/shape.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "cf/promote.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"

#include <float.h>
#include <math.h>

#define MIN_BOX_BYTES ((int64_t)(64 * SLAB_KIB))
#define MAX_BOX_BYTES ((int64_t)(8 * SLAB_MIB))

/* `input variable` is to be digested, or else compared with `reference`. */
typedef struct check {
    const slab_join_input_var *first;
    slab_join_input_var *input_var;
} check;

typedef struct checker {
    slab_join_state *state;
    check *checks;
    size_t count;
    size_t capacity;
    int64_t box_bytes;
} checker;

/* Goes through a variable in boxes. Strings are never split. */
typedef struct boxes {
    int rank;
    const int64_t *shape;
    int64_t size[SLAB_MAX_RANK];
    int64_t start[SLAB_MAX_RANK];
} boxes;

/* The values of one box, as a variable of its shape. */
typedef struct box {
    slab_var var;
    int64_t shape[SLAB_MAX_RANK];
    void *values;
} box;

static int64_t label_bytes(const slab_var *var)
{
    return slab_var_is_chars(var) ? SLAB_MAX(var->shape[var->rank - 1], 1) : var->type.size;
}

/* Whole chunks if they fit, since a compressed chunk is decoded again for each box that cuts it. */
static boxes boxes_of(const slab_var *var, int64_t item_bytes, int64_t box_bytes)
{
    const slab_layout *layout = var->parts[0].layout;
    boxes all = {.rank = slab_var_label_rank(var), .shape = var->shape};
    int64_t room = SLAB_MAX(box_bytes / item_bytes, 1);
    for (int axis = all.rank; axis-- > 0;) {
        int stored = axis - (var->rank - layout->rank);
        int64_t chunk = stored < 0 || layout->unreadable ? 1 : slab_layout_chunk(layout)[stored];
        all.size[axis] = SLAB_MAX(SLAB_MIN(SLAB_MIN(chunk, var->shape[axis]), room), 1);
        room /= all.size[axis];
    }
    for (int axis = all.rank; axis-- > 0;) {
        int64_t times =
            SLAB_MAX(SLAB_MIN(slab_ceil_div(var->shape[axis], all.size[axis]), room), 1);
        all.size[axis] *= times;
        room /= times;
    }
    return all;
}

static bool next_box(boxes *all)
{
    for (int axis = all->rank; axis-- > 0;) {
        all->start[axis] += all->size[axis];
        if (all->start[axis] < all->shape[axis]) return true;
        all->start[axis] = 0;
    }
    return false;
}

/* Reads the current box of one or two input variables. */
static slab_status read_boxes(const slab_join_state *state, const boxes *all,
                              const slab_join_input_var *const *input_vars, int count, box *out,
                              slab_error *err)
{
    slab_index index[2][SLAB_MAX_RANK];
    slab_var_request requests[2];
    void *values[2] = {0};
    for (int i = 0; i < count; i++) {
        const slab_var *var = input_vars[i]->var;
        for (int axis = 0; axis < var->rank; axis++) {
            int64_t start = axis < all->rank ? all->start[axis] : 0,
                    left = var->shape[axis] - start;
            out[i].shape[axis] = axis < all->rank ? SLAB_MIN(all->size[axis], left) : left;
            index[i][axis] = (slab_index){.start = start, .step = 1, .count = out[i].shape[axis]};
        }
        out[i].var = *var;
        out[i].var.shape = out[i].shape;
        const slab_manifest *manifest =
            input_vars[i]->sequence ? state->result : input_vars[i]->input->manifest;
        requests[i] = (slab_var_request){manifest, var, SLAB_REQUEST_INIT};
        requests[i].request.index = index[i];
        requests[i].request.out_size = (size_t)slab_var_count(&out[i].var) * var->type.size;
        requests[i].request.out = values[i] = slab_malloc(requests[i].request.out_size);
    }
    slab_status rc = values[0] && values[count - 1]
                         ? slab_engine_read(&state->engine, requests, (size_t)count, err)
                         : slab_fail_memory(err);
    for (int i = 0; i < count; i++) {
        if (rc != SLAB_OK) slab_free(values[i]);
        out[i].values = rc == SLAB_OK ? values[i] : NULL;
    }
    return rc;
}

static slab_status digest(void *arg, size_t index, slab_error *err)
{
    const checker *self = arg;
    slab_join_input_var *input_var = self->checks[index].input_var;
    boxes all = boxes_of(input_var->var, label_bytes(input_var->var), self->box_bytes);
    slab_hash hash = slab_join_digest_start(input_var);
    do {
        box one;
        SLAB_TRY(read_boxes(self->state, &all, (const slab_join_input_var *[]){input_var}, 1, &one,
                            err));
        hash =
            slab_join_digest_more(hash, one.var.type, one.values, (size_t)slab_var_count(&one.var));
        slab_values_free(&one.var, one.values);
        /* Boxes of another shape put the same values in other places. */
        if (slab_var_count(&one.var) != slab_var_count(input_var->var))
            hash = slab_hash_more(hash, one.shape, (size_t)one.var.rank * sizeof(int64_t));
    } while (next_box(&all));
    input_var->digest = hash;
    input_var->digested = true;
    return SLAB_OK;
}

/* How far a value near zero may be off, where the rounding of larger ones went into it: a grid
 * computed as -90 + i * 0.1 seldom hits 0. That stays far below the spacing of the values. */
static double noise_at(const box *in, size_t i, size_t count)
{
    double first = slab_number_at(&in->var, in->values, 0).real;
    double last = slab_number_at(&in->var, in->values, count - 1).real;
    double largest = fmax(fabs(first), fabs(last));
    /* Fields have no spacing to go by, so they get the rounding of a double, as of an angle. */
    if (in->var.rank != 1 || count < 2)
        return isnan(largest) ? 0 : 4 * DBL_EPSILON * fmin(largest, 360);
    double value = slab_number_at(&in->var, in->values, i).real;
    double before = slab_number_at(&in->var, in->values, i > 0 ? i - 1 : 1).real;
    double after = slab_number_at(&in->var, in->values, i + 1 < count ? i + 1 : i - 1).real;
    double spacing = fmin(fabs(value - before), fabs(value - after));
    return isnan(largest + spacing) ? 0 : fmin(FLT_EPSILON * largest, 1e-3 * spacing);
}

static bool numbers_match(const check *pair, const box *both, size_t i, size_t count)
{
    slab_number a = slab_number_at(&both[0].var, both[0].values, i);
    slab_number b = slab_number_at(&both[1].var, both[1].values, i);
    if (a.missing || b.missing) return a.missing == b.missing;
    bool same;
    const slab_time_frame *frame = &pair->first->frame, *other = &pair->input_var->frame;
    if (pair->first->timed && pair->input_var->timed &&
        (frame->dated || frame->unit != other->unit) && slab_times_match(a, frame, b, other, &same))
        return same;
    if (a.is_whole && b.is_whole) return a.whole == b.whole;
    if (a.real == b.real) return true;
    double gap = fabs(a.real - b.real);
    return isfinite(gap) && (gap <= FLT_EPSILON * fmax(fabs(a.real), fabs(b.real)) ||
                             gap <= noise_at(&both[0], i, count));
}

/* The first value of the two boxes that differs, or their count. */
static slab_status find_difference(const check *pair, const box *both, size_t count, size_t *at,
                                   slab_error *err)
{
    slab_dtype type = both[0].var.type;
    slab_buf labels[2] = {{0}};
    for (*at = 0; *at < count; ++*at) {
        if (slab_type_is_numeric(type)) {
            if (!numbers_match(pair, both, *at, count)) break;
        } else if (slab_type_is_text(type)) {
            for (int i = 0; i < 2; i++) {
                slab_buf_truncate(&labels[i], 0);
                slab_label_at(&both[i].var, both[i].values, *at, &labels[i]);
            }
            if (labels[0].size != labels[1].size) break;
            if (labels[0].size && memcmp(labels[0].data, labels[1].data, labels[0].size) != 0)
                break;
        } else if (memcmp((const uint8_t *)both[0].values + *at * type.size,
                          (const uint8_t *)both[1].values + *at * type.size, type.size) != 0) {
            break;
        }
    }
    bool failed = labels[0].failed || labels[1].failed;
    slab_buf_release(&labels[0]);
    slab_buf_release(&labels[1]);
    return failed ? slab_fail_memory(err) : SLAB_OK;
}

/* The file that holds a position of the input variable. */
static const char *source_at(const slab_join_input_var *input_var, const int64_t *position)
{
    if (!input_var->sequence) return slab_join_source_of(input_var);
    const slab_join_run *run = input_var->sequence->runs;
    for (int64_t step = position[input_var->axis]; step >= run->length; run++) step -= run->length;
    return run->segment->input->manifest->source;
}

static slab_status refuse_values(const slab_join_state *state, const check *pair, const boxes *all,
                                 const box *both, size_t at, slab_error *err)
{
    const slab_join_input_var *input_vars[] = {pair->first, pair->input_var};
    char values[2][64] = {"one value", "another"};
    slab_dtype type = both[0].var.type;
    for (int i = 0; i < 2 && (slab_type_is_numeric(type) || slab_type_is_text(type)); i++)
        slab_describe_value(&both[i].var, input_vars[i]->timed ? &input_vars[i]->frame : NULL,
                            both[i].values, at, values[i]);
    int64_t position[SLAB_MAX_RANK] = {0};
    for (int axis = all->rank; axis-- > 0;) {
        position[axis] = all->start[axis] + (int64_t)(at % (size_t)both[0].shape[axis]);
        at /= (size_t)both[0].shape[axis];
    }
    slab_buf where = {0}, hint = {0};
    for (int axis = 0; axis < all->rank; axis++)
        slab_buf_printf(&where, "%s%lld%s", axis ? ", " : " at [", (long long)position[axis],
                        axis + 1 < all->rank ? "" : "]");
    if (state->fresh) slab_buf_printf(&hint, "no source has a dimension '%s'", state->options.dim);
    const char *advice =
        !state->options.dim ? "set concat_dim to join along a dimension"
        : slab_var_is_index(pair->first->var)
            ? "if they are one grid in one order, set compat to 'override' to take the first"
            : "set compat to 'override' to take the first, or to 'indexes' to compare only the "
              "grid";
    slab_error_set(err, SLAB_ERR_COMBINE,
                   "variable '%s' differs between %s and %s%s: %s against %s; %s",
                   pair->first->var->name, source_at(input_vars[0], position),
                   source_at(input_vars[1], position), where.data ? where.data : "", values[0],
                   values[1], hint.data ? hint.data : advice);
    slab_buf_release(&where);
    slab_buf_release(&hint);
    return SLAB_ERR_COMBINE;
}

static slab_status compare(void *arg, size_t index, slab_error *err)
{
    const checker *self = arg;
    const check *pair = &self->checks[index];
    const slab_join_input_var *input_vars[] = {pair->first, pair->input_var};
    int64_t item_bytes = SLAB_MAX(label_bytes(input_vars[0]->var), label_bytes(input_vars[1]->var));
    boxes all = boxes_of(input_vars[0]->var, item_bytes, self->box_bytes);
    slab_status rc = SLAB_OK;
    do {
        box both[2];
        SLAB_TRY(read_boxes(self->state, &all, input_vars, 2, both, err));
        size_t count = 1, at = 0;
        for (int axis = 0; axis < all.rank; axis++) count *= (size_t)both[0].shape[axis];
        rc = find_difference(pair, both, count, &at, err);
        if (rc == SLAB_OK && at < count) rc = refuse_values(self->state, pair, &all, both, at, err);
        for (int i = 0; i < 2; i++) slab_values_free(&both[i].var, both[i].values);
    } while (rc == SLAB_OK && next_box(&all));
    return rc;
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
                             slab_join_input_var *input_var, slab_error *err)
{
    SLAB_TRY(
        slab_grow((void *)&self->checks, &self->capacity, self->count + 1, sizeof(check), err));
    self->checks[self->count++] = (check){first, input_var};
    return SLAB_OK;
}

/* A variable that cannot be read gives no value that could be wrong. */
static bool is_unreadable(const slab_join_match *match)
{
    return match->vars[0]->var->parts[0].layout->unreadable != NULL;
}

static slab_status list_digests(checker *self, const slab_join_match *match, slab_error *err)
{
    for (size_t i = 0; i < match->count; i++) {
        if (i > 0) SLAB_TRY(check_comparable(match->vars[0], match->vars[i], err));
        if (!match->vars[i]->digested) SLAB_TRY(add_check(self, NULL, match->vars[i], err));
    }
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

/* Runs as many checks at once as have their boxes in an eighth of the budget. */
static slab_status run_checks(checker *self, slab_task_fn task, slab_error *err)
{
    int64_t largest = 1, room = (int64_t)(slab_budget_limit(self->state->engine.budget) / 8);
    for (size_t i = 0; i < self->count; i++) {
        const slab_var *var = self->checks[i].input_var->var;
        largest =
            SLAB_MAX(largest, SLAB_MIN(slab_var_count(var) * var->type.size, self->box_bytes));
    }
    size_t width = SLAB_MIN(self->state->width, (size_t)(room / (2 * largest)));
    slab_status rc =
        slab_parallel_bounded(self->state->engine.pool, self->count, width, task, self, err);
    self->count = 0;
    return rc;
}

slab_status slab_join_compare(slab_join_state *state, slab_error *err)
{
    int64_t share = (int64_t)(slab_budget_limit(state->engine.budget) / 32);
    checker self = {.state = state,
                    .box_bytes = SLAB_MIN(SLAB_MAX(share, MIN_BOX_BYTES), MAX_BOX_BYTES)};
    slab_status rc = SLAB_OK;
    for (size_t m = 0; m < state->match_count && rc == SLAB_OK; m++) {
        if (!is_unreadable(&state->matches[m])) rc = list_digests(&self, &state->matches[m], err);
    }
    if (rc == SLAB_OK) rc = run_checks(&self, digest, err);
    for (size_t m = 0; m < state->match_count && rc == SLAB_OK; m++) {
        if (!is_unreadable(&state->matches[m]))
            rc = list_comparisons(&self, &state->matches[m], err);
    }
    if (rc == SLAB_OK) rc = run_checks(&self, compare, err);
    slab_free(self.checks);
    return rc;
}
