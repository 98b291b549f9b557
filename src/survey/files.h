/* The sources in a tree of folders, each opened alone. */
#ifndef SLAB_SURVEY_FILES_H
#define SLAB_SURVEY_FILES_H

#include "base/calendar.h"
#include "base/checked.h"
#include "read/read.h"

typedef struct slab_survey_file {
    const char *url;
    char *problem;  /* why it does not open, or NULL */
    bool is_source; /* it opens; with no `problem` either, it is none of our formats */
    bool by_fields; /* GRIB, whose files share times */
    slab_hash kind; /* of its variables, grid and calendar */
    int64_t step;   /* between its times, with all months and all years alike; 0 if unknown */
    slab_buf names; /* of its data variables, each with its NUL */
    slab_calendar calendar;
    slab_instant *times; /* rising */
    size_t time_count;
} slab_survey_file;

/* Set `engine` and zero the rest. */
typedef struct slab_survey_files {
    const slab_engine *engine;
    slab_arena arena;
    slab_url_secrets queries;
    slab_dict seen;
    slab_survey_file *items; /* by name within each folder */
    size_t count;
    size_t capacity;
} slab_survey_files;

SLAB_CHECK slab_status slab_survey_files_find(slab_survey_files *files, const char *const *folders,
                                              size_t count, slab_error *err);
void slab_survey_files_release(slab_survey_files *files);
int slab_instants_order(const void *a, const void *b);

#endif
