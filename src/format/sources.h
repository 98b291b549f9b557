/* From the paths, URLs, globs and folders that a user gave to the urls of single sources. */
#ifndef SLAB_FORMAT_SOURCES_H
#define SLAB_FORMAT_SOURCES_H

#include "base/pool.h"
#include "store/store.h"

/* Set the first three members and zero the rest. */
typedef struct slab_source_list {
    slab_stores *stores;
    slab_pool *pool;
    const slab_warner *warner;
    slab_url_secrets queries;
    size_t given;
    char **patterns;       /* each source as given, resolved */
    slab_listing *matches; /* of each */
    const char **urls;     /* all matches, in order */
    size_t count;
    bool remote; /* some are */
} slab_source_list;

SLAB_CHECK slab_status slab_source_list_find(slab_source_list *list, const char *const *sources,
                                             size_t count, slab_error *err);
/* Goes on to remote folders, which take a request each to tell from stores. */
SLAB_CHECK slab_status slab_source_list_expand_remote(slab_source_list *list, bool *expanded,
                                                      slab_error *err);
/* Appends the text that resolves to `url` again, with its secrets. */
void slab_source_list_spell(const slab_source_list *list, const char *url, slab_buf *out);
void slab_source_list_release(slab_source_list *list);

#endif
