#include "rechunk/references/references.h"

#include "base/json_write.h"
#include "base/mem.h"
#include "rechunk/attributes.h"
#include "rechunk/encoding.h"
#include "rechunk/metadata.h"
#include "rechunk/references/rows.h"
#include "store/url.h"

#include <inttypes.h>
#include <string.h>

typedef struct walk {
    slab_buf *out;
    bool first;
    size_t record_size; /* 0: the rows go into `out` too, and documents are strings there */
    slab_references_fn visit;
    void *arg;
    slab_buf key;
    slab_buf text;
} walk;

static void put_key(walk *w, const char *key)
{
    slab_buf_text(w->out, w->first ? "\n" : ",\n");
    slab_json_put_name(w->out, key ? key : "");
    slab_buf_text(w->out, ": ");
    w->out->failed |= !key;
    w->first = false;
}

/* Moves `text` into the result. */
static void put_document(walk *w, const char *node, const char *name)
{
    slab_buf_truncate(&w->key, 0);
    slab_buf_printf(&w->key, "%s%s%s", node, *node ? "/" : "", name);
    put_key(w, w->key.data);
    if (w->record_size)
        slab_buf_add(w->out, w->text.data, w->text.size);
    else
        slab_json_put_text(w->out, w->text.data, w->text.size, SLAB_JSON_ASCII);
    w->out->failed |= w->key.failed || w->text.failed;
    slab_buf_truncate(&w->text, 0);
}

/* Our urls are plain text, which HTTP needs escaped. */
static slab_status escape_urls(slab_reference_rows *rows, slab_buf *text, slab_error *err)
{
    for (size_t i = 0; i < rows->url_count; i++) {
        const char *url = rows->urls[i], *path = slab_url_is_http(url) ? slab_url_path(url) : NULL;
        if (!path) continue;
        slab_buf_add(text, url, (size_t)(path - url));
        slab_url_escape(text, path, "/");
        if (text->failed || !(rows->urls[i] = slab_arena_strdup(&rows->arena, text->data)))
            return slab_fail_memory(err);
        slab_buf_truncate(text, 0);
    }
    return SLAB_OK;
}

static void put_rows(walk *w, const slab_output *output, const slab_reference_rows *rows)
{
    slab_box all = slab_box_of_shape(output->shape, output->rank), box;
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->url[i] == SLAB_ROW_ABSENT) continue;
        slab_box_cell(&all, output->chunk, (int64_t)i, &box);
        char *key = slab_object_url_of("", output, box.start);
        put_key(w, key ? key + 1 : NULL);
        slab_free(key);
        if (rows->url[i] == SLAB_ROW_RAW) {
            slab_buf_text(w->out, "\"base64:");
            slab_buf_base64(w->out, rows->raw.data + rows->offset[i], (size_t)rows->length[i]);
            slab_buf_text(w->out, "\"");
            continue;
        }
        slab_buf_text(w->out, "[");
        slab_json_put_name(w->out, rows->urls[rows->url[i]]);
        if (rows->length[i])
            slab_buf_printf(w->out, ", %" PRId64 ", %" PRId64, rows->offset[i], rows->length[i]);
        slab_buf_text(w->out, "]");
    }
}

static slab_status visit_rows(walk *w, const char *name, slab_reference_rows *rows, slab_error *err)
{
    int64_t *bounds =
        slab_arena_alloc(&rows->arena, SLAB_MIN(w->record_size, rows->count) + 1, sizeof *bounds);
    if (!bounds) return slab_fail_memory(err);
    for (size_t first = 0, count; first < rows->count; first += count) {
        count = SLAB_MIN(w->record_size, rows->count - first);
        for (size_t i = first; i < first + count; i++) {
            if (rows->url[i] == SLAB_ROW_RAW)
                slab_buf_add(&w->text, rows->raw.data + rows->offset[i], (size_t)rows->length[i]);
            if (rows->url[i] == SLAB_ROW_RAW) rows->offset[i] = rows->length[i] = 0;
            bounds[i - first + 1] = (int64_t)w->text.size;
        }
        SLAB_TRY(slab_buf_status(&w->text, err));
        slab_reference_columns columns = {sizeof columns,
                                          name,
                                          first,
                                          count,
                                          rows->urls,
                                          rows->url_count,
                                          rows->url + first,
                                          rows->offset + first,
                                          rows->length + first,
                                          bounds,
                                          w->text.size ? w->text.data : ""};
        SLAB_TRY(w->visit(w->arg, &columns, err));
        slab_buf_truncate(&w->text, 0);
    }
    return SLAB_OK;
}

static slab_status put_array(walk *w, const slab_engine *engine, const slab_manifest *manifest,
                             const slab_output *output, slab_arena *arena, slab_error *err)
{
    slab_referenced_array array = {.output = *output};
    slab_reference_rows rows = {0};
    array.output.object = array.output.chunk;
    SLAB_TRY(slab_output_encode_stored(&array.output, manifest, 2, arena, err));
    slab_status rc = slab_reference_rows_of(engine, manifest, &array, &rows, err);
    if (rc == SLAB_OK) rc = escape_urls(&rows, &w->text, err);
    if (rc == SLAB_OK) {
        slab_referenced_array_put(&array, &w->text);
        put_document(w, output->var->name, ".zarray");
        slab_zarr_put_attrs(&w->text, array.output.attrs, &array.output, 2);
        put_document(w, output->var->name, ".zattrs");
        if (w->record_size)
            rc = visit_rows(w, output->var->name, &rows, err);
        else
            put_rows(w, &array.output, &rows);
    }
    slab_reference_rows_release(&rows);
    return rc;
}

static slab_status put_all(walk *w, const slab_engine *engine, const slab_manifest *manifest,
                           slab_error *err)
{
    slab_arena arena = {0};
    slab_outputs outputs = {0};
    slab_rechunk_options options = {.zarr_format = 2, .selector = &(slab_selector){0}};
    slab_status rc = slab_outputs_choose(engine, manifest, &options, &arena, &outputs, err);
    slab_buf_text(w->out, "{");
    for (size_t i = 0; rc == SLAB_OK && i < outputs.group_count; i++) {
        slab_buf_text(&w->text, "{\"zarr_format\": 2}");
        put_document(w, outputs.groups[i].name, ".zgroup");
        slab_zarr_put_attrs(&w->text, outputs.groups[i].attrs, NULL, 2);
        put_document(w, outputs.groups[i].name, ".zattrs");
    }
    for (size_t i = 0; rc == SLAB_OK && i < outputs.count; i++)
        rc = put_array(w, engine, manifest, &outputs.items[i], &arena, err);
    slab_buf_text(w->out, "}");
    slab_buf_release(&w->key);
    slab_buf_release(&w->text);
    slab_arena_release(&arena);
    return rc == SLAB_OK ? slab_buf_status(w->out, err) : rc;
}

slab_status slab_references_put_json(const slab_engine *engine, const slab_manifest *manifest,
                                     slab_buf *out, slab_error *err)
{
    slab_buf_text(out, "{\"version\": 1, \"refs\": ");
    SLAB_TRY(put_all(&(walk){.out = out, .first = true}, engine, manifest, err));
    slab_buf_text(out, "}\n");
    return slab_buf_status(out, err);
}

slab_status slab_references_visit(const slab_engine *engine, const slab_manifest *manifest,
                                  size_t record_size, slab_references_fn visit, void *arg,
                                  slab_buf *metadata, slab_error *err)
{
    return put_all(&(walk){metadata, true, record_size, visit, .arg = arg}, engine, manifest, err);
}
