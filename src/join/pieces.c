#include "join/pieces.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "format/open.h"
#include "format/registry.h"

#include <string.h>

typedef struct pieces_ctx {
    const slab_engine *engine;
    const slab_io *io;
    const char *const *urls;
    slab_format_options format;
    slab_join_errors errors;
    size_t model; /* the first that opens */
    slab_manifest **opened;
    char **problems;
} pieces_ctx;

static slab_status open_one(pieces_ctx *ctx, size_t index, slab_error *err)
{
    slab_status rc = slab_format_open(ctx->io, ctx->engine->pool, ctx->urls[index], &ctx->format,
                                      &ctx->opened[index], err);
    bool unreadable = rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_STORE ||
                      rc == SLAB_ERR_DENIED;
    if (!unreadable || ctx->errors == SLAB_ERRORS_RAISE) return rc;
    return (ctx->problems[index] = slab_strdup(err->message)) ? SLAB_OK : slab_fail_memory(err);
}

static slab_status open_later(void *arg, size_t index, slab_error *err)
{
    pieces_ctx *ctx = arg;
    return open_one(ctx, ctx->model + 1 + index, err);
}

static slab_status assemble(pieces_ctx *ctx, size_t count, const void **pieces, slab_manifest **out,
                            slab_error *err)
{
    const slab_manifest *model = ctx->opened[ctx->model];
    SLAB_TRY(slab_manifest_new(model->format, model->source, out, err));
    slab_manifest *all = *out;
    all->opened_at = model->opened_at;
    all->source_count = 0;
    for (size_t i = 0; i < count; i++) {
        const slab_manifest *one = ctx->opened[i];
        if (!one && ctx->errors == SLAB_ERRORS_WARN)
            slab_warn(&ctx->engine->warner, "%s. Ignoring.", ctx->problems[i]);
        if (!one) continue;
        if (!one->pieces || strcmp(one->format, model->format) != 0)
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "%s is %s and %s is %s; to join them, name concat_dim", model->source,
                             model->format, ctx->urls[i],
                             strcmp(one->format, model->format) ? one->format : "an index file");
        SLAB_TRY(slab_manifest_keep(all, one, err));
        pieces[all->source_count++] = one->pieces;
    }
    SLAB_TRY(slab_format_named(model->format)
                 ->assemble(ctx->io, &ctx->format, pieces, all->source_count, all, err));
    return slab_manifest_seal(all, err);
}

/* Whether its name says that a remote source has no pieces, which spares the others a wait. */
static bool is_named_otherwise(const char *url)
{
    const char *extension = slab_url_is_slow(url) ? slab_format_extension(strrchr(url, '/')) : NULL;
    for (const slab_format_ops *format = slab_formats; extension && format->name; format++)
        if (format->assemble && strcasestr(format->extensions, extension)) return false;
    return extension != NULL;
}
static slab_status join(pieces_ctx *ctx, size_t count, const void **pieces, slab_manifest **out,
                        slab_error *err)
{
    if (is_named_otherwise(ctx->urls[0])) return SLAB_OK;
    for (; ctx->model < count; ctx->model++) {
        SLAB_TRY(open_one(ctx, ctx->model, err));
        if (ctx->opened[ctx->model]) break;
    }
    if (ctx->model == count || !ctx->opened[ctx->model]->pieces) return SLAB_OK;
    size_t width = slab_parallel_width(slab_url_is_slow(ctx->urls[ctx->model]));
    SLAB_TRY(slab_parallel_bounded(ctx->engine->pool, count - ctx->model - 1, width, open_later,
                                   ctx, err));
    return assemble(ctx, count, pieces, out, err);
}

slab_status slab_join_pieces(const slab_engine *engine, const slab_io *io, const char *const *urls,
                             size_t count, const slab_format_options *format,
                             slab_join_errors errors, slab_manifest **first, slab_manifest **out,
                             slab_error *err)
{
    slab_error unused;
    pieces_ctx ctx = {engine,
                      io,
                      urls,
                      *format,
                      errors,
                      0,
                      (slab_manifest **)slab_calloc(count, sizeof *ctx.opened),
                      (char **)slab_calloc(count, sizeof *ctx.problems)};
    const void **pieces = (const void **)slab_calloc(count, sizeof *pieces);
    ctx.format.pieces_only = true;
    *first = *out = NULL;
    bool made = ctx.opened && ctx.problems && pieces;
    slab_status rc =
        made ? join(&ctx, count, pieces, out, err ? err : &unused) : slab_fail_memory(err);
    for (size_t i = 0; made && i < count; i++) {
        if (i) slab_manifest_release(ctx.opened[i]);
        slab_free(ctx.problems[i]);
    }
    if (made) *first = ctx.opened[0];
    if (rc != SLAB_OK) slab_manifest_release(*out);
    if (rc != SLAB_OK) *out = NULL;
    slab_free((void *)pieces);
    slab_free((void *)ctx.opened);
    slab_free((void *)ctx.problems);
    return rc;
}
