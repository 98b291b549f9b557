#include "rechunk/target/commit.h"

#include "rechunk/sink/sinks.h"
#include "rechunk/target/contents.h"
#include "rechunk/target/files.h"
#include "rechunk/target/sources.h"
#include "rechunk/target/state.h"
#include "rechunk/target/swap.h"
#include "store/file_io.h"

/* What was written may mix two versions of a source, so no later run may take it up, even if that
 * source changes back. */
static slab_status check_sources(slab_writer *writer, slab_error *err)
{
    slab_hash now;
    slab_status rc = slab_sources_hash(writer, &now, &(bool){true}, err);
    if (rc == SLAB_OK && !slab_hash_equal(now, writer->header.sources))
        rc = slab_fail(err, SLAB_ERR_CHANGED,
                       "a source changed while %s was being written; run the rechunk again",
                       writer->target);
    if (rc != SLAB_ERR_CHANGED) return rc;
    writer->header.sources = (slab_hash){0};
    SLAB_TRY(slab_writer_set_phase(writer, SLAB_PHASE_WRITING, err));
    return rc;
}

/* Leaves every chunk on disk, under its key. */
static slab_status finish_chunks(slab_writer *writer, slab_error *err)
{
    if (writer->header.phase == SLAB_PHASE_WRITING) {
        SLAB_TRY(check_sources(writer, err));
        /* Scratch goes first, so that the sync does not write it out. */
        SLAB_TRY(slab_store_remove_tree(&writer->io, writer->scratch, err));
        SLAB_TRY(slab_file_system_sync(writer->target, err));
        SLAB_TRY(slab_writer_set_phase(writer, SLAB_PHASE_SYNCED, err));
    }
    for (size_t i = 0; i < writer->plan.step_count; i++) {
        const slab_rechunk_step *step = &writer->plan.steps[i];
        if (slab_sink_of(step)->publish) SLAB_TRY(slab_sink_of(step)->publish(writer, step, err));
    }
    if (writer->plan.appends) SLAB_TRY(slab_file_system_sync(writer->target, err));
    if (!writer->sources_certain) writer->header.sources = (slab_hash){0};
    return slab_target_tidy(writer, err);
}

static slab_status commit_in_place(slab_writer *writer, slab_error *err)
{
    slab_documents documents = {0};
    slab_target_nodes nodes = {0};
    slab_status rc = slab_documents_make(&writer->outputs, &documents, err);
    if (rc == SLAB_OK) rc = slab_target_nodes_of(&writer->outputs, 0, &nodes, err);
    if (rc == SLAB_OK && writer->untidy && slab_url_is_local(writer->target))
        rc = slab_target_remove(writer, NULL, NULL, err);
    if (rc == SLAB_OK) rc = slab_target_put_documents(writer, &documents, err);
    if (rc == SLAB_OK) rc = slab_target_contents_record(writer, &nodes, &writer->header, err);
    slab_target_nodes_release(&nodes);
    slab_documents_release(&documents);
    return rc;
}

slab_status slab_writer_commit(slab_writer *writer, slab_error *err)
{
    if (!slab_journal_in_swap(&writer->header)) {
        SLAB_TRY(finish_chunks(writer, err));
        SLAB_TRY(writer->replacing ? slab_swap_begin(writer, err) : commit_in_place(writer, err));
    }
    if (writer->replacing) SLAB_TRY(slab_swap_finish(writer, &writer->header, err));
    slab_lock_release(writer->lock);
    writer->lock = NULL;
    return SLAB_OK;
}
