/* Datasets that are put together from values, and from views of other datasets' arrays. */
#include "manifest/builder.h"

#include "api/handles.h"
#include "base/mem.h"

struct slab_builder {
    slab_context *context;
    slab_manifest *manifest; /* NULL once finished */
    slab_dict group_names;
};

slab_status slab_builder_new(slab_context *context, const slab_dataset *origin, slab_builder **out,
                             slab_error *err)
{
    if (!context || !out)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a context and `out` are needed");
    const slab_manifest *from = origin ? origin->manifest : NULL;
    slab_manifest *manifest;
    *out = NULL;
    SLAB_TRY(slab_manifest_new(from ? from->format : "memory", from ? from->source : "<memory>",
                               &manifest, err));
    manifest->source_count = from ? from->source_count : 1;
    manifest->opened_at = from ? from->opened_at : 0;
    if (!(*out = slab_malloc(sizeof **out))) {
        slab_manifest_release(manifest);
        return slab_fail_memory(err);
    }
    **out = (slab_builder){.context = slab_context_retain(context), .manifest = manifest};
    return SLAB_OK;
}

void slab_builder_free(slab_builder *builder)
{
    if (!builder) return;
    slab_manifest_release(builder->manifest);
    slab_context_close(builder->context);
    slab_dict_release(&builder->group_names);
    slab_free(builder);
}

static slab_status check_call(const slab_builder *builder, bool given, slab_error *err)
{
    if (!builder || !given) return slab_fail(err, SLAB_ERR_ARGUMENT, "an argument is null");
    if (!builder->manifest) return slab_fail(err, SLAB_ERR_ARGUMENT, "the builder is finished");
    return SLAB_OK;
}

slab_status slab_builder_add_group(slab_builder *builder, const slab_group *group, slab_error *err)
{
    SLAB_TRY(check_call(builder, group != NULL, err));
    return slab_manifest_build_group(builder->manifest, &builder->group_names, group, err);
}

slab_status slab_builder_add_values(slab_builder *builder, const slab_array_spec *spec,
                                    slab_dtype type, const void *values, slab_error *err)
{
    slab_array_spec ours = SLAB_ARRAY_SPEC_INIT;
    SLAB_TRY(check_call(builder, spec != NULL, err));
    SLAB_TRY(slab_struct_import(&ours, sizeof ours, spec, err));
    return slab_manifest_build_values(builder->manifest, &builder->group_names, &ours, type, values,
                                      err);
}

slab_status slab_builder_add_view(slab_builder *builder, const slab_array_spec *spec,
                                  const slab_array *array, const slab_index *index, const int *axes,
                                  slab_error *err)
{
    slab_array_spec ours = SLAB_ARRAY_SPEC_INIT;
    SLAB_TRY(check_call(builder, spec && array, err));
    SLAB_TRY(slab_struct_import(&ours, sizeof ours, spec, err));
    return slab_manifest_build_view(builder->manifest, &builder->group_names, &ours,
                                    array->dataset->manifest, array->var, index, axes, err);
}

slab_status slab_builder_finish(slab_builder *builder, slab_dataset **out, slab_error *err)
{
    SLAB_TRY(check_call(builder, out != NULL, err));
    slab_manifest *manifest = builder->manifest;
    builder->manifest = NULL;
    *out = NULL;
    slab_status rc = slab_manifest_seal(manifest, err);
    if (rc == SLAB_OK) return slab_dataset_wrap(builder->context, manifest, out, err);
    slab_manifest_release(manifest);
    return rc;
}
