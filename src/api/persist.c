/* Datasets that leave the process: index files, serialised datasets and excerpts.
 *
 * A serialised dataset is an envelope whose body is the digest, the time of opening, the queries
 * and a manifest. The digest travels because inlining coordinates changes the manifest. */
#include "api/handles.h"
#include "base/mem.h"
#include "export/index.h"
#include "export/inline_coords.h"
#include "export/store_labels.h"
#include "manifest/excerpt.h"
#include "manifest/serial/envelope.h"
#include "manifest/serial/serial.h"

slab_status slab_dataset_save(slab_dataset *dataset, const char *url, slab_error *err)
{
    if (!dataset || !url)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a dataset and a url are needed");
    if (dataset->stores.count)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "an index file cannot name bytes or objects that only this process has; "
                         "open their paths or URLs, or rechunk them");
    const slab_engine *engine;
    SLAB_TRY(slab_context_engine(dataset->context, &engine, err));
    return slab_index_file_write(engine, dataset->manifest, dataset->compared, url, err);
}

static slab_status remember_digest(slab_dataset *dataset, slab_hash digest, slab_error *err)
{
    slab_hash *none = NULL, *copy = slab_memdup(&digest, sizeof digest);
    if (!copy) return slab_fail_memory(err);
    if (!atomic_compare_exchange_strong(&dataset->digest, &none, copy)) slab_free(copy);
    return SLAB_OK;
}

static slab_status digest_of(slab_dataset *dataset, slab_hash *out, slab_error *err)
{
    if (!dataset->digest) {
        slab_hash digest;
        SLAB_TRY(slab_manifest_digest(dataset->manifest, &digest, err));
        SLAB_TRY(remember_digest(dataset, digest, err));
    }
    *out = *dataset->digest;
    return SLAB_OK;
}

slab_status slab_dataset_digest(slab_dataset *dataset, char digest[33], slab_error *err)
{
    if (!dataset || !digest)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a dataset and `digest` are needed");
    slab_hash hash;
    SLAB_TRY(digest_of(dataset, &hash, err));
    slab_hash_hex(hash, digest);
    return SLAB_OK;
}

static slab_status encode(const slab_manifest *manifest, slab_hash digest, slab_buf *out,
                          slab_error *err)
{
    slab_buf body = {0};
    slab_buf_add(&body, &digest, sizeof digest);
    slab_put_double(&body, manifest->opened_at);
    slab_put_number(&body, manifest->queries.count);
    for (size_t i = 0; i < manifest->queries.count; i++) {
        slab_put_text(&body, manifest->queries.items[i].url);
        slab_put_text(&body, manifest->queries.items[i].query);
    }
    slab_buf_extend(out, SLAB_ENVELOPE_HEADER);
    slab_status rc = slab_manifest_encode(manifest, &body, err);
    if (rc == SLAB_OK) rc = slab_envelope_close(&slab_pickle_envelope, &body, out, err);
    slab_buf_release(&body);
    return rc;
}

/* Keeps the bytes for the next call, which then need not read the coordinates again. */
static slab_status remember_bytes(slab_dataset *dataset, const slab_buf *bytes, slab_error *err)
{
    slab_buf *none = NULL, *copy = slab_calloc(1, sizeof *copy);
    if (!copy) return slab_fail_memory(err);
    slab_buf_add(copy, bytes->data, bytes->size);
    slab_status rc = slab_buf_status(copy, err);
    if (rc != SLAB_OK || !atomic_compare_exchange_strong(&dataset->serialized, &none, copy)) {
        slab_buf_release(copy);
        slab_free(copy);
    }
    return rc;
}

static slab_status serialize(slab_dataset *dataset, slab_buf *out, slab_error *err)
{
    const slab_buf *known = dataset->serialized;
    if (known) {
        slab_buf_add(out, known->data, known->size);
        return slab_buf_status(out, err);
    }
    const slab_engine *engine;
    slab_manifest *portable;
    slab_hash digest;
    slab_error problem;
    SLAB_TRY(digest_of(dataset, &digest, err));
    SLAB_TRY(slab_context_engine(dataset->context, &engine, err));
    SLAB_TRY(slab_inline_coordinates(engine, dataset->manifest, &problem, &portable, err));
    /* A store that cannot be seen from here need not stop the dataset from going where it can. */
    bool complete = problem.code == SLAB_OK;
    slab_status rc = SLAB_OK;
    if (problem.code != SLAB_ERR_STORE &&
        slab_store_labels_record(engine, dataset->manifest, portable, &problem) != SLAB_OK) {
        complete = false;
        if (problem.code == SLAB_ERR_CHANGED || problem.code == SLAB_ERR_MEMORY ||
            problem.code == SLAB_ERR_CANCELLED)
            rc = slab_error_copy(err, &problem);
    }
    if (rc == SLAB_OK) rc = encode(portable, digest, out, err);
    slab_manifest_release(portable);
    return rc == SLAB_OK && complete ? remember_bytes(dataset, out, err) : rc;
}

slab_status slab_dataset_serialize(slab_dataset *dataset, void **bytes, size_t *size,
                                   slab_error *err)
{
    if (!dataset || !bytes || !size)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a dataset, `bytes` and `size` are needed");
    slab_buf out = {0};
    slab_status rc = serialize(dataset, &out, err);
    if (rc != SLAB_OK) slab_buf_release(&out);
    *bytes = out.data;
    *size = out.size;
    return rc;
}

static slab_status decode(const uint8_t *bytes, size_t size, slab_manifest *manifest,
                          slab_hash *digest, slab_error *err)
{
    const slab_envelope *kind = &slab_pickle_envelope;
    slab_body body;
    slab_wire wire;
    SLAB_TRY(slab_envelope_header(kind, bytes, size, size, &body, err));
    SLAB_TRY(slab_envelope_body(kind, &body, bytes + body.offset, &manifest->arena, &wire, err));
    digest->low = slab_cursor_le(&wire.in, 8);
    digest->high = slab_cursor_le(&wire.in, 8);
    manifest->opened_at = slab_get_double(&wire);
    for (size_t left = slab_get_count(&wire, 4); left > 0 && !wire.in.failed; left--) {
        const char *url = slab_get_text(&wire), *query = slab_get_text(&wire);
        SLAB_TRY(slab_url_secrets_add(&manifest->queries, url, query, err));
    }
    SLAB_TRY(slab_manifest_decode(&wire, manifest, NULL, NULL, err));
    return slab_manifest_seal(manifest, err);
}

slab_status slab_dataset_restore(slab_context *context, const void *bytes, size_t size,
                                 slab_dataset **out, slab_error *err)
{
    if (!context || !out || (size && !bytes))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a context, `bytes` and `out` are needed");
    *out = NULL;
    slab_manifest *manifest;
    slab_hash digest;
    SLAB_TRY(slab_manifest_new("", "", &manifest, err));
    slab_store_doubt_archives();
    slab_status rc = decode(bytes, size, manifest, &digest, err);
    if (rc != SLAB_OK) {
        slab_manifest_release(manifest);
        return rc;
    }
    SLAB_TRY(slab_dataset_wrap(context, manifest, out, err));
    rc = remember_digest(*out, digest, err);
    if (rc != SLAB_OK) {
        slab_dataset_close(*out);
        *out = NULL;
    }
    return rc;
}

slab_status slab_array_excerpt(const slab_array *array, const int64_t *start, const int64_t *stop,
                               slab_dataset **out, slab_error *err)
{
    if (!array || !out || (array->var->rank > 0 && (!start || !stop)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an array, a box and `out` are needed");
    *out = NULL;
    slab_manifest *excerpt;
    SLAB_TRY(
        slab_manifest_excerpt(array->dataset->manifest, array->var, start, stop, &excerpt, err));
    return slab_dataset_wrap(array->dataset->context, excerpt, out, err);
}
