/* Reductions of a selection, or of values that the caller loads. */
#include "reduce/reduce.h"
#include "api/handles.h"
#include "api/scan.h"
#include "base/mem.h"

static void plan_free(slab_reduce_plan *plan)
{
    slab_reduce_spec_release(&plan->spec);
    slab_free(plan);
}

static slab_status plan_new(const slab_reduction *reduction, slab_reduce_plan **out,
                            slab_error *err)
{
    slab_reduction asked = {.struct_size = sizeof asked};
    slab_value_source source = {.struct_size = sizeof source};
    slab_scan_view view;
    const slab_engine *engine;
    SLAB_TRY(slab_struct_import(&asked, sizeof asked, reduction, err));
    SLAB_TRY(slab_struct_import(&source, sizeof source, asked.source, err));
    if (asked.request ? asked.source != NULL : !source.context)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "a reduction needs a request, or a source with a context");
    asked.source = &source;
    if (asked.request)
        SLAB_TRY(slab_view_import(asked.request, &engine, &view, err));
    else
        SLAB_TRY(slab_context_engine(source.context, &engine, err));
    slab_reduce_plan *plan = *out = slab_malloc(sizeof *plan);
    if (!plan) return slab_fail_memory(err);
    slab_status rc = slab_reduce_plan_init(plan, engine, &asked, asked.request ? &view : NULL, err);
    if (rc != SLAB_OK) plan_free(plan);
    return rc;
}

slab_status slab_reduce(const slab_reduction *reduction, slab_error *err)
{
    slab_reduce_plan *plan;
    SLAB_TRY(plan_new(reduction, &plan, err));
    slab_status rc = slab_reduce_run_all(plan, err);
    plan_free(plan);
    return rc;
}

slab_status slab_reduce_explain(const slab_reduction *reduction, slab_reduce_cost *cost,
                                slab_error *err)
{
    slab_reduce_plan *plan;
    slab_reduce_cost found;
    SLAB_TRY(plan_new(reduction, &plan, err));
    slab_status rc = slab_reduce_describe(plan, &found, err);
    if (rc == SLAB_OK && cost) slab_struct_export(cost, &found, sizeof found);
    plan_free(plan);
    return rc;
}

slab_status slab_reduce_part(const slab_reduction *reduction, size_t part, size_t parts,
                             void **bytes, size_t *size, slab_error *err)
{
    if (!bytes || !size) return slab_fail(err, SLAB_ERR_ARGUMENT, "`bytes` and `size` are needed");
    slab_reduce_plan *plan;
    SLAB_TRY(plan_new(reduction, &plan, err));
    slab_status rc = slab_reduce_run_part(plan, part, parts, bytes, size, err);
    plan_free(plan);
    return rc;
}

slab_status slab_reduce_merge(const slab_reduction *reduction, size_t parts, slab_part_fn next,
                              void *arg, slab_error *err)
{
    if (!next)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a function that gives the parts is needed");
    slab_reduce_plan *plan;
    slab_error unused;
    SLAB_TRY(plan_new(reduction, &plan, err));
    slab_status rc = slab_reduce_merge_parts(plan, parts, next, arg, err ? err : &unused);
    plan_free(plan);
    return rc;
}
