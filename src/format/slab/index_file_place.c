/* Finding the sources of an index file that has moved.
 *
 * A source's path from the folder where the index was saved goes up some steps and then down. The
 * same path from where the index is now gives a second place where it may be. Sources that go up
 * equally far move together or not at all, so the first of them decides for the rest. */
#include "base/mem.h"
#include "format/slab/index_file.h"
#include "store/url.h"

#define MAX_STEPS_UP 64

typedef enum verdict { UNDECIDED, STAYED, MOVED } verdict;

typedef struct move {
    const slab_format_request *request;
    const char *from; /* folders, where the root is "" or "scheme://host" */
    const char *to;
    verdict places[MAX_STEPS_UP];
} move;

/* Takes the last step off the folder that is the first `*size` bytes of `url`, if it has one. */
static bool go_up(const char *url, size_t *size)
{
    const char *path = *url ? slab_url_path(url) : url;
    const char *slash = memrchr(path, '/', *size - (size_t)(path - url));
    if (slash) *size = (size_t)(slash - url);
    return slash != NULL;
}

/* Where `url` would be had it moved with the index; `out` is left empty if it cannot have. */
static slab_status moved_url(const move *self, const char *url, int *steps_up, slab_buf *out,
                             slab_error *err)
{
    size_t from = strlen(self->from), to = strlen(self->to), size = strlen(url);
    slab_buf_truncate(out, 0);
    for (*steps_up = 0; *steps_up < MAX_STEPS_UP; ++*steps_up) {
        if (size >= from && memcmp(url, self->from, from) == 0 &&
            (url[from] == '/' || !url[from])) {
            slab_buf_add(out, self->to, to);
            slab_buf_text(out, url + from);
            break;
        }
        if (!go_up(self->from, &from) || !go_up(self->to, &to)) break;
    }
    return slab_buf_status(out, err);
}

/* Looks in the folder of a local `url` for its name, and so leaves the source itself alone. */
static slab_status look_for(const move *self, const char *url, bool *listed, bool *has_folder,
                            slab_error *err)
{
    const char *name = strrchr(url, '/') + 1;
    char *folder = slab_memdup(url, name == url + 1 ? 1 : (size_t)(name - 1 - url));
    if (!folder) return slab_fail_memory(err);
    slab_listing names = {0};
    slab_status rc = slab_store_list(&self->request->io, folder, false, &names, err);
    *has_folder = names.count > 0;
    *listed = false;
    for (size_t i = 0; i < names.count; i++) *listed |= strcmp(names.items[i].name, name) == 0;
    slab_listing_release(&names);
    slab_free(folder);
    /* A folder that cannot be listed tells nothing. */
    return rc == SLAB_ERR_MEMORY || rc == SLAB_ERR_CANCELLED ? rc : SLAB_OK;
}

static slab_status decide(const move *self, const char *was, const char *moved, int steps_up,
                          verdict *out, slab_error *err)
{
    if (!slab_url_is_path(moved)) {
        *out = steps_up == 0 || slab_url_is_path(was) ? MOVED : STAYED;
        return SLAB_OK;
    }
    bool here, folder_here, there = true, folder_there;
    SLAB_TRY(look_for(self, moved, &here, &folder_here, err));
    if (!here && slab_url_is_path(was)) SLAB_TRY(look_for(self, was, &there, &folder_there, err));
    *out = here || (!there && (steps_up == 0 || folder_here)) ? MOVED : STAYED;
    return SLAB_OK;
}

static slab_status follow(move *self, slab_source *source, slab_buf *moved, slab_error *err)
{
    int steps_up;
    SLAB_TRY(moved_url(self, source->url, &steps_up, moved, err));
    if (moved->size == 0 || strcmp(moved->data, source->url) == 0) return SLAB_OK;
    verdict *outcome = &self->places[steps_up];
    if (*outcome == UNDECIDED)
        SLAB_TRY(decide(self, source->url, moved->data, steps_up, outcome, err));
    if (*outcome == STAYED) return SLAB_OK;

    slab_manifest *manifest = self->request->manifest;
    slab_source found = {slab_arena_strdup(&manifest->arena, moved->data), source->version};
    if (!found.url) return slab_fail_memory(err);
    /* A copy is known by its summary. Version 1 has none, and only a modification time survives. */
    if (source->version) {
        slab_summary summary = slab_version_summary(source->version);
        bool local = !summary.kind && slab_url_is_path(source->url) && slab_url_is_path(found.url);
        slab_version kept = local ? slab_version_portable(source->version)
                                  : (slab_version){source->version->size, SLAB_ANY_TAG};
        kept = slab_version_with_summary(&kept, summary);
        found.version = slab_arena_dup(&manifest->arena, &kept, sizeof kept);
        if (!found.version) return slab_fail_memory(err);
    }
    if (strcmp(manifest->source, source->url) == 0) manifest->source = found.url;
    *source = found;
    return SLAB_OK;
}

/* Whether `url` is as slab_url_resolve would have left it: no relative path, and no file://. */
static bool well_formed(const char *url)
{
    size_t scheme = strspn(url, "abcdefghijklmnopqrstuvwxyz0123456789");
    return slab_url_is_path(url) ||
           (scheme && slab_starts_with(url + scheme, "://") && !slab_starts_with(url, "file:"));
}

static slab_status place(move *self, slab_source *source, slab_buf *moved, slab_error *err)
{
    const char *index = self->request->source->url;
    if (!source->url[0]) {
        *source = (slab_source){index, NULL};
        return SLAB_OK;
    }
    if (!well_formed(source->url))
        return slab_fail(err, SLAB_ERR_FORMAT, "the index file names a malformed source");
    if (strcmp(self->from, self->to) != 0 && !slab_url_is_in_process(index))
        SLAB_TRY(follow(self, source, moved, err));
    if (slab_url_is_path(source->url) && !slab_url_may_name_files(index))
        return slab_fail(
            err, SLAB_ERR_DENIED,
            "an index file that came over the network or from memory may not point at a local "
            "file (%s)",
            source->url);
    return SLAB_OK;
}

slab_status slab_index_file_place(const slab_format_request *request, const char *saved_in,
                                  slab_source *sources, size_t count, slab_error *err)
{
    if (*saved_in && !well_formed(saved_in))
        return slab_fail(err, SLAB_ERR_FORMAT, "the index file names a malformed folder");
    const char *index = request->source->url;
    size_t size = strlen(index);
    go_up(index, &size);
    move self = {request, saved_in, slab_arena_dup(&request->manifest->arena, index, size), {0}};
    if (!self.to) return slab_fail_memory(err);
    slab_buf moved = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < count && rc == SLAB_OK; i++) rc = place(&self, &sources[i], &moved, err);
    slab_buf_release(&moved);
    /* The caller's own index file stands for the source that was named when it was made. */
    slab_manifest *manifest = request->manifest;
    if (rc == SLAB_OK && slab_url_may_name_files(index))
        rc = slab_url_secrets_allow(&manifest->queries, manifest->source, err);
    return rc;
}
