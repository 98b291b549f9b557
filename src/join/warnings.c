/* Warnings about a join that follows the rules, but may not be what was meant. */
#include "join/internal.h"

#include "base/checked.h"

#include <inttypes.h>
#include <strings.h>

static const char *source_of(const slab_join_run *run)
{
    return run->segment->input->manifest->source;
}

/* If only their names put the sources in order, the first that has a lower number in its name than
 * the one before, as 2 has after 10. Else NULL. */
static const slab_join_run *misnumbered(const slab_join_sequence *sequence)
{
    const slab_join_run *found = NULL;
    if (sequence->runs[0].segment->key) return NULL;
    for (const slab_join_run *run = sequence->runs + 1; run < sequence->runs + sequence->run_count;
         run++) {
        if (strcmp(source_of(run - 1), source_of(run)) > 0) return NULL;
        if (!found && strverscmp(source_of(run - 1), source_of(run)) > 0) found = run;
    }
    return found;
}

static void warn_of_order(const slab_join_state *state)
{
    for (size_t c = 0; c < state->target_count; c++) {
        const slab_join_var *target = state->targets[c];
        if (!target->joined || target->sequences[0]->first_var != target) continue;
        const slab_join_run *run = misnumbered(target->sequences[0]);
        if (!run) continue;
        slab_warn(&state->engine.warner,
                  "no coordinate orders the sources along '%s', so %s comes before %s; for another "
                  "order, give them as a list",
                  state->dim, source_of(run - 1), source_of(run));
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

/* Warns if two input variables state the attribute differently, and tells whether they do. */
static bool warn_of_attribute(const slab_join_state *state, const slab_join_var *target,
                              const char *name, slab_buf words[2])
{
    const slab_join_input_var *first = NULL;
    for (size_t i = 0; i < target->count; i++) {
        const slab_join_input_var *input_var = target->vars[i];
        const slab_attr *attr = slab_attrs_find(input_var->var->attrs, name);
        if (!attr) continue;
        spell(attr, &words[first != NULL]);
        if (words[0].failed || words[1].failed) break;
        if (!first) {
            first = input_var;
        } else if (strcasecmp(words[0].data, words[1].data) != 0) {
            slab_warn(&state->engine.warner,
                      "variable '%s' has one %s in %s and another in %s; the join has the first "
                      "file's attributes, so they do not describe all of its values",
                      target->name, name, slab_join_source_of(first),
                      slab_join_source_of(input_var));
            return true;
        }
    }
    return false;
}

static slab_status warn_of_meanings(const slab_join_state *state, slab_error *err)
{
    static const char *const names[] = {"flag_values", "flag_masks", "flag_meanings", "_Encoding",
                                        "_Enum"};
    slab_buf words[2] = {0};
    bool warned = false;
    for (size_t c = 0; c < state->target_count && !warned; c++) {
        const slab_join_var *target = state->targets[c];
        for (size_t n = 0; target->joined && n < SLAB_COUNT(names) && !warned; n++)
            warned = warn_of_attribute(state, target, names[n], words);
        /* A grid mapping is all attributes. Tiles each have their own corner. */
        slab_attrs attrs = target->vars[0]->var->attrs;
        bool mapping = slab_attrs_find(attrs, "grid_mapping_name") ||
                       slab_attrs_find(attrs, "crs_wkt") || slab_attrs_find(attrs, "spatial_ref");
        for (size_t n = 0; mapping && n < attrs.count && !warned; n++)
            if (strcmp(attrs.items[n].name, "GeoTransform") != 0)
                warned = warn_of_attribute(state, target, attrs.items[n].name, words);
    }
    bool failed = words[0].failed || words[1].failed;
    slab_buf_release(&words[0]);
    slab_buf_release(&words[1]);
    return failed ? slab_fail_memory(err) : SLAB_OK;
}

slab_status slab_join_warn(const slab_join_state *state, slab_error *err)
{
    warn_of_order(state);
    return warn_of_meanings(state, err);
}
