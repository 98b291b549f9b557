/* Scratch: the box of a task, cut into the pieces that the next step's tasks need, end to end.
 *
 * It is gathered in segments of a fixed length. On a file system they make up one file for the
 * task, and in an object store each is an object. Either has its name only once it is complete. */
#include "rechunk/sink/scratch.h"

#include "base/mem.h"
#include "rechunk/target/checksum.h"
#include "store/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char *scratch_url(const slab_writer *writer, const slab_rechunk_step *step, int64_t task,
                         int64_t segment)
{
    return slab_sprintf(slab_url_is_local(writer->scratch) ? "%s/%td/%lld" : "%s/%td/%lld.%lld",
                        writer->scratch, step - writer->plan.steps, (long long)task,
                        (long long)segment);
}

typedef struct put_ctx {
    slab_rechunk_task *task;
    slab_pieces pieces;
    int64_t volume;
    char *path; /* of the unfinished file, if local */
    int fd;
} put_ctx;

static int64_t piece_holding(const slab_pieces *pieces, int64_t element)
{
    int64_t low = 0, high = pieces->count - 1;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        slab_box piece;
        slab_pieces_at(pieces, middle, &piece);
        if (slab_piece_offset(pieces->box, &piece) <= element)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static void gather_segment(const put_ctx *ctx, int64_t at, int64_t stop, uint8_t *out)
{
    const slab_tiled_buffer *loaded = &ctx->task->loaded;
    slab_gather_target targets[SLAB_GATHER_MAX_TARGETS];
    size_t count = 0;
    for (int64_t index = piece_holding(&ctx->pieces, at); at < stop; index++) {
        slab_box piece;
        slab_pieces_at(&ctx->pieces, index, &piece);
        int64_t begins = slab_piece_offset(&loaded->box, &piece);
        int64_t ends = SLAB_MIN(stop, begins + slab_volume(piece.size, piece.rank));
        while (at < ends) {
            int64_t volume = slab_box_run(&piece, at - begins, ends - at, &targets[count].box);
            targets[count++].out = out;
            out += (size_t)volume * loaded->item_size;
            at += volume;
            if (count == SLAB_GATHER_MAX_TARGETS || at == stop) {
                slab_gather(loaded, targets, count);
                count = 0;
            }
        }
    }
}

static slab_status put_segment(void *arg, size_t index, slab_error *err)
{
    put_ctx *ctx = arg;
    slab_rechunk_task *task = ctx->task;
    const slab_writer *writer = task->writer;
    int64_t at = (int64_t)index * task->step->group;
    int64_t stop = SLAB_MIN(at + task->step->group, ctx->volume);
    slab_workbuf *buffer;
    SLAB_TRY(slab_task_unit(task, &buffer, err));
    gather_segment(ctx, at, stop, buffer->data);
    struct slab_piece bytes = {buffer->data, (size_t)(stop - at) * task->loaded.item_size};
    slab_task_wrote(task, &bytes, 1, index);
    slab_status rc;
    if (ctx->path) {
        rc = slab_file_write(ctx->fd, ctx->path, bytes.data, bytes.size,
                             (uint64_t)at * task->loaded.item_size, err);
        slab_count(writer->engine.counters, SLAB_COUNT_REQUESTS, 1);
        slab_count(writer->engine.counters, SLAB_COUNT_BYTES_WRITTEN, bytes.size);
    } else {
        char *url = scratch_url(writer, task->step, task->number, (int64_t)index);
        rc = url ? slab_store_put(&writer->io, url, &(slab_put){.pieces = &bytes, .count = 1}, err)
                 : slab_fail_memory(err);
        slab_free(url);
    }
    slab_workbuf_release(buffer);
    return rc;
}

static slab_status put_task(slab_rechunk_task *task, slab_error *err)
{
    const slab_writer *writer = task->writer;
    const slab_box *box = &task->loaded.box;
    put_ctx ctx = {.task = task, .volume = slab_volume(box->size, box->rank), .fd = -1};
    slab_pieces_of(&task->step[1].tiling, box, &ctx.pieces);
    size_t segments = (size_t)slab_ceil_div(ctx.volume, task->step->group);
    if (!slab_url_is_local(writer->scratch))
        return slab_parallel(writer->engine.pool, segments, put_segment, &ctx, err);

    /* Two workers may be running the same task. */
    bool shared = slab_writer_syncs(writer);
    char *url = scratch_url(writer, task->step, task->number, 0);
    unsigned long long own = shared ? slab_unique_number() : 0;
    ctx.path = url ? slab_sprintf("%s.partial-%llx", url, own) : NULL;
    slab_status rc =
        ctx.path ? slab_file_open(ctx.path, O_CREAT, &ctx.fd, err) : slab_fail_memory(err);
    if (rc == SLAB_OK) rc = slab_parallel(writer->engine.pool, segments, put_segment, &ctx, err);
    if (rc == SLAB_OK && shared) {
        slab_blocking_begin();
        if (fdatasync(ctx.fd) != 0) rc = slab_fail_errno(err, errno, "cannot write %s", ctx.path);
        slab_blocking_end();
    }
    rc = slab_file_close(ctx.fd, ctx.path, rc, err);
    if (rc == SLAB_OK) rc = slab_file_move(ctx.path, url, err);
    if (rc != SLAB_OK && ctx.path) unlink(ctx.path);
    slab_free(ctx.path);
    slab_free(url);
    return rc;
}

static slab_status open_segment(const slab_writer *writer, const slab_rechunk_step *step,
                                int64_t task, int64_t segment, slab_object **out, slab_error *err)
{
    *out = NULL;
    char *url = scratch_url(writer, step, task, segment);
    slab_status rc =
        url ? slab_object_open(&writer->io, url, NULL, out, err) : slab_fail_memory(err);
    slab_free(url);
    return rc;
}

/* Where there is no checksum, it is enough that the segments are there. */
static slab_status sum_task(const slab_rechunk_task *task, const slab_workbuf *buffer,
                            uint64_t *sum, slab_error *err)
{
    const slab_rechunk_step *step = task->step;
    uint64_t size = slab_output_bytes(step->output, task->loaded.box.size);
    uint64_t length = (uint64_t)step->group * task->loaded.item_size;
    bool local = slab_url_is_local(task->writer->scratch);
    slab_status rc = SLAB_OK;
    for (uint64_t at = 0; rc == SLAB_OK && at < size; at += length) {
        slab_object *object;
        slab_version version;
        rc = open_segment(task->writer, step, task->number, (int64_t)(at / length), &object, err);
        if (rc == SLAB_OK) rc = slab_object_stat(object, &version, err);
        if (rc == SLAB_OK && version.size != (local ? size : SLAB_MIN(length, size - at)))
            rc = slab_fail(err, SLAB_ERR_FORMAT, "%s is truncated", slab_object_url(object));
        if (rc == SLAB_OK && task->checked)
            rc = slab_task_checksum_stored(object, at, SLAB_MIN(length, size - at), at / length,
                                           buffer, sum, err);
        slab_object_close(object);
        if (local && !task->checked) break;
    }
    return rc;
}

typedef struct load_ctx {
    slab_rechunk_task *task;
    slab_pieces pieces;
} load_ctx;

static slab_status load_piece(void *arg, size_t index, slab_error *err)
{
    const load_ctx *ctx = arg;
    const slab_writer *writer = ctx->task->writer;
    const slab_tiled_buffer *loaded = &ctx->task->loaded;
    const slab_rechunk_step *before = ctx->task->step - 1;
    slab_box piece, tile;
    int64_t number = slab_pieces_at(&ctx->pieces, (int64_t)index, &piece);
    slab_tiles_at(&before->tiling, number, &tile);
    size_t item = loaded->item_size;
    uint8_t *out = loaded->data + (size_t)slab_piece_offset(&loaded->box, &piece) * item;
    int64_t at = slab_piece_offset(&tile, &piece), left = slab_volume(piece.size, piece.rank);
    int64_t length = slab_url_is_local(writer->scratch) ? INT64_MAX : before->group;
    slab_status rc = SLAB_OK;
    while (rc == SLAB_OK && left > 0) {
        int64_t count = SLAB_MIN(left, length - at % length);
        slab_object *object;
        rc = open_segment(writer, before, number, at / length, &object, err);
        if (rc == SLAB_OK)
            rc = slab_object_read(object, (uint64_t)(at % length) * item, (size_t)count * item, out,
                                  err);
        slab_object_close(object);
        out += (size_t)count * item;
        at += count;
        left -= count;
    }
    if (rc == SLAB_ERR_NOT_FOUND)
        slab_error_prefix(err, "pass %zu is not finished, or its scratch cannot be seen from here",
                          before->pass + 1);
    return rc;
}

slab_status slab_scratch_load(slab_rechunk_task *task, slab_error *err)
{
    load_ctx ctx = {.task = task};
    slab_pieces_of(task->loaded.tiling, &task->loaded.box, &ctx.pieces);
    return slab_parallel(task->writer->engine.pool, (size_t)ctx.pieces.count, load_piece, &ctx,
                         err);
}

slab_status slab_scratch_remove(const slab_writer *writer, const slab_rechunk_step *step,
                                slab_error *err)
{
    char *url = slab_sprintf("%s/%td", writer->scratch, step - writer->plan.steps);
    slab_status rc = url ? slab_store_remove_tree(&writer->io, url, err) : slab_fail_memory(err);
    slab_free(url);
    return rc;
}

const slab_sink_ops slab_scratch_sink = {.put = put_task, .sum = sum_task};
