/* Encoding a task's box as whole chunks, and writing those or the shards they make up. */
#include "rechunk/sink/objects.h"

#include "base/mem.h"
#include "codec/vlen.h"
#include "rechunk/metadata.h"
#include "rechunk/target/checksum.h"
#include "store/file_io.h"

/* Smaller files are left for the final sync, which writes them in far fewer requests. */
#define SMALL_WRITE (128 * SLAB_KIB)

typedef struct put_ctx {
    slab_rechunk_task *task;
    const slab_output *output;
    slab_compressor compressor;
    slab_box box; /* the task's, in whole objects */
    int64_t chunk_count;
    size_t chunk_size;
    /* For shards. These lie behind the box, in its buffer. */
    int64_t in_shard;
    struct slab_piece *encoded; /* for each chunk, shard by shard; empty if it is left out */
    struct slab_piece *pieces;  /* for each shard, room for its chunks, index and checksum */
    uint64_t *indexes;
    uint8_t *slots; /* a chunk's bound for each chunk */
} put_ctx;

static slab_status put_object(put_ctx *ctx, const slab_box *cell, uint64_t number,
                              const struct slab_piece *pieces, size_t count, slab_error *err)
{
    const slab_writer *writer = ctx->task->writer;
    char *url = slab_object_url_of(writer->chunks, ctx->output, cell->start);
    if (!url) return slab_fail_memory(err);
    slab_task_wrote(ctx->task, pieces, count, number);
    slab_put put = {.pieces = pieces, .count = count, .sync = slab_writer_syncs(writer)};
    bool waits = put.sync && slab_url_is_local(url);
    if (waits) slab_blocking_begin();
    slab_status rc = slab_store_put(&writer->io, url, &put, err);
    if (waits) slab_blocking_end();
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += pieces[i].size;
    if (rc == SLAB_OK && ctx->task->checked && size >= SMALL_WRITE)
        slab_write_back_add(ctx->task->write_back, url, 0, 0);
    slab_free(url);
    return rc;
}

/* The caller frees `out->data`. */
static slab_status encode_strings(const put_ctx *ctx, slab_encoder *encoder,
                                  const slab_string *strings, struct slab_piece *out,
                                  slab_error *err)
{
    slab_buf plain = {0};
    slab_status rc =
        slab_strings_put_counted(&plain, strings, ctx->chunk_size / sizeof *strings, err);
    uint8_t *encoded =
        rc == SLAB_OK ? slab_malloc(slab_encode_bound(ctx->compressor, plain.size)) : NULL;
    if (rc == SLAB_OK && !encoded) rc = slab_fail_memory(err);
    if (rc == SLAB_OK)
        rc = slab_encoder_run(encoder, (uint8_t *)plain.data, plain.size, 1, encoded, &out->size,
                              err);
    out->data = encoded;
    slab_buf_release(&plain);
    return rc;
}

/* Chunks are numbered object by object. */
static void chunk_box(const put_ctx *ctx, int64_t number, slab_box *out)
{
    slab_box object;
    slab_box_cell(&ctx->box, ctx->output->object, number / ctx->in_shard, &object);
    slab_box_cell(&object, ctx->output->chunk, number % ctx->in_shard, out);
}

static slab_status put_chunk(put_ctx *ctx, slab_encoder *encoder, const slab_gather_target *target,
                             int64_t number, uint8_t *spare, slab_error *err)
{
    const slab_output *output = ctx->output;
    bool strings = slab_dtype_is_variable(output->type);
    slab_box held;
    if (!slab_box_intersect(&target->box, &ctx->task->loaded.box, &held) ||
        (output->sparse &&
         slab_all_fill(target->out, ctx->chunk_size, output->fill, output->type.size)))
        return SLAB_OK;
    struct slab_piece own = {0}, *piece = output->sharded ? &ctx->encoded[number] : &own;
    slab_status rc = SLAB_OK;
    if (strings) {
        rc = encode_strings(ctx, encoder, (const slab_string *)target->out, piece, err);
    } else if (ctx->compressor.id == SLAB_COMPRESS_NONE && !output->sharded) {
        own = (struct slab_piece){target->out, ctx->chunk_size};
    } else {
        if (output->sharded)
            spare =
                ctx->slots + (size_t)number * slab_encode_bound(ctx->compressor, ctx->chunk_size);
        piece->data = spare;
        rc = slab_encoder_run(encoder, target->out, ctx->chunk_size, output->type.size, spare,
                              &piece->size, err);
    }
    if (rc == SLAB_OK && !output->sharded)
        rc = put_object(ctx, &target->box, (uint64_t)number, &own, 1, err);
    if (strings) slab_free((void *)own.data);
    return rc;
}

static slab_status put_batch(void *arg, size_t index, slab_error *err)
{
    put_ctx *ctx = arg;
    int64_t group = ctx->task->step->group, first = (int64_t)index * group;
    size_t count = (size_t)SLAB_MIN(group, ctx->chunk_count - first);
    slab_workbuf *buffer;
    SLAB_TRY(slab_task_unit(ctx->task, &buffer, err));
    slab_gather_target targets[SLAB_GATHER_MAX_TARGETS];
    for (size_t i = 0; i < count; i++) {
        chunk_box(ctx, first + (int64_t)i, &targets[i].box);
        targets[i].out = buffer->data + i * ctx->chunk_size;
    }
    slab_gather_padded(&ctx->task->loaded, targets, count, ctx->output->fill);
    uint8_t *spare = buffer->data + (size_t)group * ctx->chunk_size;
    slab_encoder encoder = {.compressor = ctx->compressor};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < count; i++)
        rc = put_chunk(ctx, &encoder, &targets[i], first + (int64_t)i, spare, err);
    slab_encoder_release(&encoder);
    slab_workbuf_release(buffer);
    return rc;
}

/* Moves each small chunk to the end of the one before, so that it needs no write of its own. */
static size_t merge_small(struct slab_piece *pieces, size_t count)
{
    struct slab_piece *last = pieces;
    for (size_t i = 1; i < count; i++) {
        if (pieces[i].size >= SMALL_WRITE) {
            *++last = pieces[i];
        } else {
            memmove((uint8_t *)last->data + last->size, pieces[i].data, pieces[i].size);
            last->size += pieces[i].size;
        }
    }
    return (size_t)(last - pieces) + 1;
}

static slab_status put_shard(void *arg, size_t number, slab_error *err)
{
    put_ctx *ctx = arg;
    size_t in_shard = (size_t)ctx->in_shard, count = 0;
    const struct slab_piece *encoded = ctx->encoded + number * in_shard;
    struct slab_piece *pieces = ctx->pieces + number * 3 * in_shard;
    uint64_t *index = ctx->indexes + number * 2 * in_shard;
    size_t index_size = 2 * in_shard * sizeof *index;
    bool at_end = ctx->output->index_at_end;
    uint64_t offset = at_end ? 0 : index_size + sizeof(uint32_t);
    for (size_t i = 0; i < in_shard; i++) {
        index[2 * i] = encoded[i].data ? offset : UINT64_MAX;
        index[2 * i + 1] = encoded[i].data ? encoded[i].size : UINT64_MAX;
        if (encoded[i].data) pieces[2 + count++] = encoded[i];
        offset += encoded[i].size;
    }
    if (count == 0) return SLAB_OK;
    if (!slab_dtype_is_variable(ctx->output->type)) count = merge_small(pieces + 2, count);
    /* The index goes first. Azure has no suffix ranges, so zarr-python cannot find one at the end.
     */
    uint32_t crc = slab_crc32c(index, index_size);
    if (at_end) memmove(pieces, pieces + 2, count * sizeof *pieces);
    pieces[at_end ? count : 0] = (struct slab_piece){index, index_size};
    pieces[at_end ? count + 1 : 1] = (struct slab_piece){&crc, sizeof crc};
    slab_box cell;
    slab_box_cell(&ctx->box, ctx->output->object, (int64_t)number, &cell);
    return put_object(ctx, &cell, number, pieces, 2 + count, err);
}

slab_status slab_objects_put(slab_rechunk_task *task, slab_error *err)
{
    const slab_output *output = task->step->output;
    slab_pool *pool = task->writer->engine.pool;
    put_ctx ctx = {task, output, output->compressor, .box = task->loaded.box};
    int64_t objects = slab_box_cells(&ctx.box, output->object);
    ctx.in_shard =
        slab_volume(output->object, output->rank) / slab_volume(output->chunk, output->rank);
    ctx.chunk_count = objects * ctx.in_shard;
    ctx.chunk_size = slab_output_bytes(output, output->chunk);
    size_t chunks = (size_t)ctx.chunk_count;
    if (output->sharded) {
        size_t used = slab_round_up(slab_output_bytes(output, ctx.box.size), 64);
        ctx.encoded = memset(task->loaded.data + used, 0, chunks * sizeof *ctx.encoded);
        ctx.pieces = ctx.encoded + chunks;
        ctx.indexes = (uint64_t *)(ctx.pieces + 3 * chunks);
        ctx.slots = (uint8_t *)(ctx.indexes + 2 * chunks);
    }
    size_t units = (size_t)slab_ceil_div(ctx.chunk_count, task->step->group);
    slab_status rc = slab_parallel(pool, units, put_batch, &ctx, err);
    if (!output->sharded) return rc;
    if (rc == SLAB_OK) rc = slab_parallel(pool, (size_t)objects, put_shard, &ctx, err);
    for (size_t i = 0; slab_dtype_is_variable(output->type) && i < chunks; i++)
        slab_free((void *)ctx.encoded[i].data);
    return rc;
}

static slab_status sum_task(const slab_rechunk_task *task, const slab_workbuf *buffer,
                            uint64_t *sum, slab_error *err)
{
    const slab_writer *writer = task->writer;
    const slab_output *output = task->step->output;
    int64_t count = slab_box_cells(&task->loaded.box, output->object);
    slab_status rc = SLAB_OK;
    for (int64_t i = 0; rc == SLAB_OK && i < count; i++) {
        slab_box cell;
        slab_box_cell(&task->loaded.box, output->object, i, &cell);
        char *url = slab_object_url_of(writer->chunks, output, cell.start);
        slab_object *object = NULL;
        slab_version version;
        rc = url ? slab_object_open(&writer->io, url, NULL, &object, err) : slab_fail_memory(err);
        if (rc == SLAB_OK) rc = slab_object_stat(object, &version, err);
        if (rc == SLAB_OK && !task->checked) ++*sum;
        if (rc == SLAB_OK && task->checked)
            rc = slab_task_checksum_stored(object, 0, version.size, (uint64_t)i, buffer, sum, err);
        if (rc == SLAB_ERR_NOT_FOUND) rc = SLAB_OK; /* it may be all fill */
        slab_object_close(object);
        slab_free(url);
    }
    return rc;
}

const slab_sink_ops slab_objects_sink = {.put = slab_objects_put, .sum = sum_task};
