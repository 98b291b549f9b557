/* What a survey found, as text. */
#ifndef SLAB_SURVEY_REPORT_H
#define SLAB_SURVEY_REPORT_H

#include "survey/datasets.h"

void slab_survey_put_json(const slab_survey_files *files, const slab_survey_dataset *datasets,
                          size_t count, slab_buf *out);
void slab_survey_put_text(const slab_survey_files *files, const slab_survey_dataset *datasets,
                          size_t count, slab_buf *out);

#endif
