/* Listing the folders of a zip file. */
#include "base/mem.h"
#include "store/archive/archive.h"
#include "store/archive/file.h"
#include "store/listing.h"
#include "store/url.h"

#include <string.h>

static slab_status list_members(const slab_zip *zip, const char *folder, bool recursive,
                                slab_listing *out, slab_error *err)
{
    const char *top = *folder && !zip->top_recurs && slab_zip_seek(zip, "", folder) ? "" : zip->top;
    const slab_zip_member *first = slab_zip_seek(zip, top, folder);
    size_t skip = strlen(top) + strlen(folder);
    slab_buf name = {0};
    slab_status rc = SLAB_OK;
    for (const slab_zip_member *m = first;
         m && m < zip->members + zip->count && !strncmp(m->name, first->name, skip); m++) {
        const char *rest = m->name + skip;
        size_t size = recursive ? strlen(rest) : strcspn(rest, "/");
        if (name.data && name.size == size && memcmp(name.data, rest, size) == 0) continue;
        slab_buf_truncate(&name, 0);
        slab_buf_add(&name, rest, size);
        rc = slab_buf_status(&name, err);
        if (rc == SLAB_OK && size) rc = slab_listing_add(out, NULL, name.data, rest[size], err);
        if (rc != SLAB_OK) break;
    }
    slab_buf_release(&name);
    return rc;
}

slab_status slab_archive_list(const slab_io *io, const char *url, bool recursive, slab_listing *out,
                              bool *listed, slab_error *err)
{
    *listed = false;
    if (!slab_url_is_zip(url) && !strcasestr(slab_url_path(url), ".zip/")) return SLAB_OK;
    char *folder = slab_sprintf("%s/", url);
    if (!folder) return slab_fail_memory(err);
    size_t size = slab_archive_url_size(folder);
    slab_archive_file found = {0};
    slab_status rc = slab_archive_file_open(io, folder, size, &found, err);
    *listed = found.kept != NULL;
    if (rc == SLAB_OK && found.kept)
        rc = list_members(&found.kept->zip, folder + size + 1, recursive, out, err);
    slab_archive_file_close(&found);
    slab_free(folder);
    return rc;
}
