#include "format/sidecars.h"

#include "base/hash.h"
#include "base/mem.h"
#include "base/words.h"
#include "format/folder.h"
#include "format/registry.h"
#include "store/url.h"

#include <string.h>

/* The size of `url` without its last extension, or 0 if it has none. */
static size_t stem_size(const char *url, size_t size)
{
    const char *dot = memrchr(url, '.', size);
    return dot && !memchr(dot, '/', size - (size_t)(dot - url)) ? (size_t)(dot - url) : 0;
}

static bool is_named_so(const char *url)
{
    return slab_has_extension(url, ".idx .index");
}

/* Notes what would remain of each file's sidecar without its extension. */
static slab_status note_stems(const slab_listing *list, slab_dict *stems, slab_error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *url = list->items[i].name;
        if (is_named_so(url)) continue;
        SLAB_TRY(slab_dict_put(stems, url, strlen(url), 0, err));
        if (slab_has_extension(url, slab_format_named("grib")->extensions))
            SLAB_TRY(slab_dict_put(stems, url, stem_size(url, strlen(url)), 0, err));
    }
    return SLAB_OK;
}

static slab_status drop_from(const slab_io *io, slab_listing *list, const slab_dict *stems,
                             slab_error *err)
{
    slab_status rc = SLAB_OK;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        char *url = list->items[i].name;
        size_t stem = stem_size(url, strlen(url));
        /* cfgrib puts a hash before its extension. */
        bool beside = is_named_so(url) && (slab_dict_get(stems, url, stem, NULL) ||
                                           slab_dict_get(stems, url, stem_size(url, stem), NULL));
        bool ours = false; /* an index file may have such a name too */
        if (rc == SLAB_OK && beside && slab_url_is_local(url))
            rc = slab_folder_sample(io, url, slab_format_named("index")->detect, &ours, err);
        if (beside && !ours)
            slab_free(url);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    return rc;
}

slab_status slab_sidecars_drop(const slab_io *io, slab_listing *lists, size_t count,
                               slab_error *err)
{
    bool any = false;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < lists[i].count; k++) any |= is_named_so(lists[i].items[k].name);
    slab_dict stems = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; any && rc == SLAB_OK && i < count; i++)
        rc = note_stems(&lists[i], &stems, err);
    for (size_t i = 0; any && rc == SLAB_OK && i < count; i++)
        rc = drop_from(io, &lists[i], &stems, err);
    slab_dict_release(&stems);
    return rc;
}
