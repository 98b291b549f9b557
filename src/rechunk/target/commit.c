/* Making a target a Zarr store, and unmaking one.
 *
 * In both, a store opens only while all its data is there: documents are written after the data is
 * on disk, the root's last, and they are removed first, the root's before the others. */
#include "rechunk/sink/sinks.h"

#include "base/mem.h"
#include "rechunk/metadata.h"
#include "store/file_io.h"

static slab_status remove_in(const slab_writer *writer, const char *folder, const char *key,
                             bool tree, slab_error *err)
{
    char *url = slab_sprintf("%s/%s", folder, key);
    slab_status rc = !url   ? slab_fail_memory(err)
                     : tree ? slab_store_remove_tree(&writer->io, url, err)
                            : slab_store_remove(&writer->io, url, err);
    slab_free(url);
    return rc;
}

typedef struct removing {
    const slab_writer *writer;
    slab_listing keys;
    bool (*doomed)(const char *key);
} removing;

static slab_status remove_if_doomed(void *arg, size_t index, slab_error *err)
{
    const removing *r = arg;
    const char *key = r->keys.items[index].name;
    return r->doomed(key) ? remove_in(r->writer, r->writer->target, key, false, err) : SLAB_OK;
}

/* Removes the objects anywhere in the target that `doomed` picks. */
static slab_status remove_all(const slab_writer *writer, bool (*doomed)(const char *),
                              slab_error *err)
{
    removing r = {.writer = writer, .doomed = doomed};
    slab_status rc = slab_store_list(&writer->io, writer->target, true, &r.keys, err);
    if (rc == SLAB_OK)
        rc = slab_parallel(writer->engine.pool, r.keys.count, remove_if_doomed, &r, err);
    slab_listing_release(&r.keys);
    return rc;
}

static bool is_partial(const char *key)
{
    const char *slash = strrchr(key, '/');
    return strncmp(slash ? slash + 1 : key, SLAB_PARTIAL_PREFIX, strlen(SLAB_PARTIAL_PREFIX)) == 0;
}

slab_status slab_writer_tidy(slab_writer *writer, slab_error *err)
{
    SLAB_TRY(slab_store_remove_tree(&writer->io, writer->scratch, err));
    SLAB_TRY(remove_in(writer, writer->work, "scratch", true, err));
    SLAB_TRY(slab_store_remove_tree(&writer->io, writer->growing, err));
    return slab_store_remove_tree(&writer->io, writer->logs, err);
}

slab_status slab_writer_clear(slab_writer *writer, slab_error *err)
{
    static const char *const roots[] = {"zarr.json", ".zgroup", ".zarray", ".zmetadata"};
    for (size_t i = 0; i < SLAB_COUNT(roots); i++)
        SLAB_TRY(remove_in(writer, writer->target, roots[i], false, err));
    SLAB_TRY(remove_all(writer, slab_is_document, err));
    SLAB_TRY(slab_file_system_sync(writer->target, err));
    SLAB_TRY(slab_writer_tidy(writer, err));
    slab_listing names = {0};
    slab_status rc = slab_store_list(&writer->io, writer->target, false, &names, err);
    for (size_t i = 0; rc == SLAB_OK && i < names.count; i++) {
        const char *name = names.items[i].name;
        if (strcmp(name, SLAB_JOURNAL_NAME) != 0 && strcmp(name, SLAB_WORK_NAME) != 0)
            rc = remove_in(writer, writer->target, name, names.items[i].is_folder, err);
    }
    slab_listing_release(&names);
    return rc;
}

static const char *root_key(const slab_outputs *outputs)
{
    return outputs->zarr_format == 3 ? "zarr.json"
           : outputs->group_count    ? ".zmetadata"
                                     : ".zarray";
}

static slab_status hash_root(const slab_writer *writer, slab_hash *out, slab_error *err)
{
    slab_buf text = {0};
    char *url = slab_sprintf("%s/%s", writer->target, root_key(&writer->outputs));
    slab_status rc =
        url ? slab_store_get(&writer->io, url, SLAB_GIB, &text, NULL, err) : slab_fail_memory(err);
    *out = slab_hash_of(text.data, text.size);
    slab_buf_release(&text);
    slab_free(url);
    return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
}

/* A chunk, a shard or a document, and not such as a README or a late worker's log. */
static bool is_content(const char *key)
{
    const char *slash = strrchr(key, '/'), *name = slash ? slash + 1 : key;
    if (strncmp(key, SLAB_WORK_NAME "/", sizeof SLAB_WORK_NAME) == 0) return false;
    return slab_is_document(key) || strcmp(name, "c") == 0 || !name[strspn(name, "0123456789.")];
}

slab_status slab_writer_store_hash(const slab_writer *writer, slab_hash *out, slab_error *err)
{
    SLAB_TRY(hash_root(writer, out, err));
    slab_listing keys = {0};
    slab_status rc = slab_store_list(&writer->io, writer->target, true, &keys, err);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i].name;
        if (is_content(key)) *out = slab_hash_more(*out, key, strlen(key));
    }
    slab_listing_release(&keys);
    return rc;
}

typedef struct publishing {
    const slab_writer *writer;
    slab_documents documents;
} publishing;

static slab_status put_document(void *arg, size_t index, slab_error *err)
{
    const publishing *p = arg;
    const struct slab_document *document = &p->documents.items[index];
    char *url = slab_sprintf("%s/%s", p->writer->target, document->key);
    slab_put put = {.pieces = &(struct slab_piece){document->text.data, document->text.size},
                    .count = 1,
                    .sync = index >= p->documents.first_of_root};
    slab_status rc = url ? slab_store_put(&p->writer->io, url, &put, err) : slab_fail_memory(err);
    slab_free(url);
    return rc;
}

static slab_status publish(slab_writer *writer, publishing *p, slab_error *err)
{
    SLAB_TRY(slab_documents_make(&writer->outputs, &p->documents, err));
    if (writer->header.phase == SLAB_PHASE_WRITING) {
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
    SLAB_TRY(slab_writer_tidy(writer, err));
    if (writer->untidy && slab_url_is_local(writer->target))
        SLAB_TRY(remove_all(writer, is_partial, err));
    size_t inner = p->documents.first_of_root;
    SLAB_TRY(slab_parallel(writer->engine.pool, inner, put_document, p, err));
    SLAB_TRY(slab_file_system_sync(writer->target, err));
    SLAB_TRY(slab_writer_check(writer, err));
    for (size_t i = inner; i < p->documents.count; i++) SLAB_TRY(put_document(p, i, err));
    slab_hash store;
    SLAB_TRY(slab_writer_store_hash(writer, &store, err));
    slab_journal_header before = writer->header;
    writer->header =
        (slab_journal_header){before.phase, before.request, before.sources, store, .threads = 1};
    slab_status rc = slab_writer_set_phase(writer, SLAB_PHASE_DONE, err);
    if (rc != SLAB_OK) writer->header = before;
    return rc;
}

slab_status slab_writer_commit(slab_writer *writer, slab_error *err)
{
    publishing p = {.writer = writer};
    slab_status rc = publish(writer, &p, err);
    slab_documents_release(&p.documents);
    if (rc != SLAB_OK) return rc;
    slab_lock_release(writer->lock);
    writer->lock = NULL;
    return SLAB_OK;
}
