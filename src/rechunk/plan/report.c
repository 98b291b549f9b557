#include "rechunk/plan/report.h"

#include "base/json_write.h"
#include "base/system.h"

static const char *method_of(const slab_rechunk_step *first)
{
    if (first->sink == SLAB_SINK_SCRATCH) return "scratch";
    return first->sink == SLAB_SINK_BLOCKS ? "append" : first->rereads ? "reread" : "direct";
}

static void put_shape(slab_buf *out, const char *label, const int64_t *shape, int rank)
{
    slab_buf_printf(out, "%s(", label);
    for (int axis = 0; axis < rank; axis++)
        slab_buf_printf(out, "%s%lld", axis ? ", " : "", (long long)shape[axis]);
    slab_buf_text(out, ")");
}

static void put_array(slab_buf *out, const slab_rechunk_array *array)
{
    char type[32];
    slab_dtype_name(array->dtype, type);
    slab_buf_text(out, "array    ");
    slab_json_put_text(out, array->name, strlen(array->name), SLAB_JSON_UNQUOTED);
    slab_buf_printf(out, "%s%s", *array->name ? " " : "", type);
    put_shape(out, " ", array->shape, array->rank);
    put_shape(out, ", chunks ", array->chunks, array->rank);
    if (array->shards) put_shape(out, ", shards ", array->shards, array->rank);
    slab_buf_printf(out, ", %s\n", array->method);
}

static void put_totals(slab_buf *out, const slab_rechunk_schedule *plan, uint64_t bytes)
{
    slab_buf_printf(out, "bytes    %s, before compression\n", slab_format_size(bytes).text);
    slab_buf_printf(out, "passes   %zu\n", plan->pass_count);
    for (size_t i = 0; i < plan->pass_count; i++) {
        const slab_rechunk_pass *pass = &plan->passes[i];
        slab_buf_printf(out, "pass %zu   %llu tasks, %s in %llu reads, %s out in %llu writes\n",
                        i + 1, (unsigned long long)pass->tasks,
                        slab_format_size(pass->bytes_read).text, (unsigned long long)pass->reads,
                        slab_format_size(pass->bytes).text, (unsigned long long)pass->writes);
    }
    slab_buf_printf(out, "scratch  %s\n",
                    plan->scratch ? slab_format_size(plan->scratch).text : "none");
    slab_buf_printf(out, "memory   %s of %s", slab_format_size(plan->memory).text,
                    slab_format_size(plan->machine.memory).text);
    if (plan->machine.workers)
        slab_buf_printf(out, ", in each of %d workers", plan->machine.workers);
    slab_buf_text(out, "\n");
}

slab_status slab_rechunk_plan_report(const slab_rechunk_schedule *plan, const slab_outputs *outputs,
                                     const char *target, slab_arena *arena, slab_rechunk_plan *out,
                                     slab_rechunk_array **arrays, slab_error *err)
{
    *arrays = slab_arena_alloc(arena, outputs->count, sizeof **arrays);
    if (!*arrays) return slab_fail_memory(err);
    *out = (slab_rechunk_plan){.target = target,
                               .array_count = outputs->count,
                               .pass_count = plan->pass_count,
                               .bytes = plan->passes[0].bytes,
                               .scratch = plan->scratch,
                               .memory = plan->memory};
    slab_buf text = {0};
    slab_buf_text(&text, "target   ");
    slab_json_put_text(&text, target, strlen(target), SLAB_JSON_UNQUOTED);
    slab_buf_printf(&text, ", Zarr %d\n", outputs->zarr_format);
    const slab_rechunk_step *step = plan->steps, *end = step + plan->step_count;
    for (size_t i = 0; i < outputs->count; i++) {
        const slab_output *output = &outputs->items[i];
        slab_rechunk_array *array = &(*arrays)[i];
        *array = (slab_rechunk_array){.name = output->var->name,
                                      .rank = output->scalar ? 0 : output->rank,
                                      .shape = output->shape,
                                      .chunks = output->chunk,
                                      .shards = output->sharded ? output->object : NULL,
                                      .dtype = output->type,
                                      .method = "direct"};
        if (step < end && step->output == output) array->method = method_of(step);
        for (; step < end && step->output == output; step++) array->passes++;
        put_array(&text, array);
    }
    put_totals(&text, plan, out->bytes);
    out->report = text.failed ? NULL : slab_arena_strdup(arena, text.data);
    slab_buf_release(&text);
    return out->report ? SLAB_OK : slab_fail_memory(err);
}
