#include "survey/datasets.h"

#include <stdlib.h>
#include <string.h>

static int by_first_time(const void *a, const void *b)
{
    const slab_survey_file *x = *(const slab_survey_file *const *)a,
                           *y = *(const slab_survey_file *const *)b;
    int order = x->time_count && y->time_count ? slab_instants_order(x->times, y->times)
                                               : !!x->time_count - !!y->time_count;
    return order ? order : (x > y) - (x < y);
}

static slab_status list_variables(slab_survey_dataset *dataset, slab_arena *arena, slab_error *err)
{
    slab_dict seen = {0};
    slab_buf names = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < dataset->file_count; i++) {
        const slab_buf *own = &dataset->files[i]->names;
        for (size_t at = 0; rc == SLAB_OK && at < own->size; at += strlen(own->data + at) + 1) {
            const char *name = own->data + at;
            if (slab_dict_get(&seen, name, strlen(name), &(uint64_t){0})) continue;
            rc = slab_dict_put(&seen, name, strlen(name), 0, err);
            slab_buf_add(&names, (const void *)&name, sizeof name);
        }
    }
    dataset->variable_count = names.size / sizeof(char *);
    dataset->variables =
        (const char **)slab_arena_dup(arena, names.size ? names.data : "", names.size);
    if (rc == SLAB_OK && (names.failed || !dataset->variables)) rc = slab_fail_memory(err);
    slab_buf_release(&names);
    slab_dict_release(&seen);
    return rc;
}

/* A gap is a step of over one and a half times the usual one. */
static slab_status find_gaps(slab_survey_dataset *dataset, slab_arena *arena, slab_error *err)
{
    size_t total = 0, count = 0;
    for (size_t i = 0; i < dataset->file_count; i++) total += dataset->files[i]->time_count;
    slab_instant *times = dataset->times = slab_arena_alloc(arena, total, sizeof *times),
                 *steps = slab_arena_alloc(arena, total, sizeof *steps);
    if (!times || !steps ||
        !(dataset->gaps = slab_arena_alloc(arena, total, sizeof *dataset->gaps)))
        return slab_fail_memory(err);
    for (size_t i = 0; i < dataset->file_count; i++)
        for (size_t k = 0; k < dataset->files[i]->time_count; k++)
            times[count++] =
                slab_instant_round(dataset->files[i]->times[k], 1000 * SLAB_MICROSECOND);
    qsort(times, total, sizeof *times, slab_instants_order);
    count = 0;
    for (size_t i = 0; i < total; i++)
        if (!count || times[i] != times[count - 1]) times[count++] = times[i];
    dataset->time_count = count;
    if (count < 3) return SLAB_OK;
    for (size_t i = 1; i < count; i++) steps[i - 1] = times[i] - times[i - 1];
    qsort(steps, count - 1, sizeof *steps, slab_instants_order);
    for (size_t i = 1; i < count; i++)
        if (2 * (times[i] - times[i - 1]) > 3 * steps[(count - 2) / 2])
            dataset->gaps[dataset->gap_count++] = i;
    return SLAB_OK;
}

/* Each file is paired with the earlier one that reaches furthest into it. */
static slab_status find_overlaps(slab_survey_dataset *dataset, slab_arena *arena, slab_error *err)
{
    dataset->overlaps = (const slab_survey_file **)slab_arena_alloc(arena, 2 * dataset->file_count,
                                                                    sizeof *dataset->overlaps);
    if (!dataset->overlaps) return slab_fail_memory(err);
    const slab_survey_file *furthest = NULL;
    for (size_t i = 0; i < dataset->file_count; i++) {
        const slab_survey_file *file = dataset->files[i];
        if (!file->time_count || file->by_fields) continue;
        slab_instant end = furthest ? furthest->times[furthest->time_count - 1] : 0;
        if (furthest && file->times[0] <= end) {
            dataset->overlaps[2 * dataset->overlap_count] = furthest;
            dataset->overlaps[2 * dataset->overlap_count++ + 1] = file;
        }
        if (!furthest || file->times[file->time_count - 1] > end) furthest = file;
    }
    return SLAB_OK;
}

/* A file of one time takes the step of the first of its kind that has one. */
static slab_status number_files(slab_survey_files *files, slab_dict *known, uint64_t *numbers,
                                size_t *count, slab_error *err)
{
    for (size_t i = files->count; i-- > 0;)
        if (files->items[i].is_source && files->items[i].step)
            SLAB_TRY(slab_dict_put(known, &files->items[i].kind, sizeof(slab_hash),
                                   (uint64_t)files->items[i].step, err));
    for (size_t i = 0; i < files->count; i++) {
        const slab_survey_file *file = &files->items[i];
        uint64_t key[] = {file->kind.low, file->kind.high, (uint64_t)file->step};
        if (!file->step) slab_dict_get(known, &file->kind, sizeof file->kind, &key[2]);
        if (!file->is_source || slab_dict_get(known, key, sizeof key, &numbers[i])) continue;
        numbers[i] = (*count)++;
        SLAB_TRY(slab_dict_put(known, key, sizeof key, numbers[i], err));
    }
    return SLAB_OK;
}

slab_status slab_survey_datasets(slab_survey_files *files, slab_survey_dataset **out, size_t *count,
                                 slab_error *err)
{
    slab_arena *arena = &files->arena;
    slab_dict known = {0};
    uint64_t *numbers = slab_arena_alloc(arena, files->count, sizeof *numbers);
    const slab_survey_file **members =
        (const slab_survey_file **)slab_arena_alloc(arena, files->count, sizeof *members);
    *count = 0;
    slab_status rc = numbers && members ? number_files(files, &known, numbers, count, err)
                                        : slab_fail_memory(err);
    slab_dict_release(&known);
    SLAB_TRY(rc);
    slab_survey_dataset *datasets = *out = slab_arena_alloc(arena, *count, sizeof *datasets);
    if (!datasets) return slab_fail_memory(err);
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].is_source) datasets[numbers[i]].file_count++;
    for (size_t i = 0; i < *count; i++) {
        datasets[i].files = members;
        members += datasets[i].file_count;
        datasets[i].file_count = 0;
    }
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].is_source)
            datasets[numbers[i]].files[datasets[numbers[i]].file_count++] = &files->items[i];
    for (slab_survey_dataset *dataset = datasets; dataset < datasets + *count; dataset++) {
        qsort((void *)dataset->files, dataset->file_count, sizeof *dataset->files, by_first_time);
        SLAB_TRY(list_variables(dataset, arena, err));
        SLAB_TRY(find_gaps(dataset, arena, err));
        SLAB_TRY(find_overlaps(dataset, arena, err));
    }
    return SLAB_OK;
}
