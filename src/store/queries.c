#include "base/mem.h"
#include "store/url.h"

slab_status slab_queries_add(slab_queries *queries, const char *url, const char *query,
                             slab_error *err)
{
    struct slab_query added = {slab_strdup(url), slab_strdup(query)};
    uint64_t index = queries->count;
    slab_status rc = added.url && added.query ? SLAB_OK : slab_fail_memory(err);
    if (rc == SLAB_OK && slab_dict_get(&queries->by_url, url, strlen(url), &index)) {
        struct slab_query replaced = queries->items[index];
        queries->items[index] = added;
        added = replaced;
    } else if (rc == SLAB_OK) {
        rc = slab_grow(&queries->items, &queries->capacity, index + 1, sizeof added, err);
        if (rc == SLAB_OK) rc = slab_dict_put(&queries->by_url, url, strlen(url), index, err);
        if (rc == SLAB_OK) {
            queries->items[queries->count++] = added;
            return SLAB_OK;
        }
    }
    slab_free(added.url);
    slab_free(added.query);
    return rc;
}

void slab_queries_release(slab_queries *queries)
{
    for (size_t i = 0; i < queries->count; i++) {
        slab_free(queries->items[i].url);
        slab_free(queries->items[i].query);
    }
    slab_free(queries->items);
    slab_dict_release(&queries->by_url);
    *queries = (slab_queries){0};
}

static const char *find_above(const slab_queries *queries, const char *url)
{
    const char *path = slab_url_path(url);
    for (const char *end = path + strlen(path); end; end = memrchr(path, '/', end - path)) {
        uint64_t index;
        if (slab_dict_get(&queries->by_url, url, (size_t)(end - url), &index))
            return queries->items[index].query;
    }
    return NULL;
}

const char *slab_queries_find(const slab_queries *queries, const char *url)
{
    if (!queries || !queries->count) return NULL;
    const char *found = find_above(queries, url);
    /* The query of a glob covers the folder that is listed for it. */
    for (size_t i = 0; !found && i < queries->count; i++) {
        const char *pattern = queries->items[i].url, *path = slab_url_path(pattern);
        size_t plain = strcspn(path, "*?[");
        if (!path[plain]) continue;
        size_t size = (size_t)((const char *)memrchr(path, '/', plain) - pattern);
        if (strncmp(url, pattern, size) == 0 && (url[size] == '/' || !url[size]))
            found = queries->items[i].query;
    }
    return found;
}
