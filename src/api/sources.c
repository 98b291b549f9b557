/* Finding sources, and telling their formats. */
#include "format/sources.h"
#include "api/handles.h"
#include "base/mem.h"
#include "base/parallel.h"
#include "format/open.h"
#include "rechunk/append/append.h"

static slab_status spell_all(const slab_source_list *list, slab_string *urls, slab_error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        slab_buf text = {0};
        slab_source_list_spell(list, list->urls[i], &text);
        urls[i] = (slab_string){text.data, text.size};
        SLAB_TRY(slab_buf_status(&text, err));
    }
    return SLAB_OK;
}

typedef struct appended_filter {
    slab_source_list *list;
    slab_appended appended;
} appended_filter;

static slab_status drop_if_appended(void *arg, size_t index, slab_error *err)
{
    appended_filter *ctx = arg;
    slab_appended_source now = {.url = ctx->list->urls[index]};
    const slab_appended_source *then = slab_appended_find(&ctx->appended, now.url);
    if (!then || !then->whole) return SLAB_OK;
    SLAB_TRY(slab_appended_look(&(slab_io){ctx->list->stores, &ctx->list->queries}, &now, err));
    if (slab_appended_compare(then, &now) == SLAB_APPENDED_SAME) ctx->list->urls[index] = NULL;
    return SLAB_OK;
}

static slab_status drop_appended(const slab_engine *engine, slab_source_list *list,
                                 const char *target, slab_error *err)
{
    appended_filter ctx = {.list = list};
    slab_url_secrets queries = {0};
    slab_io io = {engine->stores, &queries};
    slab_manifest *store = NULL;
    char *url = NULL;
    slab_status rc = slab_url_resolve(target, NULL, &queries, &url, err);
    if (rc == SLAB_OK) rc = slab_append_open_target(engine, &io, url, &store, err);
    if (rc == SLAB_OK && store)
        rc = slab_appended_load(engine, &io, url, store, &ctx.appended, err);
    if (rc == SLAB_OK)
        rc = slab_parallel_bounded(engine->pool, list->count, slab_parallel_width(list->remote),
                                   drop_if_appended, &ctx, err);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->urls[i]) list->urls[kept++] = list->urls[i];
    list->count = kept;
    slab_appended_release(&ctx.appended);
    slab_manifest_release(store);
    slab_url_secrets_release(&queries);
    slab_free(url);
    return rc;
}

slab_status slab_find_sources(slab_context *context, const char *const *sources, size_t count,
                              slab_string **urls, size_t *url_count, slab_error *err)
{
    return slab_find_new_sources(context, sources, count, NULL, urls, url_count, err);
}

slab_status slab_find_new_sources(slab_context *context, const char *const *sources, size_t count,
                                  const char *target, slab_string **urls, size_t *url_count,
                                  slab_error *err)
{
    if (!context || !urls || !url_count)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a context, `urls` and `url_count` are needed");
    const slab_engine *engine;
    SLAB_TRY(slab_context_engine(context, &engine, err));
    slab_source_list list = {engine->stores, engine->pool, .warner = &engine->warner};
    bool expanded;
    *urls = NULL;
    slab_status rc = slab_source_list_find(&list, sources, count, err);
    if (rc == SLAB_OK) rc = slab_source_list_expand_remote(&list, &expanded, err);
    if (rc == SLAB_OK && target) rc = drop_appended(engine, &list, target, err);
    if (rc == SLAB_OK) {
        *urls = slab_calloc(list.count, sizeof **urls);
        rc = *urls ? spell_all(&list, *urls, err) : slab_fail_memory(err);
    }
    if (rc != SLAB_OK && *urls) {
        slab_strings_free(*urls, list.count);
        slab_free(*urls);
        *urls = NULL;
    }
    *url_count = rc == SLAB_OK ? list.count : 0;
    slab_source_list_release(&list);
    return rc;
}

slab_status slab_detect_format(slab_context *context, const char *source, const char **format,
                               slab_error *err)
{
    if (!context || !source || !format)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a context, a source and `format` are needed");
    const slab_engine *engine;
    SLAB_TRY(slab_context_engine(context, &engine, err));
    slab_url_secrets queries = {0};
    char *url = NULL;
    slab_status rc = slab_url_resolve(source, NULL, &queries, &url, err);
    if (rc == SLAB_OK)
        rc = slab_format_detect(&(slab_io){engine->stores, &queries}, engine->pool, url, format,
                                err);
    slab_free(url);
    slab_url_secrets_release(&queries);
    return rc;
}
