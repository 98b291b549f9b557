#include "rechunk/append/resize.h"

#include "base/json_read.h"
#include "base/mem.h"
#include "format/zarr/zarr.h"

#include <inttypes.h>
#include <string.h>

#define MARK "\"" SLAB_ZARR_APPEND_MEMBER "\": true, "

typedef struct document {
    char *url;
    slab_buf text;
    slab_json_token root;
} document;

static slab_status load(const slab_append *append, const slab_io *io, const char *node,
                        const char *name, document *out, slab_error *err)
{
    out->url = slab_sprintf("%s/%s%s%s", append->target, node, *node ? "/" : "", name);
    if (!out->url) return slab_fail_memory(err);
    SLAB_TRY(slab_store_get(io, out->url, SLAB_MAX_METADATA, &out->text, NULL, err));
    return slab_json_token_parse(out->text.data, out->text.size, &out->root, err);
}

static void release(document *self)
{
    slab_free(self->url);
    slab_buf_release(&self->text);
}

static slab_status save(const slab_append *append, const slab_io *io, const char *url,
                        const struct slab_piece *pieces, size_t count, slab_error *err)
{
    SLAB_TRY(slab_lock_check(append->lock, err));
    return slab_store_put(io, url, &(slab_put){.pieces = pieces, .count = count, .sync = true},
                          err);
}

/* Copies the text from `*at` on, as far as an array's length, and puts the new one in its place. */
static void copy_resized(slab_json_token array, int axis, int64_t length, const char **at,
                         slab_buf *out)
{
    for (slab_json_items items = slab_json_token_items(slab_json_token_get(array, "shape"));
         slab_json_items_next(&items);) {
        if (items.count != (size_t)axis + 1) continue;
        slab_buf_add(out, *at, (size_t)(items.value.data - *at));
        slab_buf_printf(out, "%" PRId64, length);
        *at = items.value.data + items.value.size;
    }
}

static slab_status resize_array(const slab_append *append, const slab_io *io,
                                const slab_output *output, const char *name, slab_error *err)
{
    document array = {0};
    slab_buf text = {0};
    slab_status rc = load(append, io, output->var->name, name, &array, err);
    if (rc == SLAB_OK) {
        const char *at = array.text.data;
        copy_resized(array.root, output->tail->axis, append->new_length, &at, &text);
        slab_buf_text(&text, at);
        rc = slab_buf_status(&text, err);
    }
    if (rc == SLAB_OK && strcmp(text.data, array.text.data) != 0)
        rc = save(append, io, array.url, &(struct slab_piece){text.data, text.size}, 1, err);
    slab_buf_release(&text);
    release(&array);
    return rc;
}

/* Makes the root's new text without the mark, which belongs at `*place`. Nothing if the store has
 * no consolidated metadata. */
static slab_status resize_root(const slab_append *append, const slab_outputs *outputs,
                               const document *root, bool v3, slab_buf *out, size_t *place,
                               slab_error *err)
{
    slab_json_token holder =
        v3 ? slab_json_token_get(root->root, "consolidated_metadata") : root->root;
    if (slab_json_token_type(holder) != '{') return SLAB_OK;
    const char *at = holder.data + 1;
    *place = (size_t)(at - root->text.data);
    slab_buf_add(out, root->text.data, *place);
    if (strncmp(at, MARK, strlen(MARK)) == 0) at += strlen(MARK);
    slab_buf key = {0};
    for (slab_json_items items = slab_json_token_items(slab_json_token_get(holder, "metadata"));
         slab_json_items_next(&items);) {
        for (const slab_output *output = outputs->items; output < outputs->items + outputs->count;
             output++) {
            slab_buf_truncate(&key, 0);
            slab_buf_printf(&key, "%s%s", output->var->name, v3 ? "" : "/.zarray");
            if (!key.failed && slab_json_token_is(items.name, key.data))
                copy_resized(items.value, output->tail->axis, append->new_length, &at, out);
        }
    }
    slab_buf_text(out, at);
    out->failed |= key.failed;
    slab_buf_release(&key);
    return slab_buf_status(out, err);
}

slab_status slab_append_resize(const slab_append *append, const slab_writer *writer,
                               slab_error *err)
{
    const slab_io *io = &writer->io;
    const slab_outputs *outputs = &writer->outputs;
    bool v3 = strcmp(append->store->format, "zarr3") == 0;
    document root = {0};
    slab_buf text = {0};
    size_t place = 0;
    slab_status rc = load(append, io, "", v3 ? "zarr.json" : ".zmetadata", &root, err);
    if (rc == SLAB_OK)
        rc = resize_root(append, outputs, &root, v3, &text, &place, err);
    else if (rc == SLAB_ERR_NOT_FOUND)
        rc = SLAB_OK;
    bool changes = rc == SLAB_OK && text.size && strcmp(text.data, root.text.data) != 0;
    if (changes)
        rc = save(append, io, root.url,
                  (struct slab_piece[]){{text.data, place},
                                        {MARK, strlen(MARK)},
                                        {text.data + place, text.size - place}},
                  3, err);
    for (int last = 0; last < 2; last++) {
        for (size_t i = 0; rc == SLAB_OK && i < outputs->count; i++)
            if ((outputs->items[i].var == append->labels.var) == last)
                rc =
                    resize_array(append, io, &outputs->items[i], v3 ? "zarr.json" : ".zarray", err);
    }
    if (changes && rc == SLAB_OK)
        rc = save(append, io, root.url, &(struct slab_piece){text.data, text.size}, 1, err);
    slab_buf_release(&text);
    release(&root);
    return rc;
}
