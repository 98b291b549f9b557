/* Sorting surveyed files into datasets: those with the same variables, grid, calendar and step. */
#ifndef SLAB_SURVEY_DATASETS_H
#define SLAB_SURVEY_DATASETS_H

#include "survey/files.h"

typedef struct slab_survey_dataset {
    const slab_survey_file **files; /* by their first time */
    size_t file_count;
    const char **variables;
    size_t variable_count;
    slab_instant *times; /* of all the files: rising, and each once */
    size_t time_count;
    size_t *gaps; /* the time after each */
    size_t gap_count;
    const slab_survey_file **overlaps; /* in pairs */
    size_t overlap_count;
} slab_survey_dataset;

/* The datasets are in the files' arena, in the order of their first files' names. */
SLAB_CHECK slab_status slab_survey_datasets(slab_survey_files *files, slab_survey_dataset **out,
                                            size_t *count, slab_error *err);

#endif
