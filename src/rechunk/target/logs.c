#include "rechunk/target/logs.h"

#include "base/mem.h"
#include "rechunk/sink/sinks.h"

#include <stdlib.h>

#define CHECK_BUFFER (256 * SLAB_KIB)

void slab_writer_mark(slab_writer *writer, uint64_t number)
{
    if (writer->finished[number]) return;
    const slab_rechunk_step *step = slab_rechunk_plan_step_of(&writer->plan, number);
    slab_box box;
    slab_tiles_at(&step->tiling, (int64_t)(number - step->first_task), &box);
    writer->finished[number] = true;
    writer->done_bytes += slab_output_bytes(step->output, box.size);
}

bool slab_writer_step_finished(const slab_writer *writer, const slab_rechunk_step *step)
{
    return !memchr(writer->finished + step->first_task, 0, (size_t)step->tiling.count);
}

static slab_status write_log(slab_writer *writer, slab_error *err)
{
    slab_buf bytes = {0};
    slab_journal_log_encode(writer->header.run, writer->log.records, writer->log.count, &bytes);
    char *url = slab_sprintf("%s/%016llx", writer->logs, (unsigned long long)writer->log.name);
    slab_put put = {.pieces = &(struct slab_piece){bytes.data, bytes.size}, .count = 1};
    slab_status rc =
        url && !bytes.failed ? slab_store_put(&writer->io, url, &put, err) : slab_fail_memory(err);
    slab_free(url);
    slab_buf_release(&bytes);
    return rc;
}

slab_status slab_writer_log(slab_writer *writer, const slab_journal_entry *records, size_t count,
                            slab_error *err)
{
    /* A log that others may be reading is never rewritten, so they need read it only once. */
    bool rewrite = slab_url_is_local(writer->logs) && !writer->attached;
    while (count) {
        if (!rewrite || writer->log.count == SLAB_RECORDS_IN_LOG) writer->log.count = 0;
        if (writer->log.count == 0) writer->log.name = slab_unique_number();
        size_t taken = SLAB_MIN(count, SLAB_RECORDS_IN_LOG - writer->log.count);
        memcpy(writer->log.records + writer->log.count, records, taken * sizeof *records);
        writer->log.count += taken;
        records += taken;
        count -= taken;
        SLAB_TRY(write_log(writer, err));
    }
    return SLAB_OK;
}

typedef struct catch_up_ctx {
    slab_writer *writer;
    slab_listing names;
    slab_buf *logs;
    slab_journal_entry *records; /* by task, of those not known to be finished */
    size_t count;
    size_t capacity;
    const slab_journal_entry *checking;
    bool *intact; /* for each of `checking` */
} catch_up_ctx;

static slab_status fetch_log(void *arg, size_t index, slab_error *err)
{
    catch_up_ctx *ctx = arg;
    const char *name = ctx->names.items[index].name;
    uint64_t unused;
    if (name[0] == '.' || slab_dict_get(&ctx->writer->logs_read, name, strlen(name), &unused))
        return SLAB_OK;
    char *url = slab_sprintf("%s/%s", ctx->writer->logs, name);
    if (!url) return slab_fail_memory(err);
    slab_status rc =
        slab_store_get(&ctx->writer->io, url, SLAB_JOURNAL_LOG_LIMIT, &ctx->logs[index], NULL, err);
    slab_free(url);
    /* A log that cannot be had only means that its tasks are run again. */
    bool lost = rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_CHANGED;
    return lost ? SLAB_OK : rc;
}

static int by_task(const void *a, const void *b)
{
    const slab_journal_entry *x = a, *y = b;
    return (x->task > y->task) - (x->task < y->task);
}

static slab_status read_logs(catch_up_ctx *ctx, slab_error *err)
{
    slab_writer *writer = ctx->writer;
    SLAB_TRY(slab_store_list(&writer->io, writer->logs, false, &ctx->names, err));
    ctx->logs = slab_calloc(ctx->names.count, sizeof *ctx->logs);
    if (!ctx->logs) return slab_fail_memory(err);
    SLAB_TRY(slab_parallel(writer->engine.pool, ctx->names.count, fetch_log, ctx, err));
    for (size_t i = 0; i < ctx->names.count; i++) {
        slab_cursor log =
            slab_journal_log_decode(ctx->logs[i].data, ctx->logs[i].size, writer->header.run);
        while (slab_cursor_left(&log)) {
            uint64_t task = slab_cursor_le(&log, 8), checksum = slab_cursor_le(&log, 8);
            if (task >= writer->plan.task_count || writer->finished[task]) continue;
            SLAB_TRY(slab_grow(&ctx->records, &ctx->capacity, ctx->count + 1, sizeof *ctx->records,
                               err));
            ctx->records[ctx->count++] = (slab_journal_entry){task, checksum};
        }
    }
    if (ctx->count) qsort(ctx->records, ctx->count, sizeof *ctx->records, by_task);
    return SLAB_OK;
}

static slab_status check_record(void *arg, size_t index, slab_error *err)
{
    const catch_up_ctx *ctx = arg;
    const slab_journal_entry *record = &ctx->checking[index];
    slab_rechunk_task task;
    slab_task_init(&task, ctx->writer, record->task);
    slab_rechunk_sink sink = task.step->sink;
    /* Between two runs a user may have removed chunks, which would then read as fill. */
    bool summed = task.checked || (sink != SLAB_SINK_SCRATCH && ctx->writer->resuming);
    ctx->intact[index] = true;
    if (!summed && sink != SLAB_SINK_SCRATCH) return SLAB_OK;
    slab_workbuf *buffer;
    SLAB_TRY(slab_workbuf_acquire(ctx->writer->engine.budget, CHECK_BUFFER, 0, &buffer, err));
    uint64_t sum = 0;
    slab_status rc = slab_sink_of(task.step)->sum(&task, buffer, &sum, err);
    slab_workbuf_release(buffer);
    ctx->intact[index] = rc == SLAB_OK && (!summed || sum == record->checksum);
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT ? SLAB_OK : rc;
}

static slab_status accept_records(catch_up_ctx *ctx, const slab_rechunk_step *step, size_t first,
                                  size_t count, slab_error *err)
{
    slab_writer *writer = ctx->writer;
    ctx->checking = ctx->records + first;
    /* Workers sync what they log. If scratch has gone since, the target's writer finds that out. */
    if (writer->attached)
        memset(ctx->intact, true, count);
    else
        SLAB_TRY(slab_parallel(writer->engine.pool, count, check_record, ctx, err));
    for (size_t i = 0; i < count; i++) {
        uint64_t task = ctx->checking[i].task;
        int64_t before = slab_step_task_before(step, (int64_t)(task - step->first_task));
        if (ctx->intact[i] && (before < 0 || writer->finished[step->first_task + (uint64_t)before]))
            slab_writer_mark(writer, task);
    }
    return SLAB_OK;
}

/* Goes from the last step back, because a step whose scratch has been used up is finished whatever
 * has become of that scratch. */
static slab_status accept_all(catch_up_ctx *ctx, slab_error *err)
{
    slab_writer *writer = ctx->writer;
    ctx->intact = slab_calloc(ctx->count, sizeof *ctx->intact);
    if (!ctx->intact) return slab_fail_memory(err);
    size_t stop = ctx->count;
    for (size_t i = writer->plan.step_count; i-- > 0;) {
        const slab_rechunk_step *step = &writer->plan.steps[i];
        size_t first = stop;
        while (first > 0 && ctx->records[first - 1].task >= step->first_task) first--;
        if (step->sink == SLAB_SINK_SCRATCH && slab_writer_step_finished(writer, step + 1)) {
            for (int64_t task = 0; task < step->tiling.count; task++)
                slab_writer_mark(writer, step->first_task + (uint64_t)task);
        } else if (first < stop) {
            SLAB_TRY(accept_records(ctx, step, first, stop - first, err));
        }
        stop = first;
    }
    for (size_t i = 0; i < ctx->names.count; i++) {
        const char *name = ctx->names.items[i].name;
        if (ctx->logs[i].size)
            SLAB_TRY(slab_dict_put(&writer->logs_read, name, strlen(name), 0, err));
    }
    return SLAB_OK;
}

slab_status slab_writer_catch_up(slab_writer *writer, slab_error *err)
{
    if (writer->header.phase != SLAB_PHASE_WRITING) return SLAB_OK;
    catch_up_ctx ctx = {.writer = writer};
    slab_status rc = read_logs(&ctx, err);
    if (rc == SLAB_OK) rc = accept_all(&ctx, err);
    for (size_t i = 0; ctx.logs && i < ctx.names.count; i++) slab_buf_release(&ctx.logs[i]);
    slab_free(ctx.logs);
    slab_free(ctx.intact);
    slab_free(ctx.records);
    slab_listing_release(&ctx.names);
    return rc;
}
