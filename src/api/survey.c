/* Finding out what a tree of folders holds. */
#include "api/handles.h"
#include "survey/report.h"

slab_status slab_survey(slab_context *context, const char *const *folders, size_t count, bool json,
                        char **report, slab_error *err)
{
    slab_error unused;
    if (!err) err = &unused;
    if (!context || !folders || !count || !report)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a context, a folder and `report` are needed");
    const slab_engine *engine;
    SLAB_TRY(slab_context_engine(context, &engine, err));
    slab_engine reader = *engine;
    reader.cache_data = false;
    slab_survey_files files = {.engine = &reader};
    slab_survey_dataset *datasets = NULL;
    slab_buf text = {0};
    slab_status rc = slab_survey_files_find(&files, folders, count, err);
    if (rc == SLAB_OK) rc = slab_survey_datasets(&files, &datasets, &count, err);
    if (rc == SLAB_OK)
        (json ? slab_survey_put_json : slab_survey_put_text)(&files, datasets, count, &text);
    if (rc == SLAB_OK) rc = slab_buf_status(&text, err);
    if (rc != SLAB_OK) slab_buf_release(&text);
    *report = text.data;
    slab_survey_files_release(&files);
    return rc;
}
