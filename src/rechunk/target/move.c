#include "rechunk/target/move.h"

#include "base/mem.h"
#include "manifest/chunk_key.h"
#include "rechunk/target/files.h"
#include "store/file_io.h"

typedef struct move_ctx {
    const slab_writer *writer;
    const slab_target_nodes *from;
    const slab_target_nodes *to;
    slab_listing keys;
    atomic_bool store_cannot_copy;
} move_ctx;

static slab_status move_file(void *arg, size_t index, slab_error *err)
{
    const move_ctx *ctx = arg;
    char *from = slab_sprintf("%s/%s", ctx->writer->staging, ctx->keys.items[index].name);
    char *to = slab_sprintf("%s/%s", ctx->writer->target, ctx->keys.items[index].name);
    slab_status rc = from && to ? slab_file_move(from, to, err) : slab_fail_memory(err);
    slab_free(from);
    slab_free(to);
    return rc;
}

slab_status slab_move_staged(const slab_writer *writer, slab_error *err)
{
    if (!slab_url_is_local(writer->target)) return SLAB_OK;
    move_ctx ctx = {.writer = writer};
    slab_status rc = slab_store_list(&writer->io, writer->staging, true, &ctx.keys, err);
    if (rc == SLAB_OK)
        rc = slab_parallel(writer->engine.pool, ctx.keys.count, move_file, &ctx, err);
    slab_listing_release(&ctx.keys);
    return rc == SLAB_OK ? slab_file_system_sync(writer->target, err) : rc;
}

static slab_status copy_through_memory(const slab_writer *writer, const char *from, const char *to,
                                       slab_error *err)
{
    slab_object *object = NULL;
    slab_workbuf *buffer = NULL;
    slab_version version;
    slab_status rc = slab_object_open(&writer->io, from, NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, &version, err);
    if (rc == SLAB_OK)
        rc = slab_workbuf_acquire(writer->engine.budget, version.size, 0, &buffer, err);
    if (rc == SLAB_OK) rc = slab_object_read(object, 0, version.size, buffer->data, err);
    if (rc == SLAB_OK) {
        slab_put put = {.pieces = &(struct slab_piece){buffer->data, version.size}, .count = 1};
        rc = slab_store_put(&writer->io, to, &put, err);
    }
    slab_workbuf_release(buffer);
    slab_object_close(object);
    return rc;
}

static slab_status copy_object(move_ctx *ctx, const char *from, const char *to, slab_error *err)
{
    SLAB_TRY(slab_lock_check(ctx->writer->lock, err));
    if (!ctx->store_cannot_copy) {
        slab_status rc = slab_store_copy(&ctx->writer->io, from, to, err);
        if (rc != SLAB_ERR_UNSUPPORTED) return rc;
        ctx->store_cannot_copy = true;
    }
    return copy_through_memory(ctx->writer, from, to, err);
}

static slab_status copy_chunk(void *arg, size_t index, slab_error *err)
{
    move_ctx *ctx = arg;
    const char *key = ctx->keys.items[index].name, *target = ctx->writer->target;
    slab_target_chunk_name name;
    const slab_target_node *array = slab_target_nodes_array_of(ctx->from, key, &name);
    if (!array || !slab_target_chunk_name_fits(&name, array)) return SLAB_OK;
    array = slab_target_nodes_find(ctx->to, array->path, strlen(array->path));
    if (!array || slab_target_chunk_name_fits(&name, array)) return SLAB_OK;
    char *from = slab_sprintf("%s/%s", target, key);
    slab_buf to = {0};
    slab_buf_printf(&to, "%s/%s%s", target, array->path, *array->path ? "/" : "");
    slab_layout layout = {.rank = array->rank, .keys = SLAB_KEYS_V3, .separator = '/'};
    if (array->keys == SLAB_OUTPUT_KEYS_V2)
        layout = (slab_layout){.rank = array->rank, .keys = SLAB_KEYS_V2, .separator = '.'};
    slab_chunk_key_append(&layout, name.position, &to);
    slab_status rc =
        from && !to.failed ? copy_object(ctx, from, to.data, err) : slab_fail_memory(err);
    slab_buf_release(&to);
    slab_free(from);
    return rc;
}

slab_status slab_move_copy_chunks(const slab_writer *writer, const slab_target_nodes *from,
                                  const slab_target_nodes *to, slab_error *err)
{
    move_ctx ctx = {.writer = writer, .from = from, .to = to};
    slab_status rc = slab_target_list(writer, &ctx.keys, err);
    if (rc == SLAB_OK)
        rc = slab_parallel(writer->engine.pool, ctx.keys.count, copy_chunk, &ctx, err);
    slab_listing_release(&ctx.keys);
    return rc == SLAB_OK ? slab_file_system_sync(writer->target, err) : rc;
}
