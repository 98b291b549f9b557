/* Growing Blosc chunks block by block, in place of a pass through scratch.
 *
 * A Blosc block is a run of the chunk's slowest axis and is compressed alone. So a band of the
 * source, say 256 days of whole maps, gives the next block of every time-contiguous chunk. Each
 * byte is decoded, moved and encoded once, and the disk is busy from the start.
 *
 * All the state is in the file. A block is written where the table of offsets says, and then enters
 * its end as the next block's offset, or as the chunk's size. That makes a task repeatable, but it
 * must follow the task before it in the chunk. While a chunk has held nothing but fill, the
 * newest entry has its top bit set; a crash can only lose that, which stores a chunk of fill. */
#include "rechunk/sink/blockwise.h"

#include "base/mem.h"
#include "codec/blosc_encode.h"
#include "rechunk/metadata.h"
#include "rechunk/target/checksum.h"
#include "store/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The disk is given each run of this length as soon as it is full. */
#define WRITE_BACK (256 * SLAB_KIB)
#define ALL_FILL ((uint32_t)1 << 31)

/* The blocks of one task. */
typedef struct band {
    const slab_rechunk_task *task;
    const slab_output *output;
    slab_blosc_shape shape;
    int axis;
    slab_box chunks; /* the chunks that it adds to */
    int64_t chunk_count;
    int64_t first_block;
    int64_t stop_block;
    int64_t blocks_in_chunk;
} band;

static band band_of(const slab_rechunk_task *task)
{
    const slab_rechunk_step *step = task->step;
    const slab_output *output = step->output;
    band b = {task, output, .axis = step->band_axis, .chunks = task->loaded.box};
    int64_t length = output->chunk[b.axis], within = b.chunks.start[b.axis] % length;
    uint64_t size = slab_output_bytes(output, output->chunk);
    b.shape = (slab_blosc_shape){output->compressor, output->type.size, (uint32_t)size,
                                 (uint32_t)(size / (uint64_t)length * (uint64_t)step->block_rows)};
    b.blocks_in_chunk = slab_ceil_div(length, step->block_rows);
    b.first_block = within / step->block_rows;
    b.stop_block = slab_ceil_div(within + b.chunks.size[b.axis], step->block_rows);
    /* The last task also writes what overhangs the array. */
    if (b.chunks.start[b.axis] + b.chunks.size[b.axis] == output->shape[b.axis])
        b.stop_block = b.blocks_in_chunk;
    b.chunks.start[b.axis] -= within;
    b.chunks.size[b.axis] = length;
    b.chunk_count = slab_box_cells(&b.chunks, output->chunk);
    return b;
}

static char *growing_path(const slab_writer *writer, const slab_rechunk_step *step,
                          const int64_t *position)
{
    const slab_output *output = step->output;
    int64_t number = 0;
    for (int axis = 0; axis < output->rank; axis++)
        number = number * slab_ceil_div(output->shape[axis], output->chunk[axis]) +
                 position[axis] / output->chunk[axis];
    return slab_sprintf("%s/%td-%lld", writer->growing, step - writer->plan.steps,
                        (long long)number);
}

/* Where the offset of `block` is kept; past the last block, that is the chunk's size. */
static uint64_t entry_of(const band *b, int64_t block)
{
    return block < b->blocks_in_chunk ? SLAB_BLOSC_HEADER + 4 * (uint64_t)block
                                      : SLAB_BLOSC_SIZE_AT;
}

static uint64_t salt_of(const band *b, int64_t chunk, int64_t block)
{
    return (uint64_t)(chunk * b->blocks_in_chunk + block);
}

static slab_status append_block(const band *b, char *path, int64_t block, struct slab_piece bytes,
                                bool has_data, slab_error *err)
{
    int fd;
    SLAB_TRY(slab_file_open(path, block ? 0 : O_CREAT, &fd, err));
    slab_status rc = SLAB_OK;
    uint32_t entry = (uint32_t)(SLAB_BLOSC_HEADER + 4 * b->blocks_in_chunk) | ALL_FILL;
    if (block == 0) {
        uint8_t head[SLAB_BLOSC_SIZE_AT];
        slab_blosc_header(&b->shape, head);
        rc = slab_file_write(fd, path, head, sizeof head, 0, err);
    } else if (pread(fd, &entry, 4, (off_t)entry_of(b, block)) != 4 || entry == 0) {
        rc = slab_fail(err, SLAB_ERR_STORE, "%s was changed while it was being written", path);
    }
    uint32_t start = entry & ~ALL_FILL, stop = start + (uint32_t)bytes.size;
    uint32_t next = stop | (has_data ? 0 : entry & ALL_FILL);
    if (rc == SLAB_OK) rc = slab_file_write(fd, path, bytes.data, bytes.size, start, err);
    if (rc == SLAB_OK) rc = slab_file_write(fd, path, &next, 4, entry_of(b, block + 1), err);
    if (rc == SLAB_OK && entry != start)
        rc = slab_file_write(fd, path, &start, 4, entry_of(b, block), err);
    if (rc == SLAB_OK && block + 1 == b->blocks_in_chunk && ftruncate(fd, stop) != 0)
        rc = slab_fail_errno(err, errno, "cannot write %s", path);
    uint64_t from = start / WRITE_BACK * WRITE_BACK, to = stop / WRITE_BACK * WRITE_BACK;
    if (block + 1 == b->blocks_in_chunk)
        slab_write_back_add(b->task->write_back, path, 0, 0);
    else if (to > from)
        slab_write_back_add(b->task->write_back, path, from, to - from);
    return slab_file_close(fd, path, rc, err);
}

static slab_status put_block(const band *b, slab_zstd_encoder *zstd,
                             const slab_gather_target *target, int64_t chunk, int64_t block,
                             uint8_t *spare, slab_error *err)
{
    slab_rechunk_task *task = (slab_rechunk_task *)b->task;
    const slab_output *output = b->output;
    size_t size = slab_output_bytes(output, target->box.size);
    uint8_t *out = spare + b->shape.block_size;
    struct slab_piece bytes = {out, 0};
    SLAB_TRY(slab_blosc_encode_block(&b->shape, zstd, (uint32_t)block, target->out, spare, out,
                                     &bytes.size, err));
    slab_task_wrote(task, &bytes, 1, salt_of(b, chunk, block));
    bool has_data =
        !output->sparse || !slab_all_fill(target->out, size, output->fill, output->type.size);
    char *path = growing_path(task->writer, task->step, target->box.start);
    slab_status rc =
        path ? append_block(b, path, block, bytes, has_data, err) : slab_fail_memory(err);
    slab_count(task->writer->engine.counters, SLAB_COUNT_REQUESTS, 1);
    slab_count(task->writer->engine.counters, SLAB_COUNT_BYTES_WRITTEN, bytes.size);
    slab_free(path);
    return rc;
}

static slab_status put_batch(void *arg, size_t index, slab_error *err)
{
    const band *b = arg;
    const slab_rechunk_step *step = b->task->step;
    int64_t first = (int64_t)index * step->group, length = b->output->chunk[b->axis];
    size_t count = (size_t)SLAB_MIN(step->group, b->chunk_count - first);
    slab_workbuf *buffer;
    SLAB_TRY(slab_task_unit(b->task, &buffer, err));
    uint8_t *spare = buffer->data + (size_t)step->group * b->shape.block_size;
    slab_zstd_encoder zstd = {0};
    slab_status rc = SLAB_OK;
    for (int64_t block = b->first_block; rc == SLAB_OK && block < b->stop_block; block++) {
        slab_gather_target targets[SLAB_GATHER_MAX_TARGETS];
        int64_t row = block * step->block_rows;
        for (size_t i = 0; i < count; i++) {
            slab_box_cell(&b->chunks, b->output->chunk, first + (int64_t)i, &targets[i].box);
            targets[i].box.start[b->axis] += row;
            targets[i].box.size[b->axis] = SLAB_MIN(step->block_rows, length - row);
            targets[i].out = buffer->data + i * b->shape.block_size;
        }
        slab_gather_padded(&b->task->loaded, targets, count, b->output->fill);
        for (size_t i = 0; rc == SLAB_OK && i < count; i++)
            rc = put_block(b, &zstd, &targets[i], first + (int64_t)i, block, spare, err);
    }
    slab_zstd_encoder_release(&zstd);
    slab_workbuf_release(buffer);
    return rc;
}

static slab_status put_task(slab_rechunk_task *task, slab_error *err)
{
    band b = band_of(task);
    size_t units = (size_t)slab_ceil_div(b.chunk_count, task->step->group);
    return slab_parallel(task->writer->engine.pool, units, put_batch, &b, err);
}

static slab_status sum_chunk(const band *b, slab_object *file, int64_t chunk,
                             const slab_workbuf *buffer, uint64_t *sum, slab_error *err)
{
    uint8_t head[SLAB_BLOSC_SIZE_AT], due[SLAB_BLOSC_SIZE_AT];
    slab_blosc_header(&b->shape, due);
    SLAB_TRY(slab_object_read(file, 0, sizeof head, head, err));
    if (memcmp(head, due, sizeof head) != 0) return slab_fail(err, SLAB_ERR_FORMAT, "no header");
    for (int64_t block = b->first_block; block < b->stop_block; block++) {
        uint32_t start, stop;
        SLAB_TRY(slab_object_read(file, entry_of(b, block), 4, &start, err));
        SLAB_TRY(slab_object_read(file, entry_of(b, block + 1), 4, &stop, err));
        SLAB_TRY(slab_task_checksum_stored(file, start, (stop & ~ALL_FILL) - start,
                                           salt_of(b, chunk, block), buffer, sum, err));
    }
    return SLAB_OK;
}

static slab_status sum_task(const slab_rechunk_task *task, const slab_workbuf *buffer,
                            uint64_t *sum, slab_error *err)
{
    band b = band_of(task);
    slab_status rc = SLAB_OK;
    for (int64_t chunk = 0; rc == SLAB_OK && chunk < b.chunk_count; chunk++) {
        slab_box cell;
        slab_box_cell(&b.chunks, b.output->chunk, chunk, &cell);
        char *path = growing_path(task->writer, task->step, cell.start);
        slab_object *file = NULL;
        rc = path ? slab_object_open(&task->writer->io, path, NULL, &file, err)
                  : slab_fail_memory(err);
        if (rc == SLAB_OK) rc = sum_chunk(&b, file, chunk, buffer, sum, err);
        slab_object_close(file);
        slab_free(path);
    }
    return rc;
}

static slab_status publish_chunk(const slab_writer *writer, const slab_rechunk_step *step,
                                 const slab_box *cell, slab_error *err)
{
    char *path = growing_path(writer, step, cell->start);
    char *url = slab_object_url_of(writer->chunks, step->output, cell->start);
    slab_object *file = NULL;
    uint32_t size = ALL_FILL;
    slab_status rc =
        path && url ? slab_object_open(&writer->io, path, NULL, &file, err) : slab_fail_memory(err);
    if (rc == SLAB_OK) rc = slab_object_read(file, SLAB_BLOSC_SIZE_AT, 4, &size, err);
    slab_object_close(file);
    if (rc == SLAB_ERR_NOT_FOUND) rc = SLAB_OK; /* moved before */
    if (rc == SLAB_OK && !(size & ALL_FILL)) rc = slab_file_move(path, url, err);
    slab_free(url);
    slab_free(path);
    return rc;
}

static slab_status publish_step(const slab_writer *writer, const slab_rechunk_step *step,
                                slab_error *err)
{
    const slab_output *output = step->output;
    slab_box whole = {.rank = output->rank}, cell;
    memcpy(whole.size, output->shape, (size_t)output->rank * sizeof *whole.size);
    for (int64_t i = 0, count = slab_box_cells(&whole, output->chunk); i < count; i++) {
        slab_box_cell(&whole, output->chunk, i, &cell);
        SLAB_TRY(publish_chunk(writer, step, &cell, err));
        SLAB_TRY(slab_check_cancel(err));
    }
    return SLAB_OK;
}

const slab_sink_ops slab_blockwise_sink = {
    .put = put_task, .sum = sum_task, .publish = publish_step};
