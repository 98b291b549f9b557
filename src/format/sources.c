#include "format/sources.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "format/folder.h"
#include "format/sidecars.h"
#include "store/url.h"

static slab_status expand(void *arg, size_t index, slab_error *err)
{
    slab_source_list *list = arg;
    slab_io io = {list->stores, &list->queries};
    bool expanded = false;
    SLAB_TRY(slab_store_glob(&io, list->patterns[index], &list->matches[index], err));
    slab_listing *matches = &list->matches[index];
    SLAB_TRY(slab_folder_expand(&io, list->warner, false, matches, &expanded, err));
    for (struct slab_listed *item = matches->items; item < matches->items + matches->count;
         item++) {
        char *content = slab_url_of_content(item->name);
        if (!content) return slab_fail_memory(err);
        slab_free(item->name);
        item->name = content;
    }
    return SLAB_OK;
}

static slab_status collect(slab_source_list *list, slab_error *err)
{
    size_t total = list->count = 0;
    SLAB_TRY(slab_sidecars_drop(&(slab_io){list->stores, &list->queries}, list->matches,
                                list->given, err));
    for (size_t i = 0; i < list->given; i++) total += list->matches[i].count;
    slab_free((void *)list->urls);
    list->urls = (const char **)slab_calloc(total, sizeof *list->urls);
    if (!list->urls) return slab_fail_memory(err);
    for (size_t i = 0; i < list->given; i++)
        for (size_t m = 0; m < list->matches[i].count; m++)
            list->urls[list->count++] = list->matches[i].items[m].name;
    return SLAB_OK;
}

slab_status slab_source_list_find(slab_source_list *list, const char *const *sources, size_t count,
                                  slab_error *err)
{
    if (count == 0 || !sources) return slab_fail(err, SLAB_ERR_ARGUMENT, "no sources to open");
    list->patterns = (char **)slab_calloc(count, sizeof *list->patterns);
    list->matches = slab_calloc(count, sizeof *list->matches);
    if (!list->patterns || !list->matches) return slab_fail_memory(err);
    list->given = count;

    size_t listings = 0;
    for (size_t i = 0; i < count; i++) {
        if (!sources[i]) return slab_fail(err, SLAB_ERR_ARGUMENT, "source %zu is null", i);
        SLAB_TRY(slab_url_resolve(sources[i], NULL, &list->queries, &list->patterns[i], err));
        list->remote |= slab_url_is_slow(list->patterns[i]);
        listings += strpbrk(list->patterns[i], "*?[") != NULL;
    }
    for (size_t i = 0; i < count; i++)
        if (!strchr(sources[i], '?'))
            SLAB_TRY(slab_url_secrets_check_bare(&list->queries, list->patterns[i], err));
    SLAB_TRY(slab_parallel_bounded(listings > 1 ? list->pool : NULL, count,
                                   slab_parallel_width(list->remote), expand, list, err));
    return collect(list, err);
}

slab_status slab_source_list_expand_remote(slab_source_list *list, bool *expanded, slab_error *err)
{
    slab_io io = {list->stores, &list->queries};
    *expanded = false;
    for (size_t i = 0; i < list->given; i++)
        if (slab_url_is_slow(list->patterns[i]))
            SLAB_TRY(slab_folder_expand(&io, list->warner, true, &list->matches[i], expanded, err));
    return collect(list, err);
}

void slab_source_list_spell(const slab_source_list *list, const char *url, slab_buf *out)
{
    const char *secret = slab_url_secrets_find(&list->queries, url);
    size_t query = secret ? strcspn(secret, "#") : 0;
    if (slab_url_is_http(url)) {
        const char *host = strstr(url, "://") + 3, *path = slab_url_path(url);
        slab_buf_add(out, url, (size_t)(host - url));
        if (secret && secret[query]) slab_buf_printf(out, "%s@", secret + query + 1);
        slab_buf_add(out, host, (size_t)(path - host));
        slab_url_escape(out, path, "/");
    } else {
        slab_buf_text(out, url);
    }
    if (query) slab_buf_printf(out, "?%.*s", (int)query, secret);
}

void slab_source_list_release(slab_source_list *list)
{
    for (size_t i = 0; i < list->given; i++) {
        slab_free(list->patterns[i]);
        slab_listing_release(&list->matches[i]);
    }
    slab_free((void *)list->patterns);
    slab_free(list->matches);
    slab_free((void *)list->urls);
    slab_url_secrets_release(&list->queries);
}
