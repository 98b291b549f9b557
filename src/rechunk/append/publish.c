#include "rechunk/append/publish.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "manifest/chunk_key.h"
#include "rechunk/metadata.h"
#include "store/file_io.h"

#include <string.h>

typedef struct move_ctx {
    const slab_append *append;
    const slab_writer *writer;
    const slab_output *output;
} move_ctx;

/* A server that cannot copy may leave an empty object, so one that holds old values is uploaded. */
static slab_status copy_remote(const slab_io *io, const char *from, const char *to, bool replaces,
                               slab_error *err)
{
    slab_status rc = replaces ? SLAB_ERR_UNSUPPORTED : slab_store_copy(io, from, to, err);
    if (rc != SLAB_ERR_UNSUPPORTED) return rc;
    slab_buf bytes = {0};
    rc = slab_store_get(io, from, SLAB_MAX_BYTES, &bytes, NULL, err);
    if (rc == SLAB_OK)
        rc = slab_store_put(
            io, to, &(slab_put){.pieces = &(struct slab_piece){bytes.data, bytes.size}, .count = 1},
            err);
    slab_buf_release(&bytes);
    return rc;
}

void slab_append_locate_object(const slab_output *output, int64_t number, slab_box *object,
                               int64_t *cell)
{
    slab_box all = slab_box_of_shape(output->shape, output->rank);
    slab_box_cell(&all, output->object, number, object);
    for (int axis = 0; axis < output->rank; axis++)
        cell[axis] =
            (object->start[axis] + (axis == output->tail->axis ? output->tail->start : 0)) /
            output->object[axis];
}

int64_t slab_append_count_objects(const slab_output *output)
{
    slab_box all = slab_box_of_shape(output->shape, output->rank);
    return slab_volume(all.size, all.rank) ? slab_box_cells(&all, output->object) : 0;
}

static slab_status move_object(void *arg, size_t number, slab_error *err)
{
    const move_ctx *ctx = arg;
    const slab_output *output = ctx->output;
    const slab_part *part = output->tail->var->parts;
    slab_box object;
    int64_t cell[SLAB_MAX_RANK];
    SLAB_TRY(slab_lock_check(ctx->append->lock, err));
    slab_append_locate_object(output, (int64_t)number, &object, cell);
    char *from = slab_object_url_of(ctx->writer->target, output, object.start);
    slab_buf to = {0};
    slab_chunk_key_prefix(part, &to);
    slab_chunk_key_append(part->layout, cell, &to);
    bool replaces = output->tail->start + object.start[output->tail->axis] < ctx->append->length;
    slab_status rc = !from || to.failed ? slab_fail_memory(err)
                     : slab_url_is_path(from)
                         ? slab_file_move(from, to.data, err)
                         : copy_remote(&ctx->writer->io, from, to.data, replaces, err);
    slab_buf_release(&to);
    slab_free(from);
    return rc;
}

slab_status slab_append_publish_chunks(const slab_append *append, const slab_writer *writer,
                                       slab_error *err)
{
    for (size_t i = 0; i < writer->outputs.count; i++) {
        const slab_output *output = &writer->outputs.items[i];
        uint64_t fitting = slab_budget_limit(writer->engine.budget) / 2 /
                           slab_output_bytes(output, output->object);
        size_t width = SLAB_MAX(SLAB_MIN(slab_parallel_width(true), fitting), 1);
        SLAB_TRY(slab_parallel_bounded(writer->engine.pool,
                                       (size_t)slab_append_count_objects(output), width,
                                       move_object, &(move_ctx){append, writer, output}, err));
    }
    return slab_file_system_sync(append->target, err);
}
