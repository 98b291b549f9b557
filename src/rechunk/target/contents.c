#include "rechunk/target/contents.h"

#include "base/mem.h"
#include "rechunk/target/files.h"
#include "rechunk/target/state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static slab_status hash_root(const slab_writer *writer, const slab_listing *keys, slab_hash *out,
                             slab_error *err)
{
    static const char *const roots[] = {"zarr.json", ".zmetadata", ".zarray"};
    const char *root = NULL;
    for (size_t k = 0; !root && k < SLAB_COUNT(roots); k++) {
        for (size_t i = 0; i < keys->count; i++) {
            if (strcmp(keys->items[i].name, roots[k]) == 0) root = roots[k];
        }
    }
    *out = (slab_hash){0};
    if (!root) return SLAB_OK;
    slab_buf text = {0};
    char *url = slab_sprintf("%s/%s", writer->target, root);
    slab_status rc =
        url ? slab_store_get(&writer->io, url, SLAB_GIB, &text, NULL, err) : slab_fail_memory(err);
    *out = slab_hash_of(text.data, text.size);
    slab_buf_release(&text);
    slab_free(url);
    return rc;
}

/* A chunk, a shard or a document, and not such as a README. */
static bool is_content(const char *key)
{
    const char *slash = strrchr(key, '/'), *name = slash ? slash + 1 : key;
    return slab_is_document(key) || strcmp(name, "c") == 0 || !name[strspn(name, "0123456789.")];
}

static slab_status list_and_hash(const slab_writer *writer, slab_listing *keys, slab_hash *out,
                                 slab_error *err)
{
    SLAB_TRY(slab_target_list(writer, keys, err));
    SLAB_TRY(hash_root(writer, keys, out, err));
    for (size_t i = 0; i < keys->count; i++) {
        const char *key = keys->items[i].name;
        if (is_content(key)) *out = slab_hash_more(*out, key, strlen(key));
    }
    return SLAB_OK;
}

typedef struct versions_ctx {
    const slab_writer *writer;
    const slab_listing *keys;
    struct timespec finished; /* on a file system, when the journal was written */
    _Atomic uint64_t sum;
} versions_ctx;

static slab_status add_version(void *arg, size_t index, slab_error *err)
{
    versions_ctx *ctx = arg;
    const char *key = ctx->keys->items[index].name;
    if (!is_content(key)) return SLAB_OK;
    char *url = slab_sprintf("%s/%s", ctx->writer->target, key);
    if (!url) return slab_fail_memory(err);
    slab_status rc = SLAB_OK;
    if (slab_url_is_local(url)) {
        struct stat about;
        ctx->sum += stat(url, &about) != 0 || about.st_mtim.tv_sec > ctx->finished.tv_sec ||
                    (about.st_mtim.tv_sec == ctx->finished.tv_sec &&
                     about.st_mtim.tv_nsec > ctx->finished.tv_nsec);
    } else {
        slab_object *object = NULL;
        slab_version version = {0};
        rc = slab_object_open(&ctx->writer->io, url, NULL, &object, err);
        if (rc == SLAB_OK) rc = slab_object_stat(object, &version, err);
        slab_object_close(object);
        version = slab_version_portable(&version);
        ctx->sum +=
            slab_hash_more(slab_hash_of(key, strlen(key)), version.tag, strlen(version.tag)).low;
    }
    slab_free(url);
    return rc;
}

/* In a bucket, a hash of the versions of the chunks and documents. On a file system, where a copy
 * has other versions, how many of them are younger than the journal. */
static slab_status sum_versions(const slab_writer *writer, const slab_listing *keys, uint64_t *out,
                                slab_error *err)
{
    struct stat journal = {0};
    if (slab_url_is_local(writer->target) && stat(writer->root_journal, &journal) != 0)
        return slab_fail_errno(err, errno, "%s", writer->root_journal);
    versions_ctx ctx = {.writer = writer, .keys = keys, .finished = journal.st_mtim};
    SLAB_TRY(slab_parallel(writer->engine.pool, keys->count, add_version, &ctx, err));
    *out = ctx.sum;
    return SLAB_OK;
}

slab_status slab_target_contents_unchanged(const slab_writer *writer,
                                           const slab_journal_header *header, bool *out,
                                           slab_error *err)
{
    slab_listing keys = {0};
    slab_hash names;
    bool local = slab_url_is_local(writer->target);
    uint64_t recorded = local ? 0 : header->run, versions = recorded;
    slab_status rc = list_and_hash(writer, &keys, &names, err);
    if (rc == SLAB_OK && (local || recorded)) rc = sum_versions(writer, &keys, &versions, err);
    *out = rc == SLAB_OK && slab_hash_equal(names, header->plan) && versions == recorded;
    slab_listing_release(&keys);
    return rc;
}

typedef struct stored_chunk {
    size_t node;
    uint64_t number;
} stored_chunk;

static int by_node_and_number(const void *a, const void *b)
{
    const stored_chunk *x = a, *y = b;
    if (x->node != y->node) return x->node < y->node ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

static bool identify(const slab_target_nodes *nodes, const char *key, stored_chunk *out)
{
    slab_target_chunk_name name;
    const slab_target_node *array = slab_target_nodes_array_of(nodes, key, &name);
    if (!array || !array->grid || !slab_target_chunk_name_fits(&name, array)) return false;
    *out = (stored_chunk){(size_t)(array - nodes->items), 0};
    for (int axis = 0; axis < array->rank; axis++) {
        if (name.position[axis] >= array->grid[axis]) return false;
        out->number = out->number * (uint64_t)array->grid[axis] + (uint64_t)name.position[axis];
    }
    return true;
}

static slab_status set_runs(slab_target_nodes *nodes, const slab_listing *keys, slab_error *err)
{
    stored_chunk *chunks = slab_arena_alloc(&nodes->arena, keys->count, sizeof *chunks);
    uint64_t *runs = slab_arena_alloc(&nodes->arena, keys->count, 2 * sizeof *runs);
    if (!chunks || !runs) return slab_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < keys->count; i++)
        count += identify(nodes, keys->items[i].name, &chunks[count]);
    qsort(chunks, count, sizeof *chunks, by_node_and_number);
    for (size_t first = 0, stop = 0; first < count; first = stop) {
        while (stop < count && chunks[stop].node == chunks[first].node &&
               chunks[stop].number - chunks[first].number == stop - first)
            stop++;
        slab_target_node *node = &nodes->items[chunks[first].node];
        if (node->run_count++ == 0) node->runs = runs;
        *runs++ = chunks[first].number;
        *runs++ = stop - first;
    }
    return SLAB_OK;
}

slab_status slab_target_contents_record(const slab_writer *writer, slab_target_nodes *nodes,
                                        slab_journal_header *header, slab_error *err)
{
    /* Nothing of the run is kept, so that one rechunk always writes the same bytes. */
    slab_journal_header done = {SLAB_PHASE_DONE, header->request, header->sources, .threads = 1};
    slab_listing keys = {0};
    slab_buf body = {0};
    slab_status rc = list_and_hash(writer, &keys, &done.plan, err);
    if (rc == SLAB_OK && !slab_url_is_local(writer->target))
        rc = sum_versions(writer, &keys, &done.run, err);
    if (rc == SLAB_OK) rc = set_runs(nodes, &keys, err);
    if (rc == SLAB_OK) slab_target_nodes_encode(nodes, &body);
    if (rc == SLAB_OK) rc = slab_buf_status(&body, err);
    done.body = slab_cursor_over(body.data, body.size);
    if (rc == SLAB_OK) rc = slab_journal_write(writer, writer->root_journal, &done, err);
    done.body = (slab_cursor){0};
    if (rc == SLAB_OK) *header = done;
    slab_buf_release(&body);
    slab_listing_release(&keys);
    return rc;
}
