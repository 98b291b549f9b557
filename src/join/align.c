/* Lining up the dimensions that are not joined along: the order of axes, and the labels of indexes.
 */
#include "join/internal.h"

#include "base/mem.h"
#include "cf/promote.h"
#include "join/indexes.h"
#include "join/reindex.h"
#include "manifest/attrs.h"
#include "manifest/inline.h"

#include <stdlib.h>

typedef struct label {
    slab_join_key key;
    size_t variant;
    int64_t position;
} label;

typedef struct aligner {
    slab_join_state *state;
    slab_join_var *target;
    slab_join_index index;
    label *sorted; /* the labels of all variants */
    size_t total;
    label *chosen; /* those of the result, in its order */
    int64_t length;
} aligner;

static int compare_labels(const void *left, const void *right)
{
    const label *a = left, *b = right;
    if (a->key != b->key) return a->key < b->key ? -1 : 1;
    return (a->variant > b->variant) - (a->variant < b->variant);
}

/* The first of the sorted labels that is not before `wanted`. */
static const label *seek(const aligner *self, label wanted)
{
    size_t low = 0;
    for (size_t high = self->total; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_labels(&self->sorted[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return self->sorted + low;
}

static int64_t position_in(const aligner *self, size_t variant, slab_join_key key)
{
    const label *at = seek(self, (label){key, variant, 0});
    return at < self->sorted + self->total && at->key == key && at->variant == variant
               ? at->position
               : SLAB_NO_POSITION;
}

static bool in_all(const aligner *self, slab_join_key key)
{
    return (size_t)(seek(self, (label){key, SIZE_MAX, 0}) - seek(self, (label){key, 0, 0})) ==
           self->index.count;
}

/* The first variant that does not have the first one's labels in their order, or 0. */
static size_t first_unlike(const aligner *self, int64_t *position)
{
    const slab_join_segment *first = self->index.variants[0];
    for (size_t v = 1; v < self->index.count; v++) {
        const slab_join_segment *other = self->index.variants[v];
        int64_t shared = SLAB_MIN(first->length, other->length);
        for (*position = 0; *position < shared && first->keys[*position] == other->keys[*position];)
            ++*position;
        if (*position < shared || first->length != other->length) return v;
    }
    return 0;
}

static slab_status report_difference(const aligner *self, size_t variant, int64_t position,
                                     bool alignable, slab_error *err)
{
    const slab_join_segment *both[] = {self->index.variants[0], self->index.variants[variant]};
    char values[2][64] = {"nothing", "nothing"};
    for (int i = 0; i < 2; i++)
        if (position < both[i]->length) slab_join_format_step(both[i], position, values[i]);
    bool equally_long = both[0]->length == both[1]->length,
         warns = self->state->options.align == SLAB_ALIGN_WARN && equally_long;
    slab_error found;
    slab_error_set(
        &found, SLAB_ERR_COMBINE,
        "variable '%s' differs between %s and %s at [%lld]: %s against %s; %s%s",
        self->target->name, both[0]->input->manifest->source, both[1]->input->manifest->source,
        (long long)position, values[0], values[1],
        warns       ? "the first one's values label both"
        : alignable ? "set join to 'outer' to keep all labels, or to 'inner' for the shared ones"
                    : "labels that repeat or are missing cannot be lined up",
        equally_long && !warns ? ", or to 'override' if they are one grid in one order" : "");
    if (!warns && self->state->fresh)
        slab_error_prefix(&found, "no source has a dimension '%s', so they are stacked, but",
                          self->state->dim);
    if (!warns) return slab_error_copy(err, &found);
    slab_warn(&self->state->engine.warner, "%s", found.message);
    return SLAB_OK;
}

static slab_status sort_labels(aligner *self, bool *unique, slab_error *err)
{
    for (size_t v = 0; v < self->index.count; v++)
        self->total += (size_t)self->index.variants[v]->length;
    self->sorted = slab_calloc(2 * self->total, sizeof *self->sorted);
    if (!self->sorted) return slab_fail_memory(err);
    self->chosen = self->sorted + self->total;
    label *next = self->sorted;
    for (size_t v = 0; v < self->index.count; v++)
        for (int64_t i = 0; i < self->index.variants[v]->length; i++)
            *next++ = (label){self->index.variants[v]->keys[i], v, i};
    qsort(self->sorted, self->total, sizeof *self->sorted, compare_labels);
    *unique = !self->total || self->sorted->key != SLAB_NO_KEY;
    for (size_t i = 1; i < self->total; i++)
        *unique &= compare_labels(&self->sorted[i - 1], &self->sorted[i]) != 0;
    return SLAB_OK;
}

static bool all_fall(const slab_join_index *index)
{
    bool falls = false;
    for (size_t v = 0; v < index->count; v++) {
        const slab_join_segment *variant = index->variants[v];
        if (variant->length > 1 && !(falls = variant->keys[0] > variant->keys[variant->length - 1]))
            return false;
    }
    return falls;
}

/* As in xarray a union rises, but tiles keep their direction when one of them is missing. */
static void choose_labels(aligner *self, slab_align align)
{
    if (align == SLAB_ALIGN_OUTER) {
        for (size_t i = 0; i < self->total; i++)
            if (i == 0 || self->sorted[i].key != self->sorted[i - 1].key)
                self->chosen[self->length++] = self->sorted[i];
        bool reverse = self->state->tiled && all_fall(&self->index);
        for (int64_t i = 0, k = self->length - 1; reverse && i < k; i++, k--) {
            label held = self->chosen[i];
            self->chosen[i] = self->chosen[k];
            self->chosen[k] = held;
        }
        return;
    }
    size_t variant =
        align == SLAB_ALIGN_RIGHT ? self->index.variant_of[self->target->count - 1] : 0;
    const slab_join_segment *model = self->index.variants[variant];
    for (int64_t i = 0; i < model->length; i++)
        if (align != SLAB_ALIGN_INNER || in_all(self, model->keys[i]))
            self->chosen[self->length++] = (label){model->keys[i], variant, i};
}

static bool store_label(slab_arena *arena, const slab_join_input_var *from, size_t position,
                        slab_dtype type, bool alike, void *out)
{
    if (slab_dtype_is_variable(type)) {
        slab_buf text = {0};
        slab_label_at(from->var, from->values, position, &text);
        slab_string *string = out;
        *string =
            (slab_string){slab_arena_dup(arena, text.size ? text.data : "", text.size), text.size};
        bool stored = string->data && !text.failed;
        slab_buf_release(&text);
        return stored;
    }
    slab_number number =
        alike ? (slab_number){0} : slab_number_at(from->var, from->values, position);
    if (alike)
        memcpy(out, (const uint8_t *)from->values + position * type.size, type.size);
    else if (type.kind == SLAB_KIND_FLOAT)
        slab_cast(out, type, &number.real, SLAB_DTYPE(FLOAT, 8), 1);
    else
        memcpy(out, &number.whole, type.size);
    return true;
}

/* Makes the first variable of the target the chosen labels. */
static slab_status replace_index(const aligner *self, slab_error *err)
{
    slab_join_input_var *first = self->target->vars[0];
    slab_arena *arena = &self->state->arena;
    slab_var *var = slab_arena_dup(arena, first->var, sizeof *var);
    if (!var || !(var->shape = slab_arena_dup(arena, &self->length, sizeof self->length)))
        return slab_fail_memory(err);
    slab_promotion promotion = {0};
    bool alike = !slab_var_is_chars(var), numbers = slab_type_is_numeric(var->type);
    for (size_t v = 0; v < self->index.count; v++) {
        const slab_var *other = self->index.variants[v]->key->var;
        alike &= slab_stored_alike(var, other);
        if (numbers && !slab_promotion_add(&promotion, slab_decoded_type(other)))
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "no type holds the values of '%s' in both %s and %s", var->name,
                             slab_join_source_of(first),
                             self->index.variants[v]->input->manifest->source);
    }
    if (!alike) {
        SLAB_TRY(slab_attrs_decoded(arena, first->var, false, &var->attrs, err));
        SLAB_TRY(slab_attrs_remove(arena, &var->attrs, "_Encoding", err));
        var->type = numbers ? promotion.type : SLAB_DTYPE_STRING;
        var->decode = NULL;
        var->rank = 1;
    }
    uint8_t *values = slab_arena_alloc(arena, (size_t)self->length, var->type.size);
    for (int64_t i = 0; values && i < self->length; i++) {
        const label *at = &self->chosen[i];
        if (!store_label(arena, self->index.variants[at->variant]->key, (size_t)at->position,
                         var->type, alike, values + i * var->type.size))
            values = NULL;
    }
    if (!values) return slab_fail_memory(err);
    SLAB_TRY(slab_var_inline(arena, var, var->parts->source, values, err));
    slab_join_replace(first, var);
    first->digested = false;
    return SLAB_OK;
}

/* Moves the variables of the inputs that have a variant to the chosen labels. */
static slab_status move_variables(const aligner *self, slab_error *err)
{
    slab_join_state *state = self->state;
    int64_t **lists = (int64_t **)slab_arena_alloc(&state->arena, self->index.count, sizeof *lists);
    if (!lists) return slab_fail_memory(err);
    for (size_t v = 0; v < self->index.count; v++) {
        const slab_join_segment *variant = self->index.variants[v];
        bool same = variant->length == self->length;
        for (int64_t i = 0; same && i < self->length; i++)
            same = variant->keys[i] == self->chosen[i].key;
        if (same) continue;
        if (!(lists[v] = slab_arena_alloc(&state->arena, (size_t)self->length, sizeof **lists)))
            return slab_fail_memory(err);
        for (int64_t i = 0; i < self->length; i++)
            lists[v][i] = position_in(self, v, self->chosen[i].key);
    }
    for (size_t i = 0; i < self->target->count; i++) {
        const int64_t *list = lists[self->index.variant_of[i]];
        if (list)
            SLAB_TRY(slab_join_reindex(state, self->target->vars[i], list, self->length, err));
    }
    return SLAB_OK;
}

static slab_status line_up(aligner *self, slab_error *err)
{
    slab_align align = self->state->options.align;
    int64_t position = 0;
    bool unique, same_labels = true;
    size_t unlike = first_unlike(self, &position);
    if (!unlike) return SLAB_OK;
    SLAB_TRY(sort_labels(self, &unique, err));
    for (size_t i = 0; i < self->total && same_labels; i += self->index.count)
        same_labels = in_all(self, self->sorted[i].key);
    if (!unique || (!same_labels && align < SLAB_ALIGN_OUTER))
        return report_difference(self, unlike, position, unique, err);
    choose_labels(self, align);
    SLAB_TRY(move_variables(self, err));
    return align >= SLAB_ALIGN_OUTER ? replace_index(self, err) : SLAB_OK;
}

static slab_status align_index(slab_join_state *state, slab_join_var *target, slab_error *err)
{
    aligner self = {.state = state, .target = target};
    SLAB_TRY(slab_join_index_load(state, target, &self.index, err));
    target->settled = true;
    slab_status rc = self.index.count > 1 ? line_up(&self, err) : SLAB_OK;
    slab_free(self.sorted);
    return rc;
}

slab_status slab_join_align(slab_join_state *state, slab_error *err)
{
    for (size_t c = 0; c < state->target_count; c++) {
        slab_join_var *target = state->targets[c];
        for (size_t i = 1; i < target->count; i++)
            SLAB_TRY(slab_join_transpose(state, target->vars[i], target->vars[0], err));
    }
    for (size_t c = 0; c < state->target_count && state->options.align != SLAB_ALIGN_OVERRIDE;
         c++) {
        slab_join_var *target = state->targets[c];
        if (!target->joined && target->count > 1 && slab_join_is_index(target, false))
            SLAB_TRY(align_index(state, target, err));
    }
    return SLAB_OK;
}
