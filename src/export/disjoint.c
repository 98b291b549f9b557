#include "export/disjoint.h"

#include "manifest/chunk_key.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct overlap_ctx {
    const char *target;
    char real[PATH_MAX];
    slab_dict seen;
} overlap_ctx;

/* A url without links or a scheme, of which a service may have several. It need not exist. */
static const char *real_name(const char *url, char real[PATH_MAX])
{
    if (!slab_url_is_local(url)) return strstr(url, "://") ? strstr(url, "://") + 1 : url;
    char known[PATH_MAX];
    size_t size = strlen(url);
    if (size >= PATH_MAX) return url;
    memcpy(known, url, size + 1);
    while (!realpath(known, real)) {
        char *slash = strrchr(known, '/');
        if (slash == known) return url;
        *slash = '\0';
    }
    size_t found = strlen(known), length = strlen(real);
    if (length + size - found >= PATH_MAX) return url;
    memcpy(real + length, url + found, size - found + 1);
    return real;
}

static bool holds(const char *outer, const char *inner)
{
    size_t size = strlen(outer);
    return strncmp(outer, inner, size) == 0 && (!inner[size] || inner[size] == '/' || size == 1);
}

static slab_status check_url(overlap_ctx *ctx, const char *url, slab_error *err)
{
    uint64_t unused;
    if (!url || !*url || slab_dict_get(&ctx->seen, url, strlen(url), &unused)) return SLAB_OK;
    char buffer[PATH_MAX];
    const char *real = real_name(url, buffer);
    if (holds(ctx->real, real) || holds(ctx->target, url))
        return slab_fail(err, SLAB_ERR_EXISTS, "the target %s holds the source %s", ctx->target,
                         url);
    if (holds(real, ctx->real))
        return slab_fail(err, SLAB_ERR_EXISTS, "the target %s is inside the source %s", ctx->target,
                         url);
    return slab_dict_put(&ctx->seen, url, strlen(url), 0, err);
}

/* An array's folder may be a link into another store. */
static slab_status check_array(overlap_ctx *ctx, const slab_part *part, slab_error *err)
{
    slab_buf url = {0};
    slab_chunk_key_prefix(part, &url);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) {
        slab_buf_truncate(&url, url.size - 1);
        rc = check_url(ctx, url.data, err);
    }
    slab_buf_release(&url);
    return rc;
}

static slab_status check_manifest(overlap_ctx *ctx, const slab_manifest *manifest, slab_error *err)
{
    SLAB_TRY(check_url(ctx, manifest->source, err));
    for (size_t i = 0; i < manifest->var_count; i++) {
        for (size_t k = 0; k < manifest->vars[i].part_count; k++) {
            const slab_part *part = &manifest->vars[i].parts[k];
            SLAB_TRY(check_url(ctx, part->source->url, err));
            if (part->map.kind == SLAB_MAP_KEYS) SLAB_TRY(check_array(ctx, part, err));
            if (part->map.index_source) SLAB_TRY(check_url(ctx, part->map.index_source->url, err));
            for (size_t t = 0; t < part->map.target_count; t++)
                SLAB_TRY(check_url(ctx, part->map.targets[t].url, err));
        }
    }
    for (size_t i = 0; i < manifest->kept_count; i++)
        SLAB_TRY(check_manifest(ctx, manifest->kept[i], err));
    return slab_check_cancel(err);
}

slab_status slab_check_disjoint(const slab_manifest *manifest, const char *target, slab_error *err)
{
    overlap_ctx ctx = {.target = target};
    char buffer[PATH_MAX];
    snprintf(ctx.real, sizeof ctx.real, "%s", real_name(target, buffer));
    slab_status rc = check_manifest(&ctx, manifest, err);
    slab_dict_release(&ctx.seen);
    return rc;
}
