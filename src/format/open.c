/* Telling a source's format by its content. A name only decides which guess is tried first. */
#include "format/open.h"

#include "base/checked.h"
#include "base/system.h"
#include "format/diagnose.h"
#include "format/references/references.h"
#include "format/registry.h"
#include "format/signatures.h"
#include "store/url.h"

#include "base/mem.h"
#include <ctype.h>

/* Enough for most NetCDF-3 headers; from afar, also for the metadata of most NetCDF-4 files. */
#define LOCAL_HEAD (4 * SLAB_KIB)
#define REMOTE_HEAD (64 * SLAB_KIB)
#define PROMPT_ANSWER 5.0 /* seconds */

/* Tries the formats of files, or those of folders. SLAB_ERR_NOT_FOUND if it is none of them. One
 * that fails before it has described anything leaves the source to the rest. */
static slab_status try_formats(const slab_format_request *request, const char **name,
                               slab_error *err)
{
    slab_manifest *manifest = request->manifest;
    slab_error first = {SLAB_ERR_NOT_FOUND, ""}, outcome;
    for (const slab_format_ops *format = slab_formats; format->name; format++) {
        if (!format->markers == !request->file) continue;
        if (format->detect && !format->detect(request->head, request->head_size)) continue;
        manifest->format = format->name;
        slab_status rc = format->open(request, &outcome);
        if (rc != SLAB_ERR_NOT_FOUND) *name = request->file ? format->name : manifest->format;
        if (rc == SLAB_OK) return rc;
        bool described = manifest->group_count || manifest->var_count;
        /* To those who may not list, a bucket denies what it does not have. */
        bool absent = rc == SLAB_ERR_NOT_FOUND || (rc == SLAB_ERR_DENIED && !request->file);
        if (described || (rc != SLAB_ERR_FORMAT && !absent)) return slab_error_copy(err, &outcome);
        if (first.code == SLAB_ERR_NOT_FOUND && (rc != first.code || !first.message[0]))
            first = outcome;
        /* A signature that is a format's own settles it. */
        if (format->detect && format->extensions) break;
    }
    return slab_error_copy(err, &first);
}

/* `*found` is false for a page, which is what a web server may show for a store's folder. */
static slab_status parse_file(const slab_format_request *request, const char **name, bool *found,
                              slab_error *err)
{
    *found = true;
    slab_status rc = try_formats(request, name, err);
    if (rc != SLAB_ERR_NOT_FOUND || *err->message) return rc;
    if (slab_url_is_zip(request->source->url) && request->head_size > 2 &&
        memcmp(request->head, "PK", 2) == 0) {
        *found = false; /* it is read as a folder */
        return rc;
    }
    /* Some buckets keep an empty object for each folder. */
    *found = !slab_url_is_slow(request->source->url) ||
             (request->head_size && !slab_signature_is_markup(request->head, request->head_size));
    return slab_diagnose_file(request, err);
}

static slab_status read_head(slab_format_request *request, slab_buf *head, slab_error *err)
{
    slab_manifest *manifest = request->manifest;
    SLAB_TRY(slab_object_open(&request->io, manifest->source, NULL, &request->file, err));
    size_t capacity = slab_url_is_slow(manifest->source) ? REMOTE_HEAD : LOCAL_HEAD;
    slab_source *source = slab_arena_alloc(&manifest->arena, 1, sizeof *source);
    slab_version *version = slab_arena_alloc(&manifest->arena, 1, sizeof *version);
    void *room = slab_buf_extend(head, capacity);
    if (!source || !version || !room) return slab_fail_memory(err);
    SLAB_TRY(slab_object_read_head(request->file, capacity, room, &request->head_size, err));
    *source = (slab_source){manifest->source, version};
    request->source = source;
    request->head = room;
    return slab_object_stat(request->file, version, err);
}

static slab_status open_file(const slab_format_request *shared, const char **name, bool *found,
                             slab_error *err)
{
    slab_format_request request = *shared;
    slab_buf head = {0};
    *found = false;
    slab_status rc = read_head(&request, &head, err);
    if (rc == SLAB_OK) rc = parse_file(&request, name, found, err);
    if (rc == SLAB_OK) rc = slab_object_unchanged(request.file, err);
    slab_object_close(request.file);
    slab_buf_release(&head);
    return rc;
}

/* Whether the name ends as a file's does, with an extension such as ".nc". */
static bool named_like_file(const char *url)
{
    const char *name = strrchr(slab_url_path(url), '/'), *dot = name ? strrchr(name, '.') : NULL;
    return dot && isalpha((unsigned char)dot[1]) && strlen(dot) <= 7 && !strcasestr(dot, "zarr");
}

/* Whether a failed guess leaves room for the other. Servers answer a path that is not theirs with
 * any status or page, but one that kept us waiting is down, and would only do so again. */
static bool worth_another_guess(const slab_format_request *request, slab_status rc, double seconds)
{
    const slab_manifest *manifest = request->manifest;
    if (rc == SLAB_ERR_NOT_FOUND) return true;
    if (!slab_url_is_slow(manifest->source) || manifest->group_count) return false;
    return rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_DENIED ||
           (rc == SLAB_ERR_STORE && seconds < PROMPT_ANSWER);
}

static slab_status open_source(const slab_format_request *request, const char **name,
                               slab_error *err)
{
    const char *url = request->manifest->source;
    bool file_first = !slab_url_is_slow(url) || named_like_file(url);
    slab_error clearest = {SLAB_ERR_NOT_FOUND, ""}, outcome;
    slab_store_invalidate(&request->io, url);
    for (int guess = 0; guess < 2; guess++) {
        bool file = (guess == 0) == file_first, found = false;
        if (file && !*slab_url_path(url)) continue; /* a bucket is no file */
        double started = slab_clock();
        slab_status rc = file ? open_file(request, name, &found, &outcome)
                              : try_formats(request, name, &outcome);
        if (rc == SLAB_OK) return rc;
        if (found || !worth_another_guess(request, rc, slab_clock() - started))
            return slab_error_copy(err, &outcome);
        /* A refusal of the url itself says more than one of a key under it. */
        bool plainer = file && rc == clearest.code && rc != SLAB_ERR_FORMAT;
        /* A folder's index page says less than what is wrong with the store in it. */
        plainer = plainer || (!file && rc == SLAB_ERR_FORMAT);
        if (clearest.code == SLAB_ERR_NOT_FOUND || plainer) clearest = outcome;
    }
    if (clearest.code != SLAB_ERR_NOT_FOUND) return slab_error_copy(err, &clearest);
    return slab_diagnose_folder(request, err);
}

/* Makes the manifest, with the query that goes with `url`. */
static slab_status begin(const slab_io *io, const char *url, slab_format_request *request,
                         slab_error *err)
{
    char *content = slab_url_of_content(url);
    slab_status rc =
        content ? slab_manifest_new("", content, &request->manifest, err) : slab_fail_memory(err);
    slab_free(content);
    SLAB_TRY(rc);
    slab_url_secrets *queries = &request->manifest->queries;
    request->io = (slab_io){io->stores, queries};
    return slab_url_secrets_inherit(queries, io->queries, url, err);
}

static slab_status finish(slab_status rc, const char *url, slab_manifest *manifest,
                          slab_manifest **out, slab_error *err)
{
    if (rc == SLAB_OK) rc = slab_manifest_seal(manifest, err);
    *out = rc == SLAB_OK ? manifest : NULL;
    if (rc == SLAB_OK) return rc;
    slab_manifest_release(manifest);
    if (err && strncmp(err->message, url, strlen(url)) != 0) slab_error_prefix(err, "%s", url);
    return rc;
}

slab_status slab_format_open(const slab_io *io, slab_pool *pool, const char *url,
                             const slab_format_options *options, slab_manifest **out,
                             slab_error *err)
{
    slab_format_request request = {.pool = pool};
    if (options) request.options = *options;
    slab_status rc = begin(io, url, &request, err);
    const char *name = "";
    if (rc == SLAB_OK) rc = open_source(&request, &name, err);
    const slab_format_options *asked = &request.options;
    if (rc == SLAB_OK && (asked->branch || asked->tag || asked->snapshot) &&
        strcmp(name, "icechunk") != 0)
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "only Icechunk has a branch, tag or snapshot");
    return finish(rc, url, request.manifest, out, err);
}

slab_status slab_format_detect(const slab_io *io, slab_pool *pool, const char *url,
                               const char **name, slab_error *err)
{
    slab_format_request request = {.pool = pool};
    slab_manifest *manifest;
    *name = NULL;
    slab_status rc = begin(io, url, &request, err);
    if (rc == SLAB_OK) rc = open_source(&request, name, err);
    rc = finish(rc, url, request.manifest, &manifest, err);
    slab_manifest_release(manifest);
    return rc == SLAB_ERR_UNSUPPORTED && *name ? SLAB_OK : rc;
}

slab_status slab_format_open_references(const slab_io *io, const char *json, size_t size,
                                        const slab_reference_columns *columns, size_t column_count,
                                        const char *origin, slab_manifest **out, slab_error *err)
{
    const char *name = origin ? origin : "<references>";
    slab_format_request request = {.head = (const uint8_t *)json, .head_size = size};
    slab_status rc = begin(io, name, &request, err);
    if (rc == SLAB_OK) {
        slab_source source = {request.manifest->source, NULL};
        request.source = slab_arena_dup(&request.manifest->arena, &source, sizeof source);
        rc = request.source ? slab_references_open(&request, origin, columns, column_count, err)
                            : slab_fail_memory(err);
    }
    return finish(rc, name, request.manifest, out, err);
}
