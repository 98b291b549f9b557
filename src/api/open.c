/* Opening sources, and joining what was opened. */
#include "format/open.h"
#include "api/handles.h"
#include "base/checked.h"
#include "base/choice.h"
#include "base/mem.h"
#include "export/reuse.h"
#include "export/summary.h"
#include "format/sources.h"
#include "join/join.h"
#include "join/pieces.h"
#include "manifest/view.h"
#include "read/revalidate.h"

/* One call's options and sources. */
typedef struct opener {
    const slab_engine *engine;
    slab_format_options format;
    slab_view_options view;
    slab_join_options join;
    slab_source_list found;
    slab_io io;
    const char *reuse_index; /* as given, or NULL */
    slab_reuse reuse;
    char *attrs_file;
    const int64_t *places;
    size_t place_count;
    slab_manifest *first;            /* of the first url, if that is open already */
    slab_dataset *const *datasets;   /* of slab_join */
    const slab_manifest *references; /* of slab_open_references */
} opener;

static slab_status format_options_of(const slab_open_options *options, const char *group,
                                     slab_format_options *out, slab_error *err)
{
    int consolidated;
    SLAB_TRY(slab_choose("consolidated", options->consolidated,
                         SLAB_CHOICES("auto", "true", "false"), &consolidated, err));
    if (options->zarr_format != 0 && options->zarr_format != 2 && options->zarr_format != 3)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "zarr_format must be 2 or 3");
    if (!!options->branch + !!options->tag + !!options->snapshot > 1)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "branch, tag and snapshot exclude each other");
    *out = (slab_format_options){.group = group,
                                 .consolidated = (slab_format_consolidated)consolidated,
                                 .zarr_format = (int)options->zarr_format,
                                 .filters = options->filter_by_keys,
                                 .filter_count = options->filter_count,
                                 .keep_dim = options->keep_dim,
                                 .branch = options->branch,
                                 .tag = options->tag,
                                 .snapshot = options->snapshot,
                                 .virtual_prefixes = options->virtual_prefixes,
                                 .virtual_count = options->virtual_count};
    return SLAB_OK;
}

static slab_status opener_start(opener *self, slab_context *context,
                                const slab_open_options *theirs, slab_dataset **out,
                                slab_error *err)
{
    *self = (opener){0};
    if (!context || !out)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "a context and `out` are needed");
    *out = NULL;

    slab_open_options options = SLAB_OPEN_OPTIONS_INIT;
    SLAB_TRY(slab_struct_import(&options, sizeof(options), theirs, err));
    SLAB_TRY(slab_join_options_of(&options, &self->join, err));
    self->places = options.places;
    self->place_count = options.place_count;
    SLAB_TRY(slab_view_options_of(&options, &self->view, err));
    SLAB_TRY(format_options_of(&options, self->view.group, &self->format, err));
    slab_overlap overlap = self->join.overlap;
    if (overlap != SLAB_OVERLAP_ERROR && overlap != SLAB_OVERLAP_KEEP)
        self->format.repeats =
            overlap == SLAB_OVERLAP_FIRST ? SLAB_REPEATS_FIRST : SLAB_REPEATS_LAST;
    SLAB_TRY(slab_context_engine(context, &self->engine, err));
    const slab_engine *engine = self->engine;
    slab_store_doubt_archives();
    self->found = (slab_source_list){engine->stores, engine->pool, .warner = &engine->warner};
    self->reuse_index = options.reuse_index;
    if (options.attrs_file)
        SLAB_TRY(slab_url_resolve(options.attrs_file, NULL, NULL, &self->attrs_file, err));
    self->join.attrs_file = self->attrs_file;
    self->io = (slab_io){engine->stores, &self->found.queries};
    return SLAB_OK;
}

static void opener_release(opener *self)
{
    slab_manifest_release(self->first);
    slab_reuse_release(&self->reuse);
    slab_source_list_release(&self->found);
    slab_free(self->attrs_file);
    slab_view_options_release(&self->view);
}

/* Finds the place of each source in nested lists. What one of the `given` ones stands for, such as
 * a pattern's matches, lies along the last dimension. */
static slab_status place_sources(const opener *self, size_t given, int64_t *places, slab_error *err)
{
    size_t outer = self->join.dim_count - 1, size = outer * sizeof *places;
    if (self->place_count ? !self->places || self->place_count != given * outer : outer > 1)
        return slab_fail(
            err, SLAB_ERR_ARGUMENT,
            "concat_dim names %zu dimensions, so the sources must be lists that are nested as deep",
            outer + 1);
    const int64_t *before = NULL;
    for (size_t i = 0; i < given; i++) {
        for (size_t m = self->found.given ? self->found.matches[i].count : 1; m > 0;
             m--, places += outer + 1) {
            memcpy(places, self->place_count ? self->places + i * outer : &(int64_t){(int64_t)i},
                   size);
            places[outer] = before && memcmp(before, places, size) == 0 ? before[outer] + 1 : 0;
            before = places;
        }
    }
    return SLAB_OK;
}

static slab_status opener_finish(opener *self, slab_context *context, slab_join_sources *sources,
                                 slab_dataset **out, slab_error *err)
{
    slab_manifest *manifest = NULL;
    int64_t *places = NULL;
    slab_status rc = SLAB_OK;
    if (self->join.nested && self->join.dim_count > 1) {
        sources->places = places =
            slab_calloc(sources->count, self->join.dim_count * sizeof *places);
        rc = places ? place_sources(self, self->found.given ? self->found.given : sources->count,
                                    places, err)
                    : slab_fail_memory(err);
    }
    self->view.inherits = sources->count > 1 && !self->join.nested;
    if (rc == SLAB_OK) rc = slab_join_manifests(self->engine, sources, &self->join, &manifest, err);
    slab_free(places);
    SLAB_TRY(rc);
    SLAB_TRY(slab_dataset_wrap(context, manifest, out, err));
    (*out)->compared =
        self->join.compat != SLAB_COMPAT_OVERRIDE && self->join.compat != SLAB_COMPAT_INDEXES;
    return SLAB_OK;
}

static slab_status open_url(void *arg, size_t index, slab_manifest **out, slab_error *err)
{
    opener *self = arg;
    slab_manifest *whole = index == 0 && self->first ? slab_manifest_retain(self->first) : NULL;
    if (!whole)
        SLAB_TRY(self->reuse_index
                     ? slab_reuse_open(&self->reuse, index, &self->format, &whole, err)
                     : slab_format_open(&self->io, self->engine->pool, self->found.urls[index],
                                        &self->format, &whole, err));
    slab_status rc =
        self->found.count > 1 ? slab_summary_note_times(self->engine, whole, err) : SLAB_OK;
    if (rc == SLAB_OK) rc = slab_view_of(whole, &self->view, out, err);
    slab_manifest_release(whole);
    return rc;
}

static slab_status begin_reuse(opener *self, slab_error *err)
{
    char *url;
    slab_reuse_release(&self->reuse);
    SLAB_TRY(slab_url_resolve(self->reuse_index, NULL, &self->found.queries, &url, err));
    slab_status rc = slab_reuse_begin(&self->reuse, self->engine, &self->io, url, self->found.urls,
                                      self->found.count, err);
    slab_free(url);
    return rc;
}

static slab_status open_found(opener *self, slab_context *context, slab_dataset **out,
                              slab_error *err)
{
    if (self->reuse_index) SLAB_TRY(begin_reuse(self, err));
    const slab_join_options *join = &self->join;
    bool recorded = self->reuse_index && self->reuse.records.count;
    slab_manifest_release(self->first);
    self->first = NULL;
    /* A join that the caller spells out is xarray's, whatever the format. */
    if (self->found.count > 1 && !join->nested && !join->dim_count && !join->from_names &&
        !join->from_attr && !recorded) {
        slab_manifest *all, *shown = NULL;
        SLAB_TRY(slab_join_pieces(self->engine, &self->io, self->found.urls, self->found.count,
                                  &self->format, join->errors, &self->first, &all, err));
        if (all) {
            slab_status rc = slab_view_of(all, &self->view, &shown, err);
            slab_manifest_release(all);
            return rc == SLAB_OK ? slab_dataset_wrap(context, shown, out, err) : rc;
        }
    }
    slab_join_sources sources = {
        .count = self->found.count, .remote = self->found.remote, .open = open_url, .arg = self};
    return opener_finish(self, context, &sources, out, err);
}

void slab_open_options_init(slab_open_options *options, size_t size)
{
    options->struct_size = size;
    slab_struct_export(options, &(slab_open_options)SLAB_OPEN_OPTIONS_INIT, sizeof *options);
}
slab_status slab_open(slab_context *context, const char *const *sources, size_t count,
                      const slab_open_options *options, slab_dataset **out, slab_error *err)
{
    opener self;
    slab_status rc = opener_start(&self, context, options, out, err);
    if (rc == SLAB_OK) rc = slab_source_list_find(&self.found, sources, count, err);
    /* A remote url that is no store may be a folder of files. That is looked into after a failure,
     * unless failures are passed over. */
    bool expanded, forgiving = self.join.errors != SLAB_ERRORS_RAISE;
    if (rc == SLAB_OK && forgiving && self.found.remote)
        rc = slab_source_list_expand_remote(&self.found, &expanded, err);
    if (rc == SLAB_OK) rc = open_found(&self, context, out, err);
    if (rc == SLAB_ERR_FORMAT && self.found.count && self.found.remote && !forgiving) {
        slab_error outcome;
        if (slab_source_list_expand_remote(&self.found, &expanded, &outcome) != SLAB_OK)
            rc = slab_error_copy(err, &outcome);
        else if (expanded)
            rc = open_found(&self, context, out, err);
    }
    if (rc == SLAB_OK && *out && self.found.remote)
        slab_revalidator_note_opening(self.engine->cache, (*out)->manifest);
    opener_release(&self);
    return rc;
}

static slab_status view_references(void *arg, size_t index, slab_manifest **out, slab_error *err)
{
    (void)index;
    opener *self = arg;
    return slab_view_of(self->references, &self->view, out, err);
}

slab_status slab_open_references(slab_context *context, const char *json, size_t size,
                                 const slab_reference_columns *columns, size_t column_count,
                                 const char *origin, const slab_open_options *options,
                                 slab_dataset **out, slab_error *err)
{
    opener self;
    char *url = NULL;
    slab_manifest *whole = NULL;
    slab_status rc = opener_start(&self, context, options, out, err);
    if (rc == SLAB_OK && (!json || (column_count && !columns))) {
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "no references to open");
    }
    if (rc == SLAB_OK && origin)
        rc = slab_url_resolve(origin, NULL, &self.found.queries, &url, err);
    if (rc == SLAB_OK) {
        rc = slab_format_open_references(&self.io, json, size, columns, column_count, url, &whole,
                                         err);
    }
    if (rc == SLAB_OK) {
        self.references = whole;
        slab_join_sources one = {.count = 1, .open = view_references, .arg = &self};
        rc = opener_finish(&self, context, &one, out, err);
    }
    slab_manifest_release(whole);
    slab_free(url);
    opener_release(&self);
    return rc;
}

static slab_status view_dataset(void *arg, size_t index, slab_manifest **out, slab_error *err)
{
    opener *self = arg;
    return slab_view_of(self->datasets[index]->manifest, &self->view, out, err);
}

slab_status slab_join(slab_context *context, slab_dataset *const *datasets, size_t count,
                      const slab_open_options *options, slab_dataset **out, slab_error *err)
{
    opener self;
    slab_join_sources given = {.count = count, .open = view_dataset, .arg = &self};
    slab_status rc = opener_start(&self, context, options, out, err);
    if (rc == SLAB_OK && (count == 0 || !datasets)) {
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "no datasets to join");
    }
    for (size_t i = 0; i < count && rc == SLAB_OK; i++) {
        if (datasets[i]) {
            given.remote |= !slab_url_is_local(datasets[i]->manifest->source);
        } else {
            rc = slab_fail(err, SLAB_ERR_ARGUMENT, "dataset %zu is null", i);
        }
    }
    self.datasets = datasets;
    if (rc == SLAB_OK) rc = opener_finish(&self, context, &given, out, err);
    opener_release(&self);
    return rc;
}
