/* The scratch's size is known. The result's is not, so where it might not fit undiminished, samples
 * of the source are compressed to estimate it. */
#include "rechunk/target/disk.h"

#include "base/system.h"
#include "rechunk/plan/read_chunk.h"
#include "rechunk/sink/gather.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define SAMPLES 16
#define SAMPLE_BYTES (256 * SLAB_KIB)
/* An estimate is no proof, so a disk that is within this of it is given its chance. */
#define ESTIMATE_MARGIN 0.8

/* Adds the sizes of one box of the source, before and after encoding. */
static slab_status sample(const slab_writer *writer, const slab_engine *reader,
                          const slab_output *output, uint64_t *seed, const slab_workbuf *buffer,
                          uint64_t sizes[2], slab_error *err)
{
    slab_read_chunk read_chunk;
    slab_read_chunk_of(output, &read_chunk);
    slab_box box = {.rank = output->rank};
    int64_t room = (int64_t)(SAMPLE_BYTES / output->type.size);
    for (int axis = box.rank; axis-- > 0; room /= box.size[axis]) {
        box.size[axis] = SLAB_MIN(read_chunk.shape[axis], room);
        *seed = slab_hash_of(seed, sizeof *seed).low;
        box.start[axis] = (int64_t)(*seed % (uint64_t)(output->shape[axis] / box.size[axis]));
        box.start[axis] *= box.size[axis];
    }
    SLAB_TRY(slab_output_read(reader, writer->outputs.manifest, output, &box, buffer->data, err));
    size_t size = slab_output_bytes(output, box.size), encoded = 0;
    if (!output->sparse || !slab_all_fill(buffer->data, size, output->fill, output->type.size))
        SLAB_TRY(slab_encode(output->compressor, buffer->data, size, output->type.size,
                             buffer->data + SAMPLE_BYTES, &encoded, err));
    sizes[0] += size;
    sizes[1] += encoded;
    return SLAB_OK;
}

static slab_status ratio_of(const slab_writer *writer, const slab_output *output, double *ratio,
                            slab_error *err)
{
    *ratio = 1;
    if (slab_dtype_is_variable(output->type) || output->type.size > SAMPLE_BYTES) return SLAB_OK;
    slab_compressor compressor = output->compressor;
    uint64_t size = SAMPLE_BYTES + slab_encode_bound(compressor, SAMPLE_BYTES);
    uint64_t extra = slab_encode_extra(compressor, SAMPLE_BYTES, output->type.size);
    uint64_t reads = slab_read_memory_estimate(output->var).least, seed = 0, sizes[2] = {0};
    uint64_t needed = reads + slab_workbuf_cost(size, extra);
    if (needed > slab_rechunk_plan_room(slab_budget_limit(writer->engine.budget))) return SLAB_OK;
    slab_engine reader = writer->engine;
    reader.cache_data = false;
    slab_workbuf *buffer = NULL;
    slab_status rc = slab_budget_carve(writer->engine.budget, needed, &reader.budget, err);
    if (rc == SLAB_OK) rc = slab_workbuf_acquire(reader.budget, size, extra, &buffer, err);
    for (int i = 0; rc == SLAB_OK && i < SAMPLES; i++)
        rc = sample(writer, &reader, output, &seed, buffer, sizes, err);
    slab_workbuf_release(buffer);
    slab_budget_free(reader.budget);
    if (rc == SLAB_OK) *ratio = (double)sizes[1] / (double)sizes[0];
    return rc;
}

static double bytes_left(const slab_writer *writer, const slab_rechunk_step *step)
{
    uint64_t left = 0;
    for (int64_t task = 0; task < step->tiling.count; task++)
        left += !writer->finished[step->first_task + (uint64_t)task];
    return (double)step->totals.bytes * (double)left / (double)step->tiling.count;
}

/* The device of a path that need not exist. */
static dev_t device_of(const char *url)
{
    char path[PATH_MAX];
    struct stat about = {0};
    snprintf(path, sizeof path, "%s", url);
    while (stat(path, &about) != 0 && path[1]) {
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    }
    return about.st_dev;
}

static slab_status too_small(const char *url, const char *what, double needed, uint64_t free_bytes,
                             slab_error *err)
{
    return slab_fail(err, SLAB_ERR_STORE, "the disk of %s needs %s free for %s, but has %s", url,
                     slab_format_size((uint64_t)SLAB_MIN(needed, 0x1p63)).text, what,
                     slab_format_size(free_bytes).text);
}

slab_status slab_writer_check_disks(const slab_writer *writer, slab_error *err)
{
    const slab_rechunk_schedule *plan = &writer->plan;
    double scratch = (double)plan->scratch, result = 0, all_scratch = 0;
    for (const slab_rechunk_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        *(step->sink == SLAB_SINK_SCRATCH ? &all_scratch : &result) += bytes_left(writer, step);
    scratch = SLAB_MIN(scratch, all_scratch);

    uint64_t for_scratch, for_result;
    SLAB_TRY(slab_store_free_space(writer->scratch, &for_scratch, err));
    SLAB_TRY(slab_store_free_space(writer->target, &for_result, err));
    bool shared = slab_url_is_local(writer->scratch) && slab_url_is_local(writer->target) &&
                  device_of(writer->scratch) == device_of(writer->target);
    if (!shared && scratch > (double)for_scratch)
        return too_small(writer->scratch, "scratch", scratch, for_scratch, err);
    if (!shared) scratch = 0;
    if (scratch + result <= (double)for_result) return SLAB_OK;

    double estimate = 0;
    for (const slab_rechunk_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        double ratio = 1, left = step->sink == SLAB_SINK_SCRATCH ? 0 : bytes_left(writer, step);
        if (left > result / 1000) SLAB_TRY(ratio_of(writer, step->output, &ratio, err));
        estimate += left * ratio;
    }
    if (scratch + estimate * ESTIMATE_MARGIN <= (double)for_result) return SLAB_OK;
    return too_small(writer->target, scratch > 0 ? "scratch and the result" : "the result",
                     scratch + estimate, for_result, err);
}
