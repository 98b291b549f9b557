#include "api/handles.h"
#include "rechunk/target/lost.h"

slab_status slab_check_lost_chunks(slab_dataset *dataset, const slab_array *array, slab_error *err)
{
    const slab_engine *engine;
    SLAB_TRY(slab_context_engine(dataset->context, &engine, err));
    const slab_manifest *manifest = dataset->manifest;
    slab_target_records records = {0};
    slab_status rc = SLAB_OK;
    if (array)
        rc = slab_target_check_lost(engine, array->dataset->manifest, array->var, &records, err);
    for (size_t i = 0; !array && rc == SLAB_OK && i < manifest->var_count; i++)
        rc = slab_target_check_lost(engine, manifest, &manifest->vars[i], &records, err);
    slab_target_records_release(&records);
    return rc;
}
