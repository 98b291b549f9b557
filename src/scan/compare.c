#include "scan/compare.h"

#include "cf/values.h"
#include "scan/scan.h"

#include <math.h>
#include <pthread.h>

typedef struct comparison {
    slab_compare_side sides[2];
    const slab_compare_rule *rule;
    pthread_mutex_t lock; /* guards `outcome` */
    slab_compare_outcome *outcome;
} comparison;

static bool numbers_match(const slab_compare_side *sides, const slab_compare_rule *rule,
                          const void *const *values, size_t i, size_t count)
{
    slab_number a = slab_number_at(sides[0].var, values[0], i);
    slab_number b = slab_number_at(sides[1].var, values[1], i);
    if (a.missing || b.missing) return a.missing == b.missing;
    bool same;
    if (sides[0].frame && sides[1].frame &&
        slab_times_match(a, sides[0].frame, b, sides[1].frame, &same))
        return same;
    if (a.is_whole && b.is_whole) return a.whole == b.whole;
    if (a.real == b.real) /* a large integer may only round to the float */
        return rule->tolerance > 0 || a.is_whole == b.is_whole ||
               (a.is_whole ? a.whole : b.whole) == (__int128)a.real;
    double gap = fabs(a.real - b.real);
    return isfinite(gap) &&
           (gap <= rule->tolerance * fmax(fabs(a.real), fabs(b.real)) ||
            (rule->slack && gap <= rule->slack(sides[0].var, values[0], i, count)));
}

static bool labels_match(const slab_compare_side *sides, const void *const *values, size_t i,
                         slab_buf *labels)
{
    for (int side = 0; side < 2; side++) {
        slab_buf_truncate(&labels[side], 0);
        slab_label_at(sides[side].var, values[side], i, &labels[side]);
    }
    return labels[0].size == labels[1].size &&
           (!labels[0].size || memcmp(labels[0].data, labels[1].data, labels[0].size) == 0);
}

static bool elements_match(slab_dtype type, const void *const *values, size_t i)
{
    const uint8_t *a = (const uint8_t *)values[0] + i * type.size;
    const uint8_t *b = (const uint8_t *)values[1] + i * type.size;
    if (type.kind != SLAB_KIND_COMPLEX) return memcmp(a, b, type.size) == 0;
    double x[2], y[2];
    slab_cast(x, SLAB_DTYPE(FLOAT, 8), a, SLAB_DTYPE(FLOAT, type.size / 2), 2);
    slab_cast(y, SLAB_DTYPE(FLOAT, 8), b, SLAB_DTYPE(FLOAT, type.size / 2), 2);
    return (x[0] == y[0] || (isnan(x[0]) && isnan(y[0]))) &&
           (x[1] == y[1] || (isnan(x[1]) && isnan(y[1])));
}

/* Whether equal bytes mean equal values. */
static bool same_meaning(const slab_compare_side *sides)
{
    const slab_var *a = sides[0].var, *b = sides[1].var;
    return slab_dtype_equal(a->type, b->type) && !slab_dtype_is_variable(a->type) && !a->decode &&
           !b->decode && !(sides[0].frame && sides[1].frame) && !slab_var_is_chars(a) &&
           !slab_var_is_chars(b);
}

slab_status slab_compare_values(const slab_compare_side sides[2], const slab_compare_rule *rule,
                                const void *const values[2], size_t count, size_t *differences,
                                size_t *first, slab_error *err)
{
    slab_dtype type = sides[0].var->type;
    *differences = 0;
    if (!count || (same_meaning(sides) && memcmp(values[0], values[1], count * type.size) == 0))
        return SLAB_OK;
    bool numbers = slab_type_is_numeric(type), text = slab_type_is_text(type);
    slab_buf labels[2] = {{0}};
    for (size_t i = 0; i < count; i++) {
        bool same = numbers ? numbers_match(sides, rule, values, i, count)
                    : text  ? labels_match(sides, values, i, labels)
                            : elements_match(type, values, i);
        if (!same && !(*differences)++) *first = i;
    }
    bool failed = labels[0].failed || labels[1].failed;
    slab_buf_release(&labels[0]);
    slab_buf_release(&labels[1]);
    return failed ? slab_fail_memory(err) : SLAB_OK;
}

static void note(comparison *c, const slab_box *box, void *const *values, size_t differences,
                 size_t at)
{
    int64_t place[SLAB_MAX_RANK] = {0}, rest = (int64_t)at;
    for (int axis = box->rank; axis-- > 0; rest /= box->size[axis])
        place[axis] = box->start[axis] + rest % box->size[axis];
    slab_compare_outcome *out = c->outcome;
    pthread_mutex_lock(&c->lock);
    int axis = 0;
    while (axis < box->rank - 1 && place[axis] == out->first[axis]) axis++;
    if (!out->differences || place[axis] < out->first[axis]) {
        memcpy(out->first, place, sizeof place);
        for (int i = 0; i < 2; i++) {
            const slab_var *var = c->sides[i].var;
            if (slab_type_is_numeric(var->type) || slab_type_is_text(var->type))
                slab_describe_value(var, c->sides[i].frame, values[i], at, out->values[i]);
        }
    }
    out->differences += differences;
    pthread_mutex_unlock(&c->lock);
}

static slab_status compare_box(void *arg, const slab_box *box, void *const *values, slab_error *err)
{
    comparison *c = arg;
    size_t count = (size_t)slab_volume(box->size, box->rank), differences, first;
    SLAB_TRY(slab_compare_values(c->sides, c->rule, (const void *const *)values, count,
                                 &differences, &first, err));
    if (!differences) return SLAB_OK;
    note(c, box, values, differences, first);
    return c->rule->first_only ? slab_fail(err, SLAB_ERR_COMBINE, "the values differ") : SLAB_OK;
}

slab_status slab_scan_compare(const slab_engine *engine, const slab_compare_side sides[2],
                              const slab_compare_rule *rule, slab_compare_outcome *out,
                              slab_error *err)
{
    comparison c = {.rule = rule, .lock = PTHREAD_MUTEX_INITIALIZER, .outcome = out};
    slab_scan_view views[2];
    slab_var meanings[2];
    *out = (slab_compare_outcome){0};
    for (int i = 0; i < 2; i++) {
        const slab_var *var = sides[i].var;
        slab_var_request all = {sides[i].manifest, var, SLAB_REQUEST_INIT, NULL};
        SLAB_TRY(slab_scan_view_init(&views[i], engine, &all, err));
        meanings[i] = *var;
        if (rule->stored) meanings[i].decode = NULL;
        if (rule->labels)
            views[i].rank = slab_var_label_rank(var);
        else
            meanings[i].rank = 0; /* each element stands alone */
        c.sides[i] = (slab_compare_side){sides[i].manifest, &meanings[i], sides[i].frame};
    }
    slab_scan_order order = rule->first_only ? SLAB_SCAN_CHUNK_ORDER : SLAB_SCAN_ANY_ORDER;
    slab_status rc = slab_scan_views(engine, views, 2, order, compare_box, &c, err);
    pthread_mutex_destroy(&c.lock);
    return rc == SLAB_ERR_COMBINE && out->differences ? SLAB_OK : rc;
}
