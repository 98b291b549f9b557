/* Gathering a store's documents in few round trips.
 *
 * One round asks for every document that a root may have, which settles a consolidated store or a
 * root array. Any other store takes two more rounds for each level of groups: one lists them, and
 * one fetches the documents of all their children. */
#include "base/mem.h"
#include "base/parallel.h"
#include "format/zarr/consolidated.h"

#include <sys/stat.h>

/* A folder that may be a node. */
typedef struct candidate {
    char *path;
    slab_buf text[SLAB_ZARR_DOC_COUNT];
    bool present[SLAB_ZARR_DOC_COUNT];
    slab_listing listing;
} candidate;

typedef struct walk {
    const slab_format_request *request;
    slab_format_options options;
    const char *url;
    slab_zarr_tree tree;
    bool consolidated; /* the tree came from consolidated metadata */
    bool in_swap;
    bool in_append;
    /* The round in progress: */
    candidate *candidates;
    size_t count;
    size_t capacity;
    slab_zarr_doc first_doc; /* the documents to ask for */
    size_t doc_count;
    bool listed; /* the store can be listed, so it tells absence from refusal */
    /* Of the first round, for the root and the wanted group; SLAB_OK where there was none. */
    slab_error denials[2][SLAB_ZARR_DOC_COUNT];
} walk;

static void release_candidates(candidate *candidates, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        slab_free(candidates[i].path);
        slab_listing_release(&candidates[i].listing);
        for (int doc = 0; doc < SLAB_ZARR_DOC_COUNT; doc++)
            slab_buf_release(&candidates[i].text[doc]);
    }
    slab_free(candidates);
}

static void end_round(walk *w)
{
    release_candidates(w->candidates, w->count);
    w->candidates = NULL;
    w->count = w->capacity = 0;
}

static char *join(const char *folder, const char *name)
{
    return slab_sprintf("%s%s%s", folder, *folder && *name ? "/" : "", name);
}

static slab_status add_candidate(walk *w, const char *folder, const char *name, slab_error *err)
{
    SLAB_TRY(slab_grow(&w->candidates, &w->capacity, w->count + 1, sizeof *w->candidates, err));
    w->candidates[w->count] = (candidate){.path = join(folder, name)};
    return w->candidates[w->count++].path ? SLAB_OK : slab_fail_memory(err);
}

/* Only round trips are worth overlapping. */
static slab_status for_each(walk *w, size_t count, slab_task_fn task, slab_error *err)
{
    slab_pool *pool = count > 1 && !slab_url_is_local(w->url) ? w->request->pool : NULL;
    return slab_parallel_bounded(pool, count, slab_parallel_width(true), task, w, err);
}

/* Whether a document already fetched makes `doc` irrelevant. */
static bool superseded(const candidate *c, slab_zarr_doc doc)
{
    if (c->present[SLAB_ZARR_JSON] || c->present[SLAB_ZARR_METADATA]) return true;
    if (doc == SLAB_ZARR_GROUP) return c->present[SLAB_ZARR_ARRAY];
    return doc == SLAB_ZARR_ATTRS && !c->present[SLAB_ZARR_ARRAY] && !c->present[SLAB_ZARR_GROUP];
}

static bool is_wanted(const slab_format_options *options, slab_zarr_doc doc)
{
    if (options->zarr_format == (doc == SLAB_ZARR_JSON ? 2 : 3)) return false;
    return doc != SLAB_ZARR_METADATA || options->consolidated != SLAB_CONSOLIDATED_FALSE;
}

static slab_status fetch_doc(void *arg, size_t index, slab_error *err)
{
    walk *w = arg;
    candidate *c = &w->candidates[index / w->doc_count];
    slab_zarr_doc doc = w->first_doc + index % w->doc_count;
    bool local = slab_url_is_local(w->url);
    if (!is_wanted(&w->options, doc)) return SLAB_OK;
    if (local && superseded(c, doc)) return SLAB_OK; /* local documents are fetched in order */
    char *url =
        slab_sprintf("%s/%s%s%s", w->url, c->path, *c->path ? "/" : "", slab_zarr_doc_names[doc]);
    if (!url) return slab_fail_memory(err);
    slab_error outcome;
    slab_status rc =
        slab_store_get(&w->request->io, url, SLAB_MAX_METADATA, &c->text[doc], NULL, &outcome);
    slab_free(url);
    c->present[doc] = rc == SLAB_OK;
    if (rc == SLAB_ERR_DENIED && !local && !w->listed) {
        /* A bucket answers so for an absent key to those who may not list it. */
        w->denials[c - w->candidates][doc] = outcome;
        return SLAB_OK;
    }
    return rc == SLAB_OK || rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : slab_error_copy(err, &outcome);
}

/* Fetches the documents from `first` to `last` of every candidate. */
static slab_status fetch_docs(walk *w, slab_zarr_doc first, slab_zarr_doc last, slab_error *err)
{
    w->first_doc = first;
    w->doc_count = last - first + 1;
    return for_each(w, w->count * w->doc_count, fetch_doc, err);
}

static bool is_node(const candidate *c)
{
    return c->present[SLAB_ZARR_JSON] || c->present[SLAB_ZARR_METADATA] ||
           c->present[SLAB_ZARR_ARRAY] || c->present[SLAB_ZARR_GROUP];
}

static slab_status add_node(walk *w, candidate *c, size_t *node, slab_error *err)
{
    SLAB_TRY(slab_zarr_tree_node(&w->tree, c->path, strlen(c->path), node, err));
    for (slab_zarr_doc doc = 0; doc < SLAB_ZARR_DOC_COUNT; doc++) {
        if (!c->present[doc]) continue;
        SLAB_TRY(slab_zarr_tree_put(&w->tree, *node, doc, &c->text[doc], err));
        if (doc == SLAB_ZARR_JSON || doc == SLAB_ZARR_METADATA) break;
    }
    return SLAB_OK;
}

/* Whether a symbolic link has led from a local group back to itself or one above it. */
static slab_status find_loop(const walk *w, const char *path, bool *loops, slab_error *err)
{
    *loops = false;
    if (!slab_url_is_local(w->url)) return SLAB_OK;
    char *url = join(w->url, path), *slash;
    if (!url) return slab_fail_memory(err);
    struct stat folder, above;
    bool exists = stat(url, &folder) == 0;
    while (exists && !*loops && (slash = strrchr(url + strlen(w->url), '/'))) {
        *slash = '\0';
        *loops = stat(url, &above) == 0 && above.st_ino == folder.st_ino &&
                 above.st_dev == folder.st_dev;
    }
    slab_free(url);
    return SLAB_OK;
}

static slab_status list_group(void *arg, size_t index, slab_error *err)
{
    walk *w = arg;
    candidate *c = &w->candidates[index];
    char *url = join(w->url, c->path);
    if (!url) return slab_fail_memory(err);
    slab_status rc = slab_store_list(&w->request->io, url, false, &c->listing, err);
    slab_free(url);
    bool refused = w->denials[0][SLAB_ZARR_METADATA].code != SLAB_OK;
    if (rc == SLAB_ERR_UNSUPPORTED || (rc == SLAB_ERR_DENIED && !slab_url_is_local(w->url)))
        slab_error_prefix(err,
                          "this Zarr group has no consolidated metadata%s and cannot be listed; "
                          "consolidate it, or open an array by its own URL",
                          refused ? " (.zmetadata was refused, with 401 or 403)" : "");
    return rc;
}

/* Replaces the candidates, which are groups, by their subfolders. */
static slab_status list_groups(walk *w, slab_error *err)
{
    SLAB_TRY(for_each(w, w->count, list_group, err));
    w->listed = true;
    candidate *groups = w->candidates;
    size_t count = w->count;
    w->candidates = NULL;
    w->count = w->capacity = 0;
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < count; i++) {
        const slab_listing *listing = &groups[i].listing;
        for (size_t k = 0; rc == SLAB_OK && k < listing->count; k++) {
            if (listing->items[k].is_folder &&
                strcmp(listing->items[k].name, SLAB_ZARR_WORK_FOLDER) != 0)
                rc = add_candidate(w, groups[i].path, listing->items[k].name, err);
        }
    }
    release_candidates(groups, count);
    return rc;
}

/* Adds everything below the node `top`. */
static slab_status descend(walk *w, size_t top, slab_error *err)
{
    bool v3 = w->tree.nodes[top].docs[SLAB_ZARR_JSON].data;
    for (size_t from = top, to = top + 1; from < to; from = to, to = w->tree.count) {
        end_round(w);
        for (size_t i = from; i < to; i++) {
            if (slab_zarr_node_is_group(&w->tree.nodes[i]))
                SLAB_TRY(add_candidate(w, w->tree.nodes[i].path, "", err));
        }
        SLAB_TRY(list_groups(w, err));
        SLAB_TRY(v3 ? fetch_docs(w, SLAB_ZARR_JSON, SLAB_ZARR_JSON, err)
                    : fetch_docs(w, SLAB_ZARR_ARRAY, SLAB_ZARR_ATTRS, err));
        for (size_t i = 0, node; i < w->count; i++) {
            candidate *c = &w->candidates[i];
            bool loops = false;
            if (is_node(c)) SLAB_TRY(find_loop(w, c->path, &loops, err));
            if (is_node(c) && !loops) SLAB_TRY(add_node(w, c, &node, err));
        }
    }
    return SLAB_OK;
}

/* Adds a candidate of the first round, and what it has consolidated. */
static slab_status add_top(walk *w, candidate *c, size_t *node, bool *complete, slab_error *err)
{
    /* Attributes that exist but are withheld would change the decoded values. */
    const slab_error *denial = &w->denials[c - w->candidates][SLAB_ZARR_ATTRS];
    if (denial->code != SLAB_OK && !superseded(c, SLAB_ZARR_ATTRS))
        return slab_error_copy(err, denial);
    SLAB_TRY(add_node(w, c, node, err));
    if (slab_json_token_get(w->tree.nodes[*node].docs[SLAB_ZARR_METADATA], "record_size").data) {
        w->request->manifest->format = "kerchunk-parquet";
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "this folder holds kerchunk's Parquet references, which only the Python "
                         "package reads; open it there and save() an index file");
    }
    slab_json_token copy =
        slab_json_token_get(w->tree.nodes[*node].docs[SLAB_ZARR_JSON], "consolidated_metadata");
    w->in_swap = slab_json_token_get(copy, SLAB_ZARR_SWAP_MEMBER).data;
    if (!copy.data) copy = w->tree.nodes[*node].docs[SLAB_ZARR_METADATA];
    w->in_append = slab_json_token_get(copy, SLAB_ZARR_APPEND_MEMBER).data;
    if (w->options.consolidated == SLAB_CONSOLIDATED_FALSE && !w->in_swap && !w->in_append)
        return SLAB_OK;
    return slab_zarr_tree_expand(&w->tree, *node, complete, err);
}

static slab_status gather(walk *w, slab_error *err)
{
    const char *group = w->options.group;
    SLAB_TRY(add_candidate(w, "", "", err));
    if (group && *group) SLAB_TRY(add_candidate(w, group, "", err));
    SLAB_TRY(fetch_docs(w, SLAB_ZARR_JSON, SLAB_ZARR_ATTRS, err));
    candidate *root = &w->candidates[0], *wanted = &w->candidates[w->count - 1];
    if (!is_node(root) && !is_node(wanted)) {
        for (slab_zarr_doc doc = 0; doc < SLAB_ZARR_ATTRS; doc++) {
            if (w->denials[0][doc].code != SLAB_OK)
                return slab_error_copy(err, &w->denials[0][doc]);
        }
        return slab_format_other(err);
    }
    size_t node = 0;
    if (is_node(root)) SLAB_TRY(add_top(w, root, &node, &w->consolidated, err));
    if (!w->consolidated && is_node(wanted) && wanted != root)
        SLAB_TRY(add_top(w, wanted, &node, &w->consolidated, err));
    if (w->consolidated || !is_node(wanted)) return SLAB_OK;
    if (w->options.consolidated == SLAB_CONSOLIDATED_TRUE &&
        !slab_zarr_node_is_array(&w->tree.nodes[node]))
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "consolidated is true, but this store has no consolidated metadata");
    return descend(w, node, err);
}

static slab_status gather_into(walk *w, slab_error *err)
{
    slab_status rc = gather(w, err);
    end_round(w);
    return rc;
}

/* `other` is a second walk over the store, whose documents the first may come to point at. */
static slab_status describe(walk *w, walk *other, slab_error *err)
{
    slab_status rc = gather_into(w, err);
    bool by_default = w->options.consolidated == SLAB_CONSOLIDATED_AUTO;
    if (rc == SLAB_ERR_NOT_FOUND && (w->options.zarr_format || !by_default)) {
        other->options = (slab_format_options){.group = w->options.group};
        SLAB_TRY(gather_into(other, err));
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "this Zarr store has no metadata of the kind that zarr_format and "
                         "consolidated ask for");
    }
    SLAB_TRY(rc);
    /* From afar this would take a request for each document, so there the reader checks those of
     * the arrays that it reads. */
    if (w->consolidated && by_default && !w->in_swap && !w->in_append &&
        slab_url_is_local(w->url)) {
        other->options.consolidated = SLAB_CONSOLIDATED_FALSE;
        rc = gather_into(other, err);
        if (rc != SLAB_ERR_NOT_FOUND) SLAB_TRY(rc);
        SLAB_TRY(slab_zarr_consolidated_update(&w->tree, &other->tree, err));
    }
    slab_manifest *manifest = w->request->manifest;
    slab_source *source = slab_arena_alloc(&manifest->arena, 1, sizeof *source);
    if (!source) return slab_fail_memory(err);
    source->url = manifest->source;
    manifest->format = "zarr2";
    for (size_t i = 0; i < w->tree.count; i++)
        if (w->tree.nodes[i].docs[SLAB_ZARR_JSON].data) manifest->format = "zarr3";
    SLAB_TRY(slab_zarr_tree_build(&w->tree, w->options.group, source, manifest, err));
    for (size_t i = 0; (w->in_swap || w->in_append) && i < manifest->var_count; i++) {
        slab_map *map = &((slab_part *)manifest->vars[i].parts)->map;
        *map = (slab_map){.kind = map->kind,
                          .path = map->path,
                          .metadata_key = w->in_swap ? SLAB_ZARR_SWAP_FILE : map->metadata_key};
    }
    return SLAB_OK;
}

slab_status slab_zarr_open(const slab_format_request *request, slab_error *err)
{
    walk w = {.request = request, .options = request->options, .url = request->manifest->source};
    walk other = w;
    slab_status rc = describe(&w, &other, err);
    slab_zarr_tree_release(&w.tree);
    slab_zarr_tree_release(&other.tree);
    return rc;
}
