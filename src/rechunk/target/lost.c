#include "rechunk/target/lost.h"

#include "base/mem.h"
#include "manifest/chunk_key.h"
#include "rechunk/target/nodes.h"
#include "rechunk/target/state.h"

#define BATCH 1024

/* The arrays that the journal of the store at `size` bytes of `url` records; none if it has none.
 */
static slab_status load(const slab_io *io, const char *url, size_t size,
                        slab_target_records *records, const slab_target_nodes **out,
                        slab_error *err)
{
    uint64_t index = records->count;
    if (slab_dict_get(&records->by_url, url, size, &index)) {
        *out = &records->items[index];
        return SLAB_OK;
    }
    SLAB_TRY(
        slab_grow(&records->items, &records->capacity, index + 1, sizeof *records->items, err));
    slab_target_nodes *nodes = &records->items[records->count++];
    *nodes = (slab_target_nodes){0};
    *out = nodes;
    SLAB_TRY(slab_dict_put(&records->by_url, url, size, index, err));
    char *journal = slab_sprintf("%.*s/" SLAB_JOURNAL_NAME, (int)size, url);
    if (!journal) return slab_fail_memory(err);
    slab_buf bytes = {0};
    slab_journal_header header;
    slab_status rc = slab_journal_read(io, journal, &bytes, &header, err);
    if (rc == SLAB_OK && header.phase == SLAB_PHASE_DONE && slab_cursor_left(&header.body))
        rc = slab_target_nodes_decode(&header.body, nodes, err);
    /* Servers refuse hidden files, or answer for them with a page. */
    bool is_page = bytes.size && bytes.data[strspn(bytes.data, " \r\n")] == '<';
    if (rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED || is_page) rc = SLAB_OK;
    if (rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_UNSUPPORTED)
        slab_error_prefix(err, "%.*s", (int)size, url);
    slab_buf_release(&bytes);
    slab_free(journal);
    return rc;
}

/* An array that was opened alone may be in the store above it. */
static slab_status find_record(const slab_io *io, const slab_part *part,
                               slab_target_records *records, const slab_target_node **out,
                               slab_error *err)
{
    const char *url = part->source->url, *path = part->map.path, *slash = strrchr(url, '/');
    const slab_target_nodes *nodes;
    SLAB_TRY(load(io, url, strlen(url), records, &nodes, err));
    if (!nodes->count && !*path && slash && slash > url && slash[-1] != '/') {
        SLAB_TRY(load(io, url, (size_t)(slash - url), records, &nodes, err));
        path = slash + 1;
    }
    *out = slab_target_nodes_find(nodes, path, strlen(path));
    return SLAB_OK;
}

/* Another program may have put a new array in its place, or resized it. */
static bool is_same_array(const slab_target_node *node, const slab_layout *layout)
{
    if (!node || !node->grid || node->rank != layout->rank) return false;
    for (int axis = 0; axis < node->rank; axis++) {
        if (node->grid[axis] < 1 || node->chunk[axis] != layout->cell[axis]) return false;
    }
    return true;
}

typedef struct check_ctx {
    slab_io io;
    const slab_part *part;
    const slab_target_node *node;
    uint64_t numbers[BATCH];
    bool lost[BATCH];
    size_t count;
    uint64_t total;
    uint64_t lost_count;
    uint64_t first_lost;
} check_ctx;

/* False if the array does not reach that far any more. */
static bool url_of(const check_ctx *ctx, uint64_t number, slab_buf *url)
{
    const slab_part *part = ctx->part;
    int64_t position[SLAB_MAX_RANK];
    for (int axis = ctx->node->rank; axis-- > 0; number /= (uint64_t)ctx->node->grid[axis]) {
        position[axis] = (int64_t)(number % (uint64_t)ctx->node->grid[axis]);
        if (position[axis] >= slab_layout_cells(part->layout, axis, part->extent[axis]))
            return false;
    }
    slab_chunk_key_prefix(part, url);
    slab_chunk_key_append(part->layout, position, url);
    return true;
}

static slab_status check_chunk(void *arg, size_t index, slab_error *err)
{
    check_ctx *ctx = arg;
    slab_buf url = {0};
    ctx->lost[index] = false;
    if (!url_of(ctx, ctx->numbers[index], &url)) return SLAB_OK;
    slab_object *object = NULL;
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) rc = slab_object_open(&ctx->io, url.data, NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, &(slab_version){0}, err);
    slab_object_close(object);
    slab_buf_release(&url);
    ctx->lost[index] = rc == SLAB_ERR_NOT_FOUND;
    return ctx->lost[index] ? SLAB_OK : rc;
}

static slab_status check_batch(slab_pool *pool, check_ctx *ctx, slab_error *err)
{
    SLAB_TRY(slab_parallel(pool, ctx->count, check_chunk, ctx, err));
    for (size_t i = 0; i < ctx->count; i++) {
        if (ctx->lost[i] && ctx->lost_count++ == 0) ctx->first_lost = ctx->numbers[i];
    }
    ctx->total += ctx->count;
    ctx->count = 0;
    return SLAB_OK;
}

static slab_status check_part(slab_pool *pool, check_ctx *ctx, slab_error *err)
{
    double most = 1;
    for (int axis = 0; axis < ctx->node->rank; axis++) most *= (double)ctx->node->grid[axis];
    for (size_t i = 0; i < ctx->node->run_count; i++) {
        uint64_t first = ctx->node->runs[2 * i], count = ctx->node->runs[2 * i + 1];
        for (uint64_t k = 0; k < count && (double)(first + k) < most; k++) {
            ctx->numbers[ctx->count++] = first + k;
            if (ctx->count == BATCH) SLAB_TRY(check_batch(pool, ctx, err));
        }
    }
    SLAB_TRY(check_batch(pool, ctx, err));
    slab_buf url = {0};
    if (!ctx->lost_count || !url_of(ctx, ctx->first_lost, &url)) return SLAB_OK;
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK)
        rc = slab_fail(
            err, SLAB_ERR_NOT_FOUND,
            "%s is missing, and reads as fill: the array has lost %llu of the %llu chunks that its "
            "rechunk stored. If they were cleared on purpose, delete the "
            "store's " SLAB_JOURNAL_NAME,
            url.data, (unsigned long long)ctx->lost_count, (unsigned long long)ctx->total);
    slab_buf_release(&url);
    return rc;
}

slab_status slab_target_check_lost(const slab_engine *engine, const slab_manifest *manifest,
                                   const slab_var *var, slab_target_records *records,
                                   slab_error *err)
{
    for (size_t i = 0; i < var->part_count; i++) {
        const slab_part *part = &var->parts[i];
        if (part->map.kind != SLAB_MAP_KEYS || part->layout->unreadable) continue;
        check_ctx ctx = {.io = {.stores = engine->stores, .queries = &manifest->queries},
                         .part = part};
        SLAB_TRY(find_record(&ctx.io, part, records, &ctx.node, err));
        if (is_same_array(ctx.node, part->layout)) SLAB_TRY(check_part(engine->pool, &ctx, err));
    }
    return SLAB_OK;
}

void slab_target_records_release(slab_target_records *records)
{
    for (size_t i = 0; i < records->count; i++) slab_target_nodes_release(&records->items[i]);
    slab_free(records->items);
    slab_dict_release(&records->by_url);
}
