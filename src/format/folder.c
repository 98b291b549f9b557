#include "format/folder.h"

#include "base/mem.h"
#include "base/words.h"
#include "format/registry.h"
#include "store/url.h"

#include <stdio.h>
#include <sys/stat.h>

/* Folders listed and files sampled in a search for other sources. This also ends loops of links. */
#define MAX_LOOKS 64

/* Takes over `name`, which may be NULL for want of memory. */
static slab_status append(slab_listing *list, char *name, slab_error *err)
{
    slab_status rc =
        name ? slab_grow(&list->items, &list->capacity, list->count + 1, sizeof *list->items, err)
             : slab_fail_memory(err);
    if (rc == SLAB_OK)
        list->items[list->count++] = (struct slab_listed){.name = name};
    else
        slab_free(name);
    return rc;
}

/* What cannot be looked at is left for opening to report. */
static slab_status only_fatal(slab_status rc)
{
    return rc == SLAB_ERR_MEMORY || rc == SLAB_ERR_CANCELLED ? rc : SLAB_OK;
}

static bool is_one_source(const slab_listing *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (slab_format_is_marker(names->items[i].name)) return true;
    return false;
}

slab_status slab_folder_sample(const slab_io *io, const char *url,
                               bool (*detect)(const uint8_t *head, size_t size), bool *found,
                               slab_error *err)
{
    uint8_t head[64];
    size_t size = 0;
    slab_object *file = NULL;
    slab_status rc = slab_object_open(io, url, NULL, &file, err);
    if (rc == SLAB_OK) rc = slab_object_read_head(file, sizeof head, head, &size, err);
    slab_object_close(file);
    *found = detect(head, size);
    return only_fatal(rc);
}

typedef struct search {
    const slab_io *io;
    const char *root;
    slab_listing folders; /* those to look in */
    int samples;
    slab_buf *glob;
} search;

static slab_status look_in(search *self, const char *url, const slab_listing *names,
                           slab_error *err)
{
    const char *depth = url == self->root ? "" : "**/";
    for (size_t i = 0; i < names->count && !self->glob->size; i++) {
        const struct slab_listed *item = &names->items[i];
        const char *extension = slab_format_extension(item->name);
        if (item->name[0] == '.' || (extension && !*depth)) continue;
        if (!extension && !item->is_folder && slab_has_extension(item->name, ".zip")) {
            slab_buf_printf(self->glob, "%s/%s*.zip", self->root, depth);
        } else if (extension) {
            slab_buf_printf(self->glob, "%s/**/*%s", self->root, extension);
        } else if (item->is_folder && self->folders.count < MAX_LOOKS) {
            SLAB_TRY(append(&self->folders, slab_sprintf("%s/%s", url, item->name), err));
        } else if (!item->is_folder && slab_url_is_local(url) && self->samples++ < MAX_LOOKS) {
            bool is_data = false;
            char *path = slab_sprintf("%s/%s", url, item->name);
            slab_status rc =
                path ? slab_folder_sample(self->io, path, slab_format_is_data, &is_data, err)
                     : slab_fail_memory(err);
            slab_free(path);
            SLAB_TRY(rc);
            int stem = (int)strcspn(item->name, "0123456789.");
            if (is_data)
                slab_buf_printf(self->glob, "%s/%s%.*s*", self->root, depth, stem, item->name);
        }
    }
    return slab_buf_status(self->glob, err);
}

slab_status slab_folder_find_others(const slab_io *io, const char *url, const slab_listing *names,
                                    slab_buf *glob, slab_error *err)
{
    search self = {.io = io, .root = url, .glob = glob};
    slab_status rc = look_in(&self, url, names, err);
    for (size_t i = 0; rc == SLAB_OK && i < self.folders.count && !glob->size; i++) {
        slab_listing inner = {0};
        const char *folder = self.folders.items[i].name;
        rc = only_fatal(slab_store_list(io, folder, false, &inner, err));
        if (rc == SLAB_OK && !is_one_source(&inner)) rc = look_in(&self, folder, &inner, err);
        slab_listing_release(&inner);
    }
    slab_listing_release(&self.folders);
    return rc;
}

static bool is_zip_of_files(const struct slab_listed *item)
{
    return !item->is_folder && slab_url_is_zip(item->name) && !strcasestr(item->name, ".zarr.zip");
}

/* Spares a pile of files a look at each, and a local Zarr array the listing of its chunks. */
static bool may_be_pile(const struct slab_listed *item, bool remote)
{
    const char *url = item->name;
    if (is_zip_of_files(item)) return remote || slab_url_is_local(url);
    if (!slab_url_is_local(url)) return remote && !slab_format_extension(url);
    struct stat about;
    if (!item->is_folder && slab_format_extension(url)) return false;
    if (stat(url, &about) != 0 || !S_ISDIR(about.st_mode)) return false;
    for (const slab_format_ops *format = slab_formats; format->name; format++) {
        for (const char *marker = format->markers; marker && *marker;) {
            char path[SLAB_MAX_PATH];
            int size = (int)strcspn(marker, " ");
            int length = snprintf(path, sizeof path, "%s/%.*s", url, size, marker);
            if (length >= (int)sizeof path || lstat(path, &about) == 0) return false;
            marker += size + (marker[size] == ' ');
        }
    }
    return true;
}

/* Appends nothing unless `url` is a folder of sources. */
static slab_status add_sources(const slab_io *io, const slab_warner *warner, const char *url,
                               slab_listing *out, slab_error *err)
{
    slab_listing names = {0};
    slab_buf others = {0};
    size_t before = out->count;
    slab_status listed = slab_store_list(io, url, false, &names, err), rc = only_fatal(listed);
    size_t count = listed == SLAB_OK && !is_one_source(&names) ? names.count : 0;
    for (size_t i = 0; rc == SLAB_OK && i < count; i++) {
        const char *name = names.items[i].name;
        if (name[0] == '.' || !slab_format_extension(name)) continue;
        struct slab_listed child = {.name = slab_sprintf("%s/%s", url, name),
                                    .is_folder = names.items[i].is_folder};
        size_t held = out->count;
        if (child.name && is_zip_of_files(&child))
            rc = add_sources(io, warner, child.name, out, err);
        if (rc == SLAB_OK && out->count == held)
            rc = append(out, child.name, err);
        else
            slab_free(child.name);
    }
    if (rc == SLAB_OK && out->count > before)
        rc = slab_folder_find_others(io, url, &names, &others, err);
    if (rc == SLAB_OK && others.size)
        slab_warn(warner, "%s holds more sources than were opened; \"%s\" matches some of them",
                  url, others.data);
    slab_buf_release(&others);
    slab_listing_release(&names);
    return rc;
}

slab_status slab_folder_expand(const slab_io *io, const slab_warner *warner, bool remote,
                               slab_listing *urls, bool *expanded, slab_error *err)
{
    slab_listing all = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < urls->count; i++) {
        const struct slab_listed *item = &urls->items[i];
        size_t before = all.count;
        if (may_be_pile(item, remote)) rc = add_sources(io, warner, item->name, &all, err);
        *expanded |= all.count > before;
        if (rc == SLAB_OK && all.count == before) rc = append(&all, slab_strdup(item->name), err);
    }
    slab_listing_release(urls);
    *urls = all;
    return rc;
}
