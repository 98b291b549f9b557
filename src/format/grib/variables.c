#include "format/grib/variables.h"

#include "base/hash.h"
#include "base/mem.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PIECE (256 * SLAB_KIB)

static slab_hash hash_text(slab_hash hash, const char *text)
{
    return slab_hash_more(hash, text, strlen(text) + 1);
}

static slab_hash variable_of(const slab_grib_field *f)
{
    uint64_t facts[] = {f->kind, (uint64_t)f->edition, f->surface, f->numbers[1], f->numbers[2], 0};
    for (int axis = 0; axis < SLAB_GRIB_AXIS_COUNT; axis++)
        facts[5] |= (uint64_t)(isnan(f->at[axis]) != 0) << axis;
    slab_hash hash = slab_hash_more(f->grid->hash, facts, sizeof facts);
    hash = hash_text(hash, slab_grib_word_of(f->parameter, SLAB_GRIB_PARAM_ID).text);
    return hash_text(hash_text(hash, slab_grib_level_name(f).text), f->step_type);
}

static int compare_cells(const slab_grib_item *a, const slab_grib_item *b)
{
    int order = memcmp(&a->variable, &b->variable, sizeof a->variable);
    for (int axis = 0; !order && axis < SLAB_GRIB_AXIS_COUNT; axis++)
        order =
            (a->field->at[axis] > b->field->at[axis]) - (a->field->at[axis] < b->field->at[axis]);
    return order;
}

static int by_cell(const void *a, const void *b)
{
    const slab_grib_item *x = a, *y = b;
    int order = compare_cells(x, y);
    return order ? order : (x->number > y->number) - (x->number < y->number);
}

static double period_of(const slab_grib_field *field)
{
    return field->at[SLAB_GRIB_AXIS_STEP] - field->start;
}

static uint64_t split_value(const slab_grib_item *item, slab_grib_split split)
{
    const slab_grib_field *f = item->field;
    double value = split == SLAB_GRIB_SPLIT_SINCE_START ? f->start == 0
                   : split == SLAB_GRIB_SPLIT_PERIOD    ? period_of(f)
                                                        : f->second_level;
    return split == SLAB_GRIB_SPLIT_ORIGIN ? f->origin : slab_hash_of(&value, sizeof value).low;
}

/* Whether a split would part two fields of one variable's cell. */
static bool is_needed(const slab_grib_item *items, size_t count, slab_grib_split split)
{
    for (size_t i = 1; i < count; i++)
        if (!compare_cells(&items[i - 1], &items[i]) &&
            split_value(&items[i - 1], split) != split_value(&items[i], split))
            return true;
    return false;
}

static void apply(slab_grib_item *item, slab_grib_split split, uint64_t value)
{
    item->splits |= 1U << split;
    item->variable = slab_hash_more(item->variable, &value, sizeof value);
}

static bool has_period(const slab_dict *periods, const slab_grib_item *item)
{
    return slab_dict_get(periods, &(double){period_of(item->field)}, sizeof(double),
                         &(uint64_t){0});
}

/* The periods that do not begin at the start. */
typedef struct later_periods {
    slab_dict lengths;
    double first_start;
} later_periods;

/* The items of one cell. The first period belongs to both series: NCEP often writes it twice in a
 * file, and else a copy is added at `*spare`. */
static void split_cell(slab_grib_item *items, size_t count, const later_periods *later,
                       slab_grib_item **spare)
{
    bool is_first = items->field->at[SLAB_GRIB_AXIS_STEP] <= later->first_start;
    for (size_t i = 0; i < count; i++) {
        slab_grib_item *item = &items[i];
        if (is_first && i + 1 < count && item[1].file == item->file && item->field->start == 0 &&
            item[1].field->start == 0) {
            apply(item++, SLAB_GRIB_SPLIT_SINCE_START, false);
            i++;
        } else if (item->field->start == 0 && has_period(&later->lengths, item)) {
            **spare = *item;
            apply((*spare)++, SLAB_GRIB_SPLIT_SINCE_START, false);
        }
        item->since_start = item->field->start == 0;
        apply(item, SLAB_GRIB_SPLIT_SINCE_START, item->since_start);
    }
}

/* Parts totals since the start from those of later periods, unless their lengths will. */
static slab_status split_since_start(slab_grib_item *items, size_t count, slab_grib_item **spare,
                                     slab_error *err)
{
    later_periods later = {.first_start = INFINITY};
    slab_status rc = SLAB_OK;
    bool needed = false;
    for (size_t i = 0; i < count && rc == SLAB_OK; i++) {
        const slab_grib_field *field = items[i].field;
        if (field->start == 0) continue;
        later.first_start = fmin(later.first_start, field->start);
        rc = slab_dict_put(&later.lengths, &(double){period_of(field)}, sizeof(double), 0, err);
    }
    for (size_t i = 0; i < count; i++)
        needed |= items[i].field->start == 0 && !has_period(&later.lengths, &items[i]);
    for (size_t first = 0, stop = 1; needed && rc == SLAB_OK && first < count; first = stop++) {
        while (stop < count && !compare_cells(&items[first], &items[stop])) stop++;
        split_cell(items + first, stop - first, &later, spare);
    }
    slab_dict_release(&later.lengths);
    return rc;
}

static size_t end_of_variable(const slab_grib_item *items, size_t first, size_t count)
{
    size_t stop = first + 1;
    while (stop < count && slab_hash_equal(items[stop].variable, items[first].variable)) stop++;
    return stop;
}

/* Divides the variables whose fields would share cells. Leaves the items sorted, and perhaps more.
 */
static slab_status split_variables(slab_grib_item *items, size_t *count, slab_error *err)
{
    qsort(items, *count, sizeof *items, by_cell);
    for (slab_grib_split split = 0; split < SLAB_GRIB_SPLIT_COUNT; split++) {
        slab_grib_item *spare = items + *count;
        bool changed = false;
        for (size_t first = 0, stop; first < *count; first = stop) {
            stop = end_of_variable(items, first, *count);
            if (!is_needed(items + first, stop - first, split)) continue;
            changed = true;
            if (split == SLAB_GRIB_SPLIT_SINCE_START)
                SLAB_TRY(split_since_start(items + first, stop - first, &spare, err));
            for (size_t i = first; split != SLAB_GRIB_SPLIT_SINCE_START && i < stop; i++)
                apply(&items[i], split, split_value(&items[i], split));
        }
        *count = (size_t)(spare - items);
        if (changed) qsort(items, *count, sizeof *items, by_cell);
    }
    return SLAB_OK;
}

static slab_status hash_bytes(const slab_io *io, const slab_source *source,
                              const slab_grib_field *field, slab_hash *out, slab_error *err)
{
    slab_object *file = NULL;
    uint8_t *room = slab_malloc(PIECE);
    slab_status rc = room ? slab_object_open(io, source->url, source->version, &file, err)
                          : slab_fail_memory(err);
    *out = (slab_hash){0};
    for (uint64_t done = 0; rc == SLAB_OK && done < field->length; done += PIECE) {
        size_t size = SLAB_MIN(field->length - done, PIECE);
        rc = slab_object_read(file, field->offset + done, size, room, err);
        if (rc == SLAB_OK) *out = slab_hash_more(*out, room, size);
    }
    slab_object_close(file);
    slab_free(room);
    return rc;
}

static slab_status check_equal(const slab_grib_variables *all, const slab_io *io,
                               const slab_grib_item *a, const slab_grib_item *b, slab_error *err)
{
    const slab_source *sources[] = {all->files[a->file]->source, all->files[b->file]->source};
    slab_hash hashes[2] = {{0}, {1, 1}};
    for (int i = 0; i < 2 && a->field->length == b->field->length; i++)
        SLAB_TRY(hash_bytes(io, sources[i], (i ? b : a)->field, &hashes[i], err));
    if (slab_hash_equal(hashes[0], hashes[1])) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_COMBINE,
                     "two different fields of '%s' have the same member, time, step and level: the "
                     "message at byte %" PRIu64 " of %s, and that at byte %" PRIu64
                     " of %s; overlap=\"first\" or \"last\" takes one",
                     slab_grib_field_name(a->field).text, a->field->message, sources[0]->url,
                     b->field->message, sources[1]->url);
}

static slab_status add_variable(slab_grib_variables *all, slab_grib_item *items, size_t count,
                                const slab_io *io, const slab_format_options *options,
                                slab_error *err)
{
    slab_grib_variable *variable = &all->items[all->count++];
    *variable = (slab_grib_variable){.items = items, .first = SIZE_MAX};
    for (size_t i = 0; i < count; i++) {
        variable->first = SLAB_MIN(variable->first, items[i].number);
        bool repeats = i && !compare_cells(&items[variable->count - 1], &items[i]);
        if (repeats && !options->repeats)
            SLAB_TRY(check_equal(all, io, &items[variable->count - 1], &items[i], err));
        if (!repeats) variable->count++;
        if (!repeats || options->repeats == SLAB_REPEATS_LAST)
            items[variable->count - 1] = items[i];
    }
    return SLAB_OK;
}

static int by_first(const void *a, const void *b)
{
    const slab_grib_variable *x = a, *y = b;
    return (x->first > y->first) - (x->first < y->first);
}

slab_status slab_grib_variables_find(slab_grib_variables *all, size_t file_count, const slab_io *io,
                                     const slab_format_options *options, slab_error *err)
{
    size_t count = 0, from_start = 0, variable_count = 0;
    for (size_t file = 0; file < file_count; file++)
        for (size_t i = 0; i < all->files[file]->count; i++, count++)
            from_start += all->files[file]->fields[i].start == 0;
    slab_grib_item *items = slab_arena_alloc(&all->arena, count + from_start, sizeof *items),
                   *item = items;
    if (!items) return slab_fail_memory(err);
    for (size_t file = 0; file < file_count; file++) {
        const slab_grib_field *fields = all->files[file]->fields;
        for (size_t i = 0; i < all->files[file]->count; i++, item++)
            *item = (slab_grib_item){&fields[i], variable_of(&fields[i]), (size_t)(item - items),
                                     .file = (uint32_t)file};
    }
    SLAB_TRY(split_variables(items, &count, err));
    for (size_t first = 0; first < count; first = end_of_variable(items, first, count))
        variable_count++;
    if (!(all->items = slab_arena_alloc(&all->arena, variable_count, sizeof *all->items)))
        return slab_fail_memory(err);
    for (size_t first = 0, stop; first < count; first = stop) {
        stop = end_of_variable(items, first, count);
        SLAB_TRY(add_variable(all, items + first, stop - first, io, options, err));
    }
    qsort(all->items, all->count, sizeof *all->items, by_first);
    return SLAB_OK;
}
