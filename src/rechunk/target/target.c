#include "rechunk/target/target.h"

#include "base/mem.h"
#include "base/system.h"
#include "export/disjoint.h"
#include "rechunk/target/decide.h"
#include "rechunk/target/discard.h"
#include "rechunk/target/disk.h"
#include "rechunk/target/files.h"
#include "rechunk/target/logs.h"
#include "rechunk/target/old_store.h"
#include "rechunk/target/sources.h"
#include "rechunk/target/state.h"
#include "rechunk/target/swap.h"

#include <unistd.h>

/* Lists the outputs in the header, with the keys that they are written under. */
static slab_status list_outputs(slab_writer *writer, slab_error *err)
{
    slab_target_nodes nodes = {0};
    slab_buf body = {0};
    slab_status rc = slab_target_nodes_of(&writer->outputs, 0, &nodes, err);
    if (rc == SLAB_OK) slab_target_nodes_encode(&nodes, &body);
    if (rc == SLAB_OK) rc = slab_buf_status(&body, err);
    if (rc == SLAB_OK) rc = slab_writer_set_body(writer, body.data, body.size, err);
    slab_buf_release(&body);
    slab_target_nodes_release(&nodes);
    return rc;
}

/* Goes on with the run that wrote `header`, under the same keys. */
static slab_status take_header(slab_writer *writer, const slab_journal_header *header,
                               slab_error *err)
{
    slab_hash sources = writer->header.sources;
    writer->header = *header;
    writer->header.sources = sources;
    slab_target_nodes nodes = {0};
    slab_status rc =
        writer->replacing ? slab_target_nodes_decode(&writer->header.body, &nodes, err) : SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < SLAB_MIN(nodes.count, writer->outputs.count); i++)
        writer->outputs.items[i].keys = nodes.items[i].keys;
    slab_target_nodes_release(&nodes);
    return rc == SLAB_OK ? list_outputs(writer, err) : rc;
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
    return take_header(writer, header, err);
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

static slab_status start(slab_writer *writer, const slab_target_decision *found,
                         const char *restarts, slab_error *err)
{
    if (restarts)
        slab_warn(&writer->engine.warner, "%s is unfinished, but %s; starting it again",
                  writer->target, restarts);
    slab_rechunk_resources machine = writer->plan.machine;
    writer->header.plan = writer->plan.hash;
    writer->header.run = slab_unique_number();
    writer->header.memory = machine.memory;
    writer->header.threads = (uint32_t)machine.threads;
    writer->header.workers = (uint32_t)machine.workers;
    SLAB_TRY(reset_tasks(writer, false, err));
    if (found->has_appended) {
        const char *url =
            slab_arena_sprintf(&writer->arena, "%s/" SLAB_APPENDED_NAME, writer->target);
        SLAB_TRY(url ? slab_store_remove(&writer->io, url, err) : slab_fail_memory(err));
    }
    if (found->unfinished) SLAB_TRY(slab_writer_clear(writer, found->root.header.body, err));
    SLAB_TRY(slab_swap_abandon(writer, found->overwrite.header.body, err));
    slab_writer_set_replacing(writer, found->is_zarr);
    if (writer->replacing) SLAB_TRY(slab_old_store_avoid(writer, err));
    SLAB_TRY(list_outputs(writer, err));
    return slab_writer_set_phase(writer, SLAB_PHASE_WRITING, err);
}

static slab_status check_old_store(const slab_writer *writer, const char **why_not, slab_error *err)
{
    slab_target_nodes old = {0};
    slab_status rc = slab_old_store_read(writer, &old, err);
    if (!slab_old_store_avoided(writer, &old))
        *why_not = "the store that it replaces has been rewritten";
    slab_target_nodes_release(&old);
    return rc;
}

static slab_status resume(slab_writer *writer, const slab_target_decision *found, slab_error *err)
{
    const slab_journal_header *header =
        found->resumes_overwrite ? &found->overwrite.header : &found->root.header;
    const char *why_not;
    slab_writer_set_replacing(writer, found->resumes_overwrite);
    SLAB_TRY(adopt(writer, header, &why_not, err));
    if (!why_not && writer->replacing) SLAB_TRY(check_old_store(writer, &why_not, err));
    if (why_not) return start(writer, found, why_not, err);
    SLAB_TRY(reset_tasks(writer, header->phase == SLAB_PHASE_SYNCED, err));
    if (header->version != SLAB_JOURNAL_VERSION)
        SLAB_TRY(slab_writer_set_phase(writer, header->phase, err));
    writer->resuming = true;
    SLAB_TRY(slab_writer_catch_up(writer, err));
    writer->resuming = false;
    return slab_writer_check_disks(writer, err);
}

static slab_status take_finished(slab_writer *writer, const slab_journal_header *header,
                                 slab_error *err)
{
    slab_lock_release(writer->lock);
    writer->lock = NULL;
    writer->header = *header;
    writer->header.body = (slab_cursor){0};
    return reset_tasks(writer, true, err);
}

static slab_status begin(slab_writer *writer, slab_target_decision *found, slab_error *err)
{
    SLAB_TRY(slab_check_disjoint(writer->outputs.manifest, writer->target, err));
    writer->sources_certain = true;
    SLAB_TRY(slab_sources_hash(writer, &writer->header.sources, &writer->sources_certain, err));
    /* A first look, so that a target which is refused or only reused is not touched. */
    SLAB_TRY(slab_target_decide(writer, found, err));
    writer->folder_given = slab_url_is_local(writer->target) && access(writer->target, F_OK) == 0 &&
                           !found->unfinished;
    SLAB_TRY(reset_tasks(writer, false, err));
    bool starts = found->action == SLAB_TARGET_START || found->action == SLAB_TARGET_REPLACE;
    /* What an abandoned run wrote is room that it will give back. */
    bool frees = found->unfinished || found->overwrite.found;
    if (starts && !frees) SLAB_TRY(slab_writer_check_disks(writer, err));
    if (found->action != SLAB_TARGET_REUSE || found->has_work) {
        SLAB_TRY(slab_writer_lock(writer, err));
        SLAB_TRY(slab_target_decide(writer, found, err));
    }
    if (found->action == SLAB_TARGET_SWAP) {
        slab_journal_header *header = &found->overwrite.header;
        slab_writer_set_replacing(writer, true);
        slab_status rc = slab_swap_finish(writer, header, err);
        if (rc != SLAB_OK && rc != SLAB_ERR_CHANGED) return rc;
        if (rc == SLAB_OK && slab_hash_equal(header->request, writer->header.request) &&
            slab_hash_equal(header->sources, writer->header.sources))
            return take_finished(writer, header, err);
        SLAB_TRY(slab_target_decide(writer, found, err));
        if (found->action == SLAB_TARGET_SWAP) return rc;
    }
    if (found->action == SLAB_TARGET_RESUME) return resume(writer, found, err);
    writer->reused = found->action == SLAB_TARGET_REUSE;
    if (writer->reused) return take_finished(writer, &found->root.header, err);
    SLAB_TRY(start(writer, found, found->restarts, err));
    return frees ? slab_writer_check_disks(writer, err) : SLAB_OK;
}

slab_status slab_writer_begin(slab_writer *writer, slab_error *err)
{
    slab_target_decision found = {0};
    slab_status rc = begin(writer, &found, err);
    slab_target_decision_release(&found);
    writer->untidy |= slab_writer_syncs(writer);
    if (rc == SLAB_OK) return rc;
    slab_lock_release(writer->lock);
    writer->lock = NULL;
    writer->header.phase = 0;
    return rc;
}

/* The header of an unfinished overwrite, or else the root's. */
static slab_status read_header(slab_writer *writer, slab_buf *bytes, slab_journal_header *out,
                               slab_error *err)
{
    slab_status rc = slab_journal_read(&writer->io, writer->overwrite_journal, bytes, out, err);
    if (rc != SLAB_OK && rc != SLAB_ERR_NOT_FOUND) return rc;
    slab_writer_set_replacing(writer, rc == SLAB_OK);
    if (rc == SLAB_OK) return rc;
    rc = slab_journal_read(&writer->io, writer->root_journal, bytes, out, err);
    if (rc == SLAB_ERR_NOT_FOUND || (rc == SLAB_OK && out->phase == SLAB_PHASE_CLEARING))
        return slab_fail(err, SLAB_ERR_NOT_FOUND,
                         "no rechunk has been begun at %s, or it cannot be seen from here",
                         writer->target);
    return rc;
}

static slab_status attach(slab_writer *writer, const slab_journal_header *header, slab_error *err)
{
    if (!slab_hash_equal(header->request, writer->header.request))
        return slab_fail(err, SLAB_ERR_EXISTS, "%s was begun with other sources or options",
                         writer->target);
    const char *why_not = header->workers ? NULL : "it was planned for one process";
    if (header->phase == SLAB_PHASE_WRITING) {
        if (!why_not) SLAB_TRY(adopt(writer, header, &why_not, err));
        if (why_not && header->workers && header->memory > writer->plan.machine.memory)
            return slab_fail(err, SLAB_ERR_BUDGET,
                             "%s was planned for a memory budget of %s, but here it is %s",
                             writer->target, slab_format_size(header->memory).text,
                             slab_format_size(writer->plan.machine.memory).text);
        if (why_not)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "cannot join in writing %s: %s",
                             writer->target, why_not);
    }
    SLAB_TRY(reset_tasks(writer, header->phase != SLAB_PHASE_WRITING, err));
    writer->header.phase = header->phase;
    writer->attached = true;
    return SLAB_OK;
}

slab_status slab_writer_attach(slab_writer *writer, slab_error *err)
{
    slab_buf bytes = {0};
    slab_journal_header header;
    slab_status rc = read_header(writer, &bytes, &header, err);
    if (rc == SLAB_OK) rc = attach(writer, &header, err);
    slab_buf_release(&bytes);
    if (rc != SLAB_OK) writer->header.phase = 0;
    return rc;
}
