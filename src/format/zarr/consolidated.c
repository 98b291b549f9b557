#include "format/zarr/consolidated.h"

static bool same(slab_json_token a, slab_json_token b, const char *left_out, slab_buf *text)
{
    if (a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0)) return true;
    return slab_hash_equal(slab_zarr_hash(a, left_out, text), slab_zarr_hash(b, left_out, text));
}

static slab_json_token array_document(const slab_zarr_node *node)
{
    return node->docs[node->docs[SLAB_ZARR_JSON].data ? SLAB_ZARR_JSON : SLAB_ZARR_ARRAY];
}

/* Whether two arrays of one group differ in the length of a dimension. */
static slab_status find_uneven(const slab_zarr_tree *tree, bool *uneven, slab_error *err)
{
    slab_dict lengths = {0};
    slab_status rc = SLAB_OK;
    *uneven = false;
    for (const slab_zarr_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        slab_json_token doc = array_document(node);
        slab_json_token names = slab_json_token_get(doc, "dimension_names");
        if (!names.data)
            names = slab_json_token_get(node->docs[SLAB_ZARR_ATTRS], "_ARRAY_DIMENSIONS");
        slab_json_items dims = slab_json_token_items(names);
        slab_json_items shape = slab_json_token_items(slab_json_token_get(doc, "shape"));
        for (uint64_t length, known;
             rc == SLAB_OK && slab_json_items_next(&dims) && slab_json_items_next(&shape);) {
            if (!slab_json_token_type(dims.value) || !slab_json_token_uint(shape.value, &length))
                continue;
            slab_hash key =
                slab_hash_more((slab_hash){node->parent, 0}, dims.value.data, dims.value.size);
            *uneven |= slab_dict_get(&lengths, &key, sizeof key, &known) && known != length;
            rc = slab_dict_put(&lengths, &key, sizeof key, length, err);
        }
    }
    slab_dict_release(&lengths);
    return rc;
}

static bool has_only_grown(slab_json_token before, slab_json_token after, slab_buf *text)
{
    slab_json_items was = slab_json_token_items(slab_json_token_get(before, "shape"));
    slab_json_items is = slab_json_token_items(slab_json_token_get(after, "shape"));
    for (uint64_t a, b; slab_json_items_next(&was);) {
        if (!slab_json_items_next(&is) || !slab_json_token_uint(was.value, &a) ||
            !slab_json_token_uint(is.value, &b) || b < a)
            return false;
    }
    return same(before, after, "shape", text);
}

slab_status slab_zarr_consolidated_update(slab_zarr_tree *copy, const slab_zarr_tree *own,
                                          slab_error *err)
{
    /* While an append has lengthened only some arrays, the copy has the last complete state. */
    bool appending;
    SLAB_TRY(find_uneven(own, &appending, err));
    slab_buf text = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0, place; rc == SLAB_OK && i < own->count; i++) {
        const slab_zarr_node *from = &own->nodes[i];
        rc = slab_zarr_tree_node(copy, from->path, strlen(from->path), &place, err);
        if (rc != SLAB_OK) break;
        slab_json_token *docs = copy->nodes[place].docs;
        if (slab_zarr_node_is_group(from)) docs[SLAB_ZARR_ARRAY] = (slab_json_token){0};
        for (slab_zarr_doc doc = 0; doc < SLAB_ZARR_DOC_COUNT; doc++) {
            if (!from->docs[doc].data || same(docs[doc], from->docs[doc], NULL, &text)) continue;
            bool describes_array = from->docs[doc].data == array_document(from).data;
            if (!(appending && describes_array &&
                  has_only_grown(docs[doc], from->docs[doc], &text)))
                docs[doc] = from->docs[doc];
        }
    }
    if (rc == SLAB_OK) rc = slab_buf_status(&text, err);
    slab_buf_release(&text);
    return rc;
}
