/* Claiming a target: deciding whether to start, resume, reuse, replace or refuse. */
#include "rechunk/writer.h"

#include "base/mem.h"
#include "base/system.h"
#include "rechunk/metadata.h"

#include <sys/stat.h>
#include <unistd.h>

typedef enum verdict { START, REPLACE, RESUME, REUSE } verdict;

typedef struct finding {
    verdict verdict;
    slab_journal_header header; /* to RESUME or REUSE */
    bool has_work;
    bool is_zarr;    /* its root has metadata */
    bool has_others; /* files beside the journal and the work folder */
} finding;

static slab_status read_header(const slab_writer *writer, slab_journal_header *out, slab_error *err)
{
    slab_buf bytes = {0};
    slab_status rc =
        slab_store_get(&writer->io, writer->journal, SLAB_JOURNAL_LIMIT, &bytes, NULL, err);
    if (rc == SLAB_OK) rc = slab_journal_header_decode(bytes.data, bytes.size, out, err);
    slab_buf_release(&bytes);
    return rc;
}

slab_status slab_writer_set_phase(slab_writer *writer, slab_journal_phase phase, slab_error *err)
{
    SLAB_TRY(slab_lock_check(writer->lock, err));
    slab_journal_header header = writer->header;
    header.phase = phase;
    slab_buf bytes = {0};
    slab_journal_header_encode(&header, &bytes);
    slab_put put = {
        .pieces = &(struct slab_piece){bytes.data, bytes.size}, .count = 1, .sync = true};
    slab_status rc = slab_buf_status(&bytes, err);
    if (rc == SLAB_OK) rc = slab_store_put(&writer->io, writer->journal, &put, err);
    if (rc == SLAB_OK) writer->header.phase = phase;
    slab_buf_release(&bytes);
    return rc;
}

static slab_status refuse(const slab_writer *writer, const char *why, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_EXISTS, "%s exists: %s; overwrite would replace it",
                     writer->target, why);
}

/* The journal, if there is one, has nothing to say of what the target holds. */
static slab_status judge_contents(const slab_writer *writer, finding *out, slab_error *err)
{
    if (out->has_others && !out->is_zarr)
        return slab_fail(err, SLAB_ERR_EXISTS,
                         "%s is not empty, and is not a Zarr store, so it is never replaced",
                         writer->target);
    if (out->is_zarr && !writer->options.overwrite)
        return refuse(writer, "it is a Zarr store", err);
    out->verdict = out->is_zarr ? REPLACE : START;
    return SLAB_OK;
}

/* The target has a journal. */
static slab_status judge_journal(slab_writer *writer, finding *out, slab_error *err)
{
    slab_error problem;
    slab_status rc = read_header(writer, &out->header, &problem);
    if (rc != SLAB_OK && rc != SLAB_ERR_FORMAT && rc != SLAB_ERR_UNSUPPORTED)
        return slab_error_copy(err, &problem);
    /* The journal is a hidden file, and outlives `rm -r *` and whatever is put there next. */
    if (rc == SLAB_OK && out->header.phase == (out->is_zarr ? SLAB_PHASE_WRITING : SLAB_PHASE_DONE))
        return judge_contents(writer, out, err);
    const char *why = rc != SLAB_OK ? problem.message
                      : !slab_hash_equal(out->header.request, writer->header.request)
                          ? "it was written from other sources, or with other options"
                      : !slab_hash_equal(out->header.sources, writer->header.sources)
                          ? "its sources have changed since it was written"
                          : NULL;
    out->verdict = REPLACE;
    if (!why && out->header.phase != SLAB_PHASE_DONE) {
        bool emptied = out->header.phase == SLAB_PHASE_SYNCED && !out->has_others;
        if (out->header.phase != SLAB_PHASE_CLEARING && !emptied) out->verdict = RESUME;
        return SLAB_OK;
    }
    if (writer->options.overwrite) return SLAB_OK;
    if (why) return refuse(writer, why, err);
    slab_hash store;
    SLAB_TRY(slab_writer_store_hash(writer, &store, err));
    if (!slab_hash_equal(store, out->header.plan))
        return refuse(writer, "it has been changed since it was written", err);
    out->verdict = REUSE;
    return SLAB_OK;
}

static slab_status judge(slab_writer *writer, finding *out, slab_error *err)
{
    *out = (finding){.verdict = START};
    struct stat about;
    if (slab_url_is_local(writer->target) && stat(writer->target, &about) == 0 &&
        !S_ISDIR(about.st_mode))
        return slab_fail(err, SLAB_ERR_EXISTS, "%s exists, and is not a folder", writer->target);
    slab_listing names = {0};
    slab_status rc = slab_store_list(&writer->io, writer->target, false, &names, err);
    bool journal = false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i].name;
        journal |= strcmp(name, SLAB_JOURNAL_NAME) == 0;
        out->has_work |= strcmp(name, SLAB_WORK_NAME) == 0;
        out->is_zarr |= slab_is_document(name) && strcmp(name, ".zattrs") != 0;
        out->has_others |= strcmp(name, SLAB_JOURNAL_NAME) != 0 &&
                           strcmp(name, SLAB_WORK_NAME) != 0 &&
                           strncmp(name, SLAB_PARTIAL_PREFIX, strlen(SLAB_PARTIAL_PREFIX)) != 0;
    }
    writer->untidy |= names.count > (size_t)out->has_work;
    slab_listing_release(&names);
    if (rc != SLAB_OK) return rc;
    return journal ? judge_journal(writer, out, err) : judge_contents(writer, out, err);
}

static slab_status take_lock(slab_writer *writer, slab_error *err)
{
    if (writer->lock) return SLAB_OK;
    slab_status rc = slab_lock_take(&writer->io, writer->work, writer->options.lease,
                                    &writer->engine.warner, &writer->lock, err);
    if (rc == SLAB_ERR_EXISTS) slab_error_prefix(err, "%s", writer->target);
    return rc;
}

static slab_status replan(slab_writer *writer, slab_rechunk_resources machine, slab_error *err)
{
    slab_rechunk_plan_release(&writer->plan);
    return slab_rechunk_plan_make(&writer->outputs, &writer->options, machine, &writer->plan, err);
}

/* Takes on the plan that the target was begun with. Says in `*why_not` if this process cannot. */
static slab_status adopt(slab_writer *writer, const slab_journal_header *header,
                         const char **why_not, slab_error *err)
{
    slab_rechunk_resources own = writer->plan.machine, theirs = own;
    theirs.memory = header->memory;
    theirs.threads = (int)header->threads;
    theirs.workers = (int)header->workers;
    bool differs = own.memory != theirs.memory || own.threads != theirs.threads ||
                   own.workers != theirs.workers;
    slab_status rc = differs ? replan(writer, theirs, err) : SLAB_OK;
    if (rc != SLAB_OK && rc != SLAB_ERR_BUDGET) return rc;
    bool to_run = header->phase == SLAB_PHASE_WRITING;
    *why_not = NULL;
    if (rc != SLAB_OK || !slab_hash_equal(writer->plan.hash, header->plan))
        *why_not = "it was planned for another kind of scratch, or by another version";
    else if (to_run && writer->plan.memory > slab_rechunk_plan_room(own.memory))
        *why_not = "it was planned for a larger memory budget";
    else if (to_run && own.workers && !theirs.workers)
        *why_not = "it was planned for one process";
    if (*why_not) return differs ? replan(writer, own, err) : SLAB_OK;
    writer->header = *header;
    return SLAB_OK;
}

static slab_status reset_tasks(slab_writer *writer, bool finished, slab_error *err)
{
    writer->done_bytes = 0;
    writer->finished = slab_arena_alloc(&writer->arena, writer->plan.task_count, 1);
    if (!writer->finished) return slab_fail_memory(err);
    for (uint64_t task = 0; finished && task < writer->plan.task_count; task++)
        slab_writer_mark(writer, task);
    return SLAB_OK;
}

static slab_status start(slab_writer *writer, bool replace, slab_error *err)
{
    slab_rechunk_resources machine = writer->plan.machine;
    writer->header.plan = writer->plan.hash;
    writer->header.run = slab_unique_number();
    writer->header.memory = machine.memory;
    writer->header.threads = (uint32_t)machine.threads;
    writer->header.workers = (uint32_t)machine.workers;
    if (replace) {
        SLAB_TRY(slab_writer_set_phase(writer, SLAB_PHASE_CLEARING, err));
        SLAB_TRY(slab_writer_clear(writer, err));
    } else {
        SLAB_TRY(slab_writer_tidy(writer, err));
    }
    return slab_writer_set_phase(writer, SLAB_PHASE_WRITING, err);
}

static slab_status begin(slab_writer *writer, slab_error *err)
{
    finding found;
    SLAB_TRY(slab_rechunk_check_disjoint(writer, err));
    SLAB_TRY(slab_sources_hash(writer, &writer->header.sources, err));
    /* A first look, so that a target which is refused or only reused is not touched. */
    SLAB_TRY(judge(writer, &found, err));
    SLAB_TRY(reset_tasks(writer, false, err));
    if (found.verdict < RESUME) SLAB_TRY(slab_writer_check_disks(writer, err));
    if (found.verdict != REUSE || found.has_work) {
        SLAB_TRY(take_lock(writer, err));
        SLAB_TRY(judge(writer, &found, err));
    }
    if (found.verdict == REUSE) {
        slab_lock_release(writer->lock);
        writer->lock = NULL;
        writer->header = found.header;
        return reset_tasks(writer, true, err);
    }
    if (found.verdict != RESUME) return start(writer, found.verdict == REPLACE, err);

    const char *why_not;
    SLAB_TRY(adopt(writer, &found.header, &why_not, err));
    SLAB_TRY(reset_tasks(writer, !why_not && found.header.phase == SLAB_PHASE_SYNCED, err));
    if (why_not) {
        slab_warn(&writer->engine.warner, "%s is unfinished, but %s; starting it again",
                  writer->target, why_not);
        return start(writer, true, err);
    }
    writer->resuming = true;
    SLAB_TRY(slab_writer_catch_up(writer, err));
    writer->resuming = false;
    return slab_writer_check_disks(writer, err);
}

slab_status slab_writer_begin(slab_writer *writer, slab_error *err)
{
    slab_status rc = begin(writer, err);
    writer->untidy |= slab_writer_syncs(writer);
    if (rc == SLAB_OK) return rc;
    slab_lock_release(writer->lock);
    writer->lock = NULL;
    writer->header.phase = 0;
    return rc;
}

slab_status slab_writer_attach(slab_writer *writer, slab_error *err)
{
    slab_journal_header header;
    slab_status rc = read_header(writer, &header, err);
    if (rc == SLAB_ERR_NOT_FOUND || (rc == SLAB_OK && header.phase == SLAB_PHASE_CLEARING))
        return slab_fail(err, SLAB_ERR_NOT_FOUND,
                         "no rechunk has been begun at %s, or it cannot be seen from here",
                         writer->target);
    if (rc != SLAB_OK) return rc;
    if (!slab_hash_equal(header.request, writer->header.request))
        return slab_fail(err, SLAB_ERR_EXISTS, "%s was begun with other sources or options",
                         writer->target);
    const char *why_not = header.workers ? NULL : "it was planned for one process";
    if (header.phase == SLAB_PHASE_WRITING) {
        if (!why_not) SLAB_TRY(adopt(writer, &header, &why_not, err));
        if (why_not && header.workers && header.memory > writer->plan.machine.memory)
            return slab_fail(err, SLAB_ERR_BUDGET,
                             "%s was planned for a memory budget of %s, but here it is %s",
                             writer->target, slab_format_size(header.memory).text,
                             slab_format_size(writer->plan.machine.memory).text);
        if (why_not)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "cannot join in writing %s: %s",
                             writer->target, why_not);
    }
    SLAB_TRY(reset_tasks(writer, header.phase != SLAB_PHASE_WRITING, err));
    writer->header = header;
    writer->attached = true;
    return SLAB_OK;
}

slab_status slab_writer_check(slab_writer *writer, slab_error *err)
{
    if (!writer->attached) return slab_lock_check(writer->lock, err);
    slab_journal_header header;
    SLAB_TRY(read_header(writer, &header, err));
    if (header.run == writer->header.run && header.phase == SLAB_PHASE_WRITING) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_CHANGED,
                     "%s has been finished or begun again by another process", writer->target);
}

slab_status slab_writer_discard(slab_writer *writer, slab_error *err)
{
    slab_journal_header header;
    slab_status rc = read_header(writer, &header, err);
    if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
    if (!slab_hash_equal(header.request, writer->header.request)) return SLAB_OK;
    SLAB_TRY(take_lock(writer, err));
    SLAB_TRY(slab_writer_set_phase(writer, SLAB_PHASE_CLEARING, err));
    SLAB_TRY(slab_writer_clear(writer, err));
    SLAB_TRY(slab_store_remove(&writer->io, writer->journal, err));
    slab_lock_release(writer->lock);
    writer->lock = NULL;
    writer->header.phase = 0;
    if (slab_url_is_local(writer->target)) rmdir(writer->target);
    return SLAB_OK;
}
