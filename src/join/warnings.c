/* Warnings about a join that follows the rules, but may not be what was meant. */
#include "join/internal.h"

#include "base/checked.h"

#include <inttypes.h>
#include <strings.h>

static const char *source_of(const slab_join_run *run)
{
    return run->track->member->manifest->source;
}

/* If only their names put the sources in order, the first that has a lower number in its name than
 * the one before, as 2 has after 10. Else NULL. */
static const slab_join_run *misnumbered(const slab_join_sequence *series)
{
    const slab_join_run *found = NULL;
    if (series->runs[0].track->key) return NULL;
    for (const slab_join_run *run = series->runs + 1; run < series->runs + series->run_count;
         run++) {
        if (strcmp(source_of(run - 1), source_of(run)) > 0) return NULL;
        if (!found && strverscmp(source_of(run - 1), source_of(run)) > 0) found = run;
    }
    return found;
}

static void caution_order(const slab_join_state *plan)
{
    for (size_t c = 0; c < plan->column_count; c++) {
        const slab_join_var *column = plan->columns[c];
        if (!column->joined || column->series[0]->founder != column) continue;
        const slab_join_run *run = misnumbered(column->series[0]);
        if (!run) continue;
        slab_warn(&plan->engine.warner,
                  "no coordinate orders the sources along '%s', so %s comes before %s; for another "
                  "order, give them as a list",
                  plan->options.dim, source_of(run - 1), source_of(run));
        return;
    }
}

/* Drops what depends on how a list is stored: its punctuation, and the ".0" of a whole number. */
static void add_words(slab_buf *out, const char *text)
{
    static const char between[] = " \t\r\n,[]\"";
    for (size_t size; *(text += strspn(text, between)); text += size) {
        size = strcspn(text, between);
        bool whole = size > 2 && memcmp(text + size - 2, ".0", 2) == 0;
        slab_buf_add(out, text, whole ? size - 2 : size);
        slab_buf_text(out, " ");
    }
}

/* An attribute as words, which are the same in every format. */
static void spell(const slab_attr *attr, slab_buf *out)
{
    slab_buf_truncate(out, 0);
    slab_buf_text(out, " ");
    if (attr->kind == SLAB_ATTR_TEXT || attr->kind == SLAB_ATTR_JSON) {
        add_words(out, attr->data);
        return;
    }
    const slab_var numbers = {.type = attr->dtype};
    for (size_t i = 0; i < attr->count; i++) {
        if (attr->kind == SLAB_ATTR_STRINGS) {
            add_words(out, ((const char *const *)attr->data)[i]);
        } else if (slab_dtype_is_number(attr->dtype)) {
            slab_number number = slab_number_at(&numbers, attr->data, i);
            if (number.is_whole && number.whole > 0)
                slab_buf_printf(out, "%" PRIu64 " ", (uint64_t)number.whole);
            else
                slab_buf_printf(out, "%.15g ", number.real);
        }
    }
}

/* Warns if two copies state the attribute differently, and tells whether they do. */
static bool caution_attribute(const slab_join_state *plan, const slab_join_var *column,
                              const char *name, slab_buf words[2])
{
    const slab_join_input_var *first = NULL;
    for (size_t i = 0; i < column->count; i++) {
        const slab_join_input_var *copy = column->copies[i];
        const slab_attr *attr = slab_attrs_find(copy->var->attrs, name);
        if (!attr) continue;
        spell(attr, &words[first != NULL]);
        if (words[0].failed || words[1].failed) break;
        if (!first) {
            first = copy;
        } else if (strcasecmp(words[0].data, words[1].data) != 0) {
            slab_warn(&plan->engine.warner,
                      "variable '%s' has one %s in %s and another in %s; the join has the first "
                      "file's attributes, so they do not describe all of its values",
                      column->name, name, slab_join_source_of(first), slab_join_source_of(copy));
            return true;
        }
    }
    return false;
}

static slab_status caution_meanings(const slab_join_state *plan, slab_error *err)
{
    static const char *const names[] = {"flag_values", "flag_masks", "flag_meanings", "_Encoding"};
    slab_buf words[2] = {0};
    bool warned = false;
    for (size_t c = 0; c < plan->column_count && !warned; c++) {
        const slab_join_var *column = plan->columns[c];
        for (size_t n = 0; column->joined && n < SLAB_COUNT(names) && !warned; n++)
            warned = caution_attribute(plan, column, names[n], words);
    }
    bool failed = words[0].failed || words[1].failed;
    slab_buf_release(&words[0]);
    slab_buf_release(&words[1]);
    return failed ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_join_warn(const slab_join_state *plan, slab_error *err)
{
    caution_order(plan);
    return caution_meanings(plan, err);
}
