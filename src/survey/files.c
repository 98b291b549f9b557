#include "survey/files.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "cf/instants.h"
#include "cf/time.h"
#include "cf/values.h"
#include "format/open.h"
#include "format/registry.h"
#include "select/variables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define HEAD 4096
#define MAX_DEPTH 64
/* Grids whose ends agree in so many bits are one. */
#define GRID_BITS 14

static slab_status add_file(slab_survey_files *files, const char *url, const char *problem,
                            slab_error *err)
{
    if (slab_dict_get(&files->seen, url, strlen(url), &(uint64_t){0})) return SLAB_OK;
    SLAB_TRY(
        slab_grow(&files->items, &files->capacity, files->count + 1, sizeof *files->items, err));
    slab_survey_file *file = &files->items[files->count++];
    *file = (slab_survey_file){.url = url, .problem = problem ? slab_strdup(problem) : NULL};
    return problem && !file->problem ? slab_fail_memory(err)
                                     : slab_dict_put(&files->seen, url, strlen(url), 0, err);
}

/* A folder that links lead to twice is walked once. */
static slab_status first_visit(slab_survey_files *files, const char *url, bool *first,
                               slab_error *err)
{
    struct stat about;
    *first = true;
    if (!slab_url_is_path(url) || stat(url, &about) != 0) return SLAB_OK;
    uint64_t key[] = {0, about.st_dev, about.st_ino};
    *first = !slab_dict_get(&files->seen, key, sizeof key, &(uint64_t){0});
    return slab_dict_put(&files->seen, key, sizeof key, 0, err);
}

static slab_status walk(slab_survey_files *files, const char *url, int depth, slab_error *err)
{
    struct stat about;
    bool first, is_store = false, is_path = slab_url_is_path(url);
    if (!depth && is_path && stat(url, &about) != 0)
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s: no such file or folder", url);
    bool is_zip = slab_url_is_zip(url);
    if (!depth && is_path && !is_zip && !S_ISDIR(about.st_mode))
        return add_file(files, url, NULL, err);
    SLAB_TRY(first_visit(files, url, &first, err));
    if (!first || depth > MAX_DEPTH) return SLAB_OK;
    slab_listing names = {0};
    slab_status rc = slab_store_list(&(slab_io){files->engine->stores, &files->queries}, url, false,
                                     &names, err);
    if (rc == SLAB_ERR_DENIED && depth) rc = add_file(files, url, err->message, err);
    if (rc == SLAB_ERR_FORMAT && is_zip) rc = add_file(files, url, NULL, err);
    for (size_t i = 0; i < names.count; i++) is_store |= slab_format_is_marker(names.items[i].name);
    if (rc == SLAB_OK && (is_store || (!depth && !is_path && !names.count)))
        rc = add_file(files, url, NULL, err);
    for (size_t i = 0; rc == SLAB_OK && !is_store && i < names.count; i++) {
        if (names.items[i].name[0] == '.') continue;
        const char *child = slab_arena_sprintf(&files->arena, "%s/%s", url, names.items[i].name);
        rc = !child ? slab_fail_memory(err)
             : names.items[i].is_folder || slab_url_is_zip(child)
                 ? walk(files, child, depth + 1, err)
                 : add_file(files, child, NULL, err);
    }
    slab_listing_release(&names);
    return rc == SLAB_OK ? slab_check_cancel(err) : rc;
}

int slab_instants_order(const void *a, const void *b)
{
    return (*(const slab_instant *)a > *(const slab_instant *)b) -
           (*(const slab_instant *)a < *(const slab_instant *)b);
}

/* A dimension's coordinate of dates, else a single date. */
static const slab_var *find_time(const slab_manifest *manifest, slab_time_frame *frame)
{
    for (int rank = 1; rank >= 0; rank--) {
        for (const slab_var *var = manifest->vars; var < manifest->vars + manifest->var_count;
             var++)
            if (var->rank == rank && (!rank || slab_var_is_index(var)) &&
                slab_var_frame(var, NULL, frame) && frame->dated)
                return var;
    }
    return NULL;
}

static slab_status read_times(const slab_engine *engine, const slab_manifest *manifest,
                              const slab_var *var, const slab_time_frame *frame,
                              slab_survey_file *file, slab_error *err)
{
    void *values;
    SLAB_TRY(slab_var_check_size(manifest, var, err));
    SLAB_TRY(slab_engine_read_all(engine, manifest, var, false, (slab_dtype){0}, &values, err));
    size_t count = (size_t)slab_var_count(var);
    slab_instant *times = file->times = slab_calloc(count, sizeof *times);
    for (size_t i = 0; times && i < count; i++)
        file->time_count += slab_time_at(var, frame, values, i, &times[file->time_count]);
    slab_free(values);
    if (!times) return slab_fail_memory(err);
    qsort(times, file->time_count, sizeof *times, slab_instants_order);
    slab_instant least = 0;
    for (size_t i = 1; i < file->time_count; i++) {
        slab_instant step = slab_instant_round(times[i] - times[i - 1], SLAB_SECOND);
        if (step && (!least || step < least)) least = step;
    }
    int64_t days = (int64_t)(least / SLAB_DAY);
    file->step = days >= 360                ? 360 * SLAB_DAY
                 : days >= 28 && days <= 31 ? 30 * SLAB_DAY
                                            : (int64_t)least;
    file->calendar =
        slab_calendar_is_gregorian(frame->calendar) ? SLAB_CALENDAR(STANDARD) : frame->calendar;
    return SLAB_OK;
}

/* Adds the lowest and the highest value of an index. */
static slab_status hash_ends(const slab_engine *engine, const slab_manifest *manifest,
                             const slab_var *var, uint64_t *sum, slab_error *err)
{
    double ends[2];
    slab_index index = {0, SLAB_MAX(var->shape[0] - 1, 1), SLAB_MIN(var->shape[0], 2), NULL, false};
    slab_var_request request = {manifest,
                                var,
                                {.index = &index,
                                 .out = ends,
                                 .out_size = sizeof ends,
                                 .decode = true,
                                 .dtype = SLAB_DTYPE(FLOAT, 8)},
                                NULL};
    SLAB_TRY(slab_engine_read(engine, &request, 1, err));
    for (int64_t i = 0; i < index.count; i++) {
        int exponent;
        double rounded =
            round(ldexp(frexp(fabs(ends[i]) < 1e-6 ? 0 : ends[i], &exponent), GRID_BITS));
        rounded = ldexp(rounded, exponent) + 0.0;
        *sum += slab_hash_more(slab_hash_of(var->name, strlen(var->name)), &rounded, sizeof rounded)
                    .low;
    }
    return SLAB_OK;
}

static slab_status describe(const slab_engine *engine, const slab_manifest *manifest,
                            slab_arena *arena, slab_survey_file *file, slab_error *err)
{
    slab_time_frame frame;
    slab_select_mark *marks;
    const slab_var *time = find_time(manifest, &frame);
    if (time) SLAB_TRY(read_times(engine, manifest, time, &frame, file, err));
    SLAB_TRY(slab_select_variables(manifest, NULL, 0, arena, &marks, err));
    file->by_fields = strcmp(manifest->format, "grib") == 0;
    uint64_t sum = time ? 0 : slab_hash_of(file->url, strlen(file->url)).low;
    for (size_t place = 0; place < manifest->var_count; place++) {
        const slab_var *var = &manifest->vars[place];
        bool coordinate = marks[place].coordinate;
        if (!coordinate) slab_buf_add(&file->names, var->name, strlen(var->name) + 1);
        if (coordinate && var != time && var->rank == 1 && slab_var_is_index(var) &&
            slab_dtype_is_number(var->type) && !var->undecodable &&
            (!file->by_fields || var->shape[0] == 0 || slab_attrs_find(var->attrs, "axis")))
            SLAB_TRY(hash_ends(engine, manifest, var, &sum, err));
        if (coordinate || file->by_fields) continue;
        slab_hash hash = slab_hash_of(var->name, strlen(var->name));
        for (int axis = 0; axis < var->rank; axis++)
            if (!time || !time->rank || !var->dims || strcmp(var->dims[axis], time->dims[0]) != 0)
                hash = slab_hash_more(hash, &var->shape[axis], sizeof *var->shape);
        sum += hash.low;
    }
    if (file->by_fields) file->step = 0;
    file->kind =
        slab_hash_more(slab_hash_of(&sum, sizeof sum), &file->calendar, sizeof file->calendar);
    return slab_buf_status(&file->names, err);
}

/* By its name, or else by its first bytes. A folder is a store. */
static slab_status may_be_source(const slab_io *io, const char *url, bool *out, slab_error *err)
{
    if ((*out = slab_format_extension(strrchr(url, '/')) || slab_url_is_zip(url))) return SLAB_OK;
    char *content = slab_url_of_content(url);
    if (!content) return slab_fail_memory(err);
    slab_object *object = NULL;
    uint8_t head[HEAD];
    size_t size = 0;
    slab_status rc = slab_object_open(io, content, NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_read_head(object, sizeof head, head, &size, err);
    slab_object_close(object);
    slab_free(content);
    *out = rc == SLAB_ERR_NOT_FOUND || slab_format_is_data(head, size);
    return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
}

static slab_status inspect(void *arg, size_t index, slab_error *err)
{
    slab_survey_files *files = arg;
    slab_survey_file *file = &files->items[index];
    slab_io io = {files->engine->stores, &files->queries};
    slab_manifest *manifest = NULL;
    slab_arena arena = {0};
    bool source;
    if (file->problem) return SLAB_OK;
    slab_status rc = may_be_source(&io, file->url, &source, err);
    if (rc == SLAB_OK && source)
        rc = slab_format_open(&io, files->engine->pool, file->url, NULL, &manifest, err);
    if (rc == SLAB_OK && source) rc = describe(files->engine, manifest, &arena, file, err);
    slab_manifest_release(manifest);
    slab_arena_release(&arena);
    file->is_source = rc == SLAB_OK && source;
    if (rc == SLAB_OK || rc == SLAB_ERR_MEMORY || rc == SLAB_ERR_CANCELLED) return rc;
    size_t size = strlen(file->url);
    bool named =
        strncmp(err->message, file->url, size) == 0 && strncmp(err->message + size, ": ", 2) == 0;
    return (file->problem = slab_strdup(err->message + (named ? size + 2 : 0)))
               ? SLAB_OK
               : slab_fail_memory(err);
}

slab_status slab_survey_files_find(slab_survey_files *files, const char *const *folders,
                                   size_t count, slab_error *err)
{
    bool remote = false;
    for (size_t i = 0; i < count; i++) {
        char *url;
        SLAB_TRY(slab_url_resolve(folders[i], NULL, &files->queries, &url, err));
        if (!slab_arena_adopt(&files->arena, url)) return slab_fail_memory(err);
        remote |= slab_url_is_slow(url);
        SLAB_TRY(walk(files, url, 0, err));
    }
    return slab_parallel_bounded(files->engine->pool, files->count, slab_parallel_width(remote),
                                 inspect, files, err);
}

void slab_survey_files_release(slab_survey_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        slab_free(files->items[i].problem);
        slab_free(files->items[i].times);
        slab_buf_release(&files->items[i].names);
    }
    slab_free(files->items);
    slab_dict_release(&files->seen);
    slab_url_secrets_release(&files->queries);
    slab_arena_release(&files->arena);
}
