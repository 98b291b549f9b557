#include "rechunk/append/publish.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "manifest/chunk_key.h"
#include "rechunk/metadata.h"
#include "rechunk/target/nodes.h"
#include "rechunk/target/state.h"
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

/* Gives the first element of an output's object, and its place in the target's grid. */
static void locate(const slab_output *output, int64_t number, slab_box *object, int64_t *cell)
{
    slab_box all = slab_box_of_shape(output->shape, output->rank);
    slab_box_cell(&all, output->object, number, object);
    for (int axis = 0; axis < output->rank; axis++)
        cell[axis] =
            (object->start[axis] + (axis == output->tail->axis ? output->tail->start : 0)) /
            output->object[axis];
}

static int64_t count_objects(const slab_output *output)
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
    locate(output, (int64_t)number, &object, cell);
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
        SLAB_TRY(slab_parallel_bounded(writer->engine.pool, (size_t)count_objects(output), width,
                                       move_object, &(move_ctx){append, writer, output}, err));
    }
    return slab_file_system_sync(append->target, err);
}

static uint64_t renumber(uint64_t number, const int64_t *old, const int64_t *grid, int rank)
{
    uint64_t result = 0, stride = 1;
    for (int axis = rank; axis-- > 0; number /= (uint64_t)old[axis], stride *= (uint64_t)grid[axis])
        result += number % (uint64_t)old[axis] * stride;
    return result;
}

static slab_status grow_node(slab_target_node *node, const slab_output *output, int64_t length,
                             slab_arena *arena, slab_error *err)
{
    int axis = output->tail->axis, rank = output->rank;
    int64_t *grid = slab_arena_alloc(arena, (size_t)rank, sizeof *grid), cell[SLAB_MAX_RANK];
    if (!grid) return slab_fail_memory(err);
    for (int i = 0; i < rank; i++) {
        grid[i] = slab_ceil_div(i == axis ? length : output->shape[i], output->object[i]);
        /* Another program has put a new array in its place. */
        if (node->chunk[i] != output->object[i] || node->grid[i] < 0 || node->grid[i] > grid[i])
            return SLAB_OK;
    }
    uint64_t total = (uint64_t)slab_volume(grid, rank),
             before = (uint64_t)slab_volume(node->grid, rank);
    bool *stored = slab_arena_alloc(arena, total + 1, sizeof *stored);
    if (!stored) return slab_fail_memory(err);
    for (const uint64_t *run = node->runs; run < node->runs + 2 * node->run_count; run += 2)
        for (uint64_t number = run[0]; number < before && number - run[0] < run[1]; number++)
            stored[renumber(number, node->grid, grid, rank)] = true;
    for (int64_t number = count_objects(output); number-- > 0;) {
        int64_t place = 0;
        locate(output, number, &(slab_box){0}, cell);
        for (int i = 0; i < rank; i++) place = place * grid[i] + cell[i];
        stored[place] = true;
    }
    slab_buf runs = {0};
    for (uint64_t number = 0, first = 0; number <= total; number++) {
        if (stored[number]) continue;
        if (number > first) slab_buf_add(&runs, (uint64_t[]){first, number - first}, 16);
        first = number + 1;
    }
    node->grid = grid;
    node->run_count = runs.size / 16;
    node->runs = runs.failed ? NULL : slab_arena_dup(arena, runs.size ? runs.data : "", runs.size);
    slab_buf_release(&runs);
    return node->runs ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_append_publish_journal(const slab_append *append, const slab_writer *writer,
                                        slab_error *err)
{
    slab_buf bytes = {0}, body = {0};
    slab_target_nodes nodes = {0};
    slab_journal_header header = {0};
    const char *url = slab_arena_sprintf(&nodes.arena, "%s/" SLAB_JOURNAL_NAME, append->target);
    slab_status rc =
        url ? slab_journal_read(&writer->io, url, &bytes, &header, err) : slab_fail_memory(err);
    bool known = rc == SLAB_OK && header.phase == SLAB_PHASE_DONE && slab_cursor_left(&header.body);
    if (known) rc = slab_target_nodes_decode(&header.body, &nodes, err);
    for (size_t i = 0; known && rc == SLAB_OK && i < writer->outputs.count; i++) {
        const slab_output *output = &writer->outputs.items[i];
        slab_target_node *node =
            slab_target_nodes_find(&nodes, output->var->name, strlen(output->var->name));
        if (node && node->grid && node->rank == output->rank)
            rc = grow_node(node, output, append->new_length, &nodes.arena, err);
    }
    slab_target_nodes_encode(&nodes, &body);
    header.body = slab_cursor_over(body.data, body.size);
    if (known && rc == SLAB_OK)
        rc = body.failed ? slab_fail_memory(err) : slab_journal_write(writer, url, &header, err);
    slab_target_nodes_release(&nodes);
    slab_buf_release(&body);
    slab_buf_release(&bytes);
    return !known && (rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT) ? SLAB_OK : rc;
}
