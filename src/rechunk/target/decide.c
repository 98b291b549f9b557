#include "rechunk/target/decide.h"

#include "rechunk/metadata.h"
#include "rechunk/target/contents.h"
#include "rechunk/target/sources_v1.h"
#include "rechunk/target/state.h"

#include <sys/stat.h>

#define OTHER_REQUEST "it was written from other sources, or with other options"
#define OTHER_SOURCES "its sources have changed since it was written"
#define UNKNOWN_SOURCES "its sources cannot be shown to be as they were when it was written"

static slab_status refuse(const slab_writer *writer, const char *why, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_EXISTS, "%s exists: %s; overwrite would replace it",
                     writer->target, why);
}

static slab_status read_journal(const slab_writer *writer, const char *url,
                                slab_target_journal *out, slab_error *err)
{
    slab_status rc = slab_journal_read(&writer->io, url, &out->bytes, &out->header, &out->problem);
    out->found = rc != SLAB_ERR_NOT_FOUND;
    out->problem.code = rc;
    if (rc == SLAB_OK) return rc;
    out->header = (slab_journal_header){0};
    bool expected = rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_UNSUPPORTED;
    return expected ? SLAB_OK : slab_error_copy(err, &out->problem);
}

static slab_status read_root(slab_writer *writer, slab_target_decision *out, slab_error *err)
{
    struct stat about;
    if (slab_url_is_local(writer->target) && stat(writer->target, &about) == 0 &&
        !S_ISDIR(about.st_mode))
        return slab_fail(err, SLAB_ERR_EXISTS, "%s exists, and is not a folder", writer->target);
    slab_listing names = {0};
    slab_status rc = slab_store_list(&writer->io, writer->target, false, &names, err);
    bool has_journal = false;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i].name;
        has_journal |= strcmp(name, SLAB_JOURNAL_NAME) == 0;
        out->has_work |= strcmp(name, SLAB_WORK_NAME) == 0;
        out->is_zarr |= slab_is_document(name) && strcmp(name, ".zattrs") != 0;
        out->has_appended |= strcmp(name, SLAB_APPENDED_NAME) == 0;
        out->has_others |= strcmp(name, SLAB_JOURNAL_NAME) != 0 &&
                           strcmp(name, SLAB_APPENDED_NAME) != 0 &&
                           strcmp(name, SLAB_WORK_NAME) != 0 &&
                           strncmp(name, SLAB_PARTIAL_PREFIX, strlen(SLAB_PARTIAL_PREFIX)) != 0;
    }
    writer->untidy |= names.count > (size_t)out->has_work;
    slab_listing_release(&names);
    if (rc == SLAB_OK && has_journal)
        rc = read_journal(writer, writer->root_journal, &out->root, err);
    if (rc == SLAB_OK && out->has_work)
        rc = read_journal(writer, writer->overwrite_journal, &out->overwrite, err);
    return rc;
}

static bool is_same_request(const slab_writer *writer, const slab_target_journal *journal)
{
    return journal->header.phase &&
           slab_hash_equal(journal->header.request, writer->header.request);
}

/* Sets `*why` if they are not. A result is reused only on proof. */
static slab_status compare_sources(const slab_writer *writer, const slab_journal_header *header,
                                   const char **why, slab_error *err)
{
    slab_hash now = writer->header.sources;
    bool certain = true;
    if (header->version == 1)
        SLAB_TRY(slab_sources_hash_v1(writer, &now, &certain, err));
    else
        certain = !slab_hash_equal(header->sources, (slab_hash){0});
    *why = !certain && header->phase == SLAB_PHASE_DONE ? UNKNOWN_SOURCES
           : slab_hash_equal(header->sources, now)      ? NULL
                                                        : OTHER_SOURCES;
    return SLAB_OK;
}

/* The root's journal, if there is one, has nothing to say of what the target holds. */
static slab_status decide_by_contents(const slab_writer *writer, slab_target_decision *out,
                                      slab_error *err)
{
    if (out->has_others && !out->is_zarr)
        return slab_fail(err, SLAB_ERR_EXISTS,
                         "%s is not empty, and is not a Zarr store, so it is never replaced",
                         writer->target);
    return out->is_zarr && !writer->options.overwrite ? refuse(writer, "it is a Zarr store", err)
                                                      : SLAB_OK;
}

static slab_status decide_by_journal(const slab_writer *writer, slab_target_decision *out,
                                     slab_error *err)
{
    const slab_journal_header *header = &out->root.header;
    /* The journal is a hidden file, and outlives `rm -r *` and whatever is put there next. */
    if (header->phase == (out->is_zarr ? SLAB_PHASE_WRITING : SLAB_PHASE_DONE))
        return decide_by_contents(writer, out, err);
    out->unfinished = !out->is_zarr;
    bool same = is_same_request(writer, &out->root), done = header->phase == SLAB_PHASE_DONE;
    if (writer->options.overwrite && (!same || done)) return SLAB_OK;
    if (!same)
        return refuse(writer, header->phase ? OTHER_REQUEST : out->root.problem.message, err);
    if (header->phase == SLAB_PHASE_CLEARING) return SLAB_OK;
    const char *why;
    SLAB_TRY(compare_sources(writer, header, &why, err));
    if (why && out->is_zarr) return writer->options.overwrite ? SLAB_OK : refuse(writer, why, err);
    if (!done) {
        bool emptied = header->phase == SLAB_PHASE_SYNCED && !out->has_others;
        out->restarts = why ? "its sources have changed" : NULL;
        if (!why && !emptied) out->action = SLAB_TARGET_RESUME;
        return SLAB_OK;
    }
    bool unchanged;
    SLAB_TRY(slab_target_contents_unchanged(writer, header, &unchanged, err));
    if (!unchanged) return refuse(writer, "it has been changed since it was written", err);
    out->action = SLAB_TARGET_REUSE;
    return SLAB_OK;
}

slab_status slab_target_decide(slab_writer *writer, slab_target_decision *out, slab_error *err)
{
    slab_target_decision_release(out);
    SLAB_TRY(read_root(writer, out, err));
    const slab_target_journal *overwrite = &out->overwrite;
    bool same = is_same_request(writer, overwrite);
    if (overwrite->problem.code == SLAB_ERR_UNSUPPORTED)
        return slab_fail(err, SLAB_ERR_EXISTS, "%s is being replaced by a later hyperslab",
                         writer->target);
    if (slab_journal_in_swap(&overwrite->header)) {
        out->action = SLAB_TARGET_SWAP;
        return same || writer->options.overwrite ? SLAB_OK : refuse(writer, OTHER_REQUEST, err);
    }
    if (same && slab_hash_equal(overwrite->header.sources, writer->header.sources)) {
        out->action = SLAB_TARGET_RESUME;
        out->resumes_overwrite = true;
        return SLAB_OK;
    }
    if (same) out->restarts = "its sources have changed";
    out->action = out->is_zarr ? SLAB_TARGET_REPLACE : SLAB_TARGET_START;
    return out->root.found ? decide_by_journal(writer, out, err)
                           : decide_by_contents(writer, out, err);
}

void slab_target_decision_release(slab_target_decision *decision)
{
    slab_buf_release(&decision->root.bytes);
    slab_buf_release(&decision->overwrite.bytes);
    *decision = (slab_target_decision){0};
}
