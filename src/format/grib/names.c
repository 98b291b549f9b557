/* Names for variables that would share one. */
#include "format/grib/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order in which they are added. */
enum {
    LEVEL_TYPE,
    STEP_TYPE,
    QUALIFIER,
    SINCE_START,
    PERIOD,
    SECOND_LEVEL,
    GRID,
    EDITION,
    DATA_TYPE,
    NUMBER,
    SUFFIX_COUNT
};

/* `rank` is the variable's among those of its name. An empty suffix leaves the name as it is. */
static slab_grib_word suffix_of(const slab_grib_variable *variable, int kind, size_t rank)
{
    const slab_grib_item *item = variable->items;
    const slab_grib_field *f = item->field;
    slab_grib_word word = {""};
    char *text = word.text;
    if (kind == LEVEL_TYPE) return slab_grib_level_name(f);
    if (kind == STEP_TYPE && strcmp(f->step_type, "instant") != 0)
        snprintf(text, sizeof word, "%s", f->step_type);
    if (kind == QUALIFIER) snprintf(text, sizeof word, "%s", f->qualifier);
    if (kind == SINCE_START && item->since_start) snprintf(text, sizeof word, "since_start");
    if (kind == PERIOD && item->splits >> SLAB_GRIB_SPLIT_PERIOD & 1)
        snprintf(text, sizeof word, "%sh",
                 slab_grib_number_name((f->at[SLAB_GRIB_AXIS_STEP] - f->start) / 3600).text);
    if (kind == SECOND_LEVEL && item->splits >> SLAB_GRIB_SPLIT_SECOND_LEVEL & 1)
        snprintf(text, sizeof word, "to_%s", slab_grib_number_name(f->second_level).text);
    if (kind == GRID && variable->grid) snprintf(text, sizeof word, "grid%d", variable->grid + 1);
    if (kind == EDITION) snprintf(text, sizeof word, "grib%d", f->edition);
    if (kind == DATA_TYPE) snprintf(text, sizeof word, "%s", f->data_type);
    if (kind == NUMBER && rank) snprintf(text, sizeof word, "%zu", rank + 1);
    return word;
}

static int by_name(const void *a, const void *b)
{
    const slab_grib_variable *x = *(slab_grib_variable *const *)a,
                             *y = *(slab_grib_variable *const *)b;
    int order = strcmp(x->name, y->name);
    return order ? order : (x > y) - (x < y);
}

static slab_status tell_apart(slab_grib_variable **same, size_t count, int kind, slab_arena *arena,
                              slab_error *err)
{
    bool differ = false;
    slab_grib_word first = suffix_of(same[0], kind, 0);
    for (size_t i = 1; i < count; i++)
        differ |= strcmp(first.text, suffix_of(same[i], kind, i).text) != 0;
    for (size_t i = 0; differ && i < count; i++) {
        slab_grib_word suffix = suffix_of(same[i], kind, i);
        same[i]->numbered |= kind == NUMBER;
        if (suffix.text[0] &&
            !(same[i]->name = slab_arena_sprintf(arena, "%s_%s", same[i]->name, suffix.text)))
            return slab_fail_memory(err);
    }
    return SLAB_OK;
}

slab_status slab_grib_variables_name(slab_grib_variables *all, slab_arena *arena, slab_error *err)
{
    slab_grib_variable **sorted =
        (slab_grib_variable **)slab_arena_alloc(&all->arena, all->count, sizeof *sorted);
    if (!sorted) return slab_fail_memory(err);
    for (size_t i = 0; i < all->count; i++) {
        sorted[i] = &all->items[i];
        if (!(sorted[i]->name =
                  slab_arena_strdup(arena, slab_grib_field_name(sorted[i]->items->field).text)))
            return slab_fail_memory(err);
    }
    /* A number may make a name that is another's, so numbers are given twice. */
    for (int round = 0; round <= SUFFIX_COUNT; round++) {
        qsort((void *)sorted, all->count, sizeof *sorted, by_name);
        for (size_t first = 0, stop = 1; first < all->count; first = stop++) {
            while (stop < all->count && strcmp(sorted[stop]->name, sorted[first]->name) == 0)
                stop++;
            if (stop - first > 1)
                SLAB_TRY(
                    tell_apart(sorted + first, stop - first, SLAB_MIN(round, NUMBER), arena, err));
        }
    }
    return SLAB_OK;
}
