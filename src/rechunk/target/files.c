#include "rechunk/target/files.h"

#include "base/mem.h"
#include "format/zarr/zarr.h"
#include "rechunk/target/nodes.h"
#include "store/file_io.h"

#include <unistd.h>

static const char *name_of(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? slash + 1 : key;
}

/* A node opens by its other documents, so this one is written before them and removed after. */
static bool is_attributes(const char *key)
{
    return strcmp(name_of(key), ".zattrs") == 0;
}

bool slab_target_is_swap_file(const char *key)
{
    return strcmp(name_of(key), SLAB_ZARR_SWAP_FILE) == 0;
}

slab_status slab_target_list(const slab_writer *writer, slab_listing *out, slab_error *err)
{
    SLAB_TRY(slab_store_list(&writer->io, writer->target, true, out, err));
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (strncmp(out->items[i].name, SLAB_WORK_NAME "/", sizeof SLAB_WORK_NAME) == 0)
            slab_free(out->items[i].name);
        else
            out->items[kept++] = out->items[i];
    }
    out->count = kept;
    return SLAB_OK;
}

slab_status slab_target_put_document(const slab_writer *writer,
                                     const struct slab_document *document, bool sync,
                                     slab_error *err)
{
    SLAB_TRY(slab_lock_check(writer->lock, err));
    char *url = slab_sprintf("%s/%s", writer->target, document->key);
    slab_put put = {.pieces = &(struct slab_piece){document->text.data, document->text.size},
                    .count = 1,
                    .sync = sync};
    slab_status rc = url ? slab_store_put(&writer->io, url, &put, err) : slab_fail_memory(err);
    slab_free(url);
    return rc;
}

typedef struct put_ctx {
    const slab_writer *writer;
    const slab_documents *documents;
    bool attributes; /* which kind this round writes */
} put_ctx;

static slab_status put_inner(void *arg, size_t index, slab_error *err)
{
    const put_ctx *ctx = arg;
    const struct slab_document *document = &ctx->documents->items[index];
    if (is_attributes(document->key) != ctx->attributes) return SLAB_OK;
    /* A document that replaces another must not be left empty by a power cut. */
    return slab_target_put_document(ctx->writer, document, ctx->writer->replacing, err);
}

slab_status slab_target_put_documents(const slab_writer *writer, const slab_documents *documents,
                                      slab_error *err)
{
    size_t inner = documents->first_of_root;
    SLAB_TRY(slab_parallel(writer->engine.pool, inner, put_inner,
                           &(put_ctx){writer, documents, true}, err));
    SLAB_TRY(slab_parallel(writer->engine.pool, inner, put_inner,
                           &(put_ctx){writer, documents, false}, err));
    SLAB_TRY(slab_file_system_sync(writer->target, err));
    for (size_t i = inner; i < documents->count; i++)
        SLAB_TRY(slab_target_put_document(writer, &documents->items[i], true, err));
    return SLAB_OK;
}

/* When a key is removed. */
enum { NEVER, AS_ROOT, AS_NODE, AS_REST };

typedef struct remove_ctx {
    const slab_writer *writer;
    slab_listing keys;
    uint8_t *rounds; /* for each key */
    uint8_t round;
} remove_ctx;

static slab_status remove_key(void *arg, size_t index, slab_error *err)
{
    const remove_ctx *ctx = arg;
    if (ctx->rounds[index] != ctx->round) return SLAB_OK;
    SLAB_TRY(slab_lock_check(ctx->writer->lock, err));
    char *url = slab_sprintf("%s/%s", ctx->writer->target, ctx->keys.items[index].name);
    slab_status rc = url ? slab_store_remove(&ctx->writer->io, url, err) : slab_fail_memory(err);
    slab_free(url);
    return rc;
}

/* A folder that holds something else stays. */
static slab_status prune_local(const remove_ctx *ctx, slab_error *err)
{
    size_t root = strlen(ctx->writer->target);
    for (size_t i = 0; i < ctx->keys.count; i++) {
        if (ctx->rounds[i] == NEVER) continue;
        char *path = slab_sprintf("%s/%s", ctx->writer->target, ctx->keys.items[i].name);
        if (!path) return slab_fail_memory(err);
        do *strrchr(path, '/') = '\0';
        while (strlen(path) > root && rmdir(path) == 0);
        slab_free(path);
    }
    return SLAB_OK;
}

/* Some buckets have real folders, or objects that mark them. `seen` gets those that need no more
 * thought: the ones that hold a key which stays, and then the ones removed. */
static slab_status prune_remote(const remove_ctx *ctx, slab_dict *seen, slab_error *err)
{
    enum { STAYS, REMOVED };
    for (size_t i = 0; i < ctx->keys.count; i++) {
        const char *key = ctx->keys.items[i].name;
        for (size_t size = strlen(key); size && ctx->rounds[i] == NEVER;
             size = slab_target_folder_length(key, size))
            SLAB_TRY(slab_dict_put(seen, key, size, STAYS, err));
    }
    for (size_t i = 0; i < ctx->keys.count; i++) {
        const char *key = ctx->keys.items[i].name, *end = strchr(key, '/');
        uint64_t state = STAYS;
        while (end && slab_dict_get(seen, key, (size_t)(end - key), &state) && state == STAYS)
            end = strchr(end + 1, '/');
        if (!end || state == REMOVED) continue;
        SLAB_TRY(slab_dict_put(seen, key, (size_t)(end - key), REMOVED, err));
        char *url = slab_sprintf("%s/%.*s", ctx->writer->target, (int)(end - key), key);
        slab_status rc =
            url ? slab_store_remove_tree(&ctx->writer->io, url, err) : slab_fail_memory(err);
        slab_free(url);
        SLAB_TRY(rc);
    }
    return SLAB_OK;
}

static slab_status remove_in_rounds(remove_ctx *ctx, slab_error *err)
{
    const slab_writer *writer = ctx->writer;
    size_t count = ctx->keys.count;
    ctx->round = AS_ROOT;
    for (size_t i = 0; i < count; i++) SLAB_TRY(remove_key(ctx, i, err));
    ctx->round = AS_NODE;
    SLAB_TRY(slab_parallel(writer->engine.pool, count, remove_key, ctx, err));
    if (memchr(ctx->rounds, AS_ROOT, count) || memchr(ctx->rounds, AS_NODE, count))
        SLAB_TRY(slab_file_system_sync(writer->target, err));
    ctx->round = AS_REST;
    SLAB_TRY(slab_parallel(writer->engine.pool, count, remove_key, ctx, err));
    if (slab_url_is_local(writer->target)) return prune_local(ctx, err);
    slab_dict seen = {0};
    slab_status rc = prune_remote(ctx, &seen, err);
    slab_dict_release(&seen);
    return rc;
}

slab_status slab_target_remove(const slab_writer *writer,
                               bool (*picks)(const void *arg, const char *key), const void *arg,
                               slab_error *err)
{
    remove_ctx ctx = {.writer = writer};
    slab_status rc = slab_target_list(writer, &ctx.keys, err);
    if (rc == SLAB_OK && !(ctx.rounds = slab_calloc(ctx.keys.count, 1))) rc = slab_fail_memory(err);
    for (size_t i = 0; rc == SLAB_OK && i < ctx.keys.count; i++) {
        const char *key = ctx.keys.items[i].name;
        bool partial = strncmp(name_of(key), SLAB_PARTIAL_PREFIX, strlen(SLAB_PARTIAL_PREFIX)) == 0;
        if (!partial && !(picks && picks(arg, key))) continue;
        bool opens =
            (slab_is_document(key) && !is_attributes(key)) || slab_target_is_swap_file(key);
        ctx.rounds[i] = !opens ? AS_REST : strchr(key, '/') ? AS_NODE : AS_ROOT;
    }
    if (rc == SLAB_OK) rc = remove_in_rounds(&ctx, err);
    slab_free(ctx.rounds);
    slab_listing_release(&ctx.keys);
    return rc;
}

slab_status slab_target_tidy(const slab_writer *writer, slab_error *err)
{
    SLAB_TRY(slab_store_remove_tree(&writer->io, writer->scratch, err));
    slab_listing names = {0};
    slab_status rc = slab_store_list(&writer->io, writer->work, false, &names, err);
    for (size_t i = 0; rc == SLAB_OK && i < names.count; i++) {
        const char *name = names.items[i].name;
        if (strcmp(name, "lock") == 0 || strcmp(name, "journal") == 0 || strcmp(name, "new") == 0)
            continue;
        char *url = slab_sprintf("%s/%s", writer->work, name);
        rc = url ? slab_store_remove_tree(&writer->io, url, err) : slab_fail_memory(err);
        slab_free(url);
    }
    slab_listing_release(&names);
    return rc;
}
