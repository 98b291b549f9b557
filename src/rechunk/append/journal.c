#include "rechunk/append/journal.h"

#include "rechunk/append/publish.h"
#include "rechunk/target/nodes.h"
#include "rechunk/target/state.h"

#include <string.h>

static uint64_t renumber(uint64_t number, const int64_t *old, const int64_t *grid, int rank)
{
    uint64_t result = 0, stride = 1;
    for (int axis = rank; axis-- > 0; number /= (uint64_t)old[axis], stride *= (uint64_t)grid[axis])
        result += number % (uint64_t)old[axis] * stride;
    return result;
}

/* `stored` has a flag for each of `total` objects, and then a false one. */
static slab_status set_runs(slab_target_node *node, const bool *stored, uint64_t total,
                            slab_arena *arena, slab_error *err)
{
    slab_buf runs = {0};
    node->run_count = 0;
    for (uint64_t number = 0, first = 0; number <= total; number++) {
        if (stored[number]) continue;
        if (number > first) {
            uint64_t run[] = {first, number - first};
            slab_buf_add(&runs, run, sizeof run);
            node->run_count++;
        }
        first = number + 1;
    }
    node->runs = runs.failed ? NULL : slab_arena_dup(arena, runs.size ? runs.data : "", runs.size);
    slab_buf_release(&runs);
    return node->runs ? SLAB_OK : slab_fail_memory(err);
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
    for (int64_t number = slab_append_count_objects(output); number-- > 0;) {
        int64_t place = 0;
        slab_append_locate_object(output, number, &(slab_box){0}, cell);
        for (int i = 0; i < rank; i++) place = place * grid[i] + cell[i];
        stored[place] = true;
    }
    node->grid = grid;
    return set_runs(node, stored, total, arena, err);
}

slab_status slab_append_update_journal(const slab_append *append, const slab_writer *writer,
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
    if (known && rc == SLAB_OK) {
        slab_target_nodes_encode(&nodes, &body);
        header.body = slab_cursor_over(body.data, body.size);
        rc = body.failed ? slab_fail_memory(err) : slab_journal_write(writer, url, &header, err);
    }
    slab_target_nodes_release(&nodes);
    slab_buf_release(&body);
    slab_buf_release(&bytes);
    return !known && (rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT) ? SLAB_OK : rc;
}
