/* Datasets that are written for other programs: NetCDF, CSV and references. */
#include "export/extract.h"
#include "api/handles.h"
#include "base/mem.h"
#include "export/disjoint.h"
#include "format/open.h"
#include "rechunk/references/references.h"

#include <string.h>

void slab_extract_options_init(slab_extract_options *options, size_t size)
{
    memset(options, 0, size);
    options->struct_size = size;
}

slab_status slab_extract(slab_dataset *dataset, const char *path,
                         const slab_extract_options *options, slab_error *err)
{
    slab_extract_options own = {.struct_size = sizeof own};
    slab_selector selector = {.struct_size = sizeof selector};
    const slab_engine *engine;
    slab_error unused;
    if (!err) err = &unused;
    if (!dataset) return slab_fail(err, SLAB_ERR_ARGUMENT, "a dataset is needed");
    SLAB_TRY(slab_struct_import(&own, sizeof own, options, err));
    SLAB_TRY(slab_struct_import(&selector, sizeof selector, own.selector, err));
    SLAB_TRY(slab_context_engine(dataset->context, &engine, err));
    slab_arena arena = {0};
    slab_subset subset;
    slab_status rc = slab_subset_make(engine, dataset->manifest, own.variables, own.variable_count,
                                      &selector, &arena, &subset, err);
    if (rc == SLAB_OK)
        rc = slab_extract_subset(engine, &subset, path,
                                 own.history ? own.history : "hyperslab extract", own.overwrite,
                                 err);
    slab_arena_release(&arena);
    return rc;
}

slab_status slab_check_not_source(const slab_dataset *dataset, const char *path, slab_error *err)
{
    char *url;
    if (!dataset || !path)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a dataset and a path are needed");
    SLAB_TRY(slab_url_resolve(path, NULL, NULL, &url, err));
    slab_status rc = slab_check_disjoint(dataset->manifest, url, err);
    slab_free(url);
    return rc;
}
/* Only references are replaced. */
static slab_status check_target(const slab_engine *engine, const slab_io *io, const char *url,
                                slab_error *err)
{
    const char *format = NULL;
    slab_error problem;
    slab_status rc = slab_format_detect(io, engine->pool, url, &format, &problem);
    if (rc == SLAB_ERR_NOT_FOUND || (format && strcmp(format, "kerchunk") == 0 && rc == SLAB_OK))
        return SLAB_OK;
    if (rc != SLAB_OK && rc != SLAB_ERR_FORMAT) return slab_error_copy(err, &problem);
    return slab_fail(err, SLAB_ERR_EXISTS,
                     "%s exists, and holds no references, so it is not replaced", url);
}

slab_status slab_dataset_save_references(slab_dataset *dataset, const char *url, slab_error *err)
{
    const slab_engine *engine;
    if (!dataset || !url)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a dataset and a url are needed");
    SLAB_TRY(slab_context_engine(dataset->context, &engine, err));
    slab_url_secrets queries = {0};
    slab_io io = {engine->stores, &queries};
    slab_buf text = {0};
    char *target = NULL;
    slab_status rc = slab_url_resolve(url, NULL, &queries, &target, err);
    if (rc == SLAB_OK) rc = check_target(engine, &io, target, err);
    if (rc == SLAB_OK) rc = slab_references_put_json(engine, dataset->manifest, &text, err);
    slab_put put = {.pieces = &(struct slab_piece){text.data, text.size}, .count = 1, .sync = true};
    if (rc == SLAB_OK) rc = slab_store_put(&io, target, &put, err);
    slab_buf_release(&text);
    slab_free(target);
    slab_url_secrets_release(&queries);
    return rc;
}

slab_status slab_dataset_references(slab_dataset *dataset, size_t record_size,
                                    slab_references_fn visit, void *arg, char **metadata,
                                    slab_error *err)
{
    const slab_engine *engine;
    slab_error unused;
    if (!dataset || !record_size || !visit || !metadata)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "a dataset, a record size, `visit` and `metadata` are needed");
    SLAB_TRY(slab_context_engine(dataset->context, &engine, err));
    slab_buf text = {0};
    slab_status rc = slab_references_visit(engine, dataset->manifest, record_size, visit, arg,
                                           &text, err ? err : &unused);
    if (rc != SLAB_OK) slab_buf_release(&text);
    *metadata = text.data;
    return rc;
}
