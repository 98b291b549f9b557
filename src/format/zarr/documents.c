/* Looking into metadata documents. */
#include "format/zarr/array.h"

#include "base/checked.h"

#include <inttypes.h>

const char *const slab_zarr_doc_names[] = {"zarr.json", ".zmetadata", ".zarray", ".zgroup",
                                           ".zattrs"};

slab_zarr_doc slab_zarr_doc_of(const char *key, size_t size)
{
    const char *slash = memrchr(key, '/', size);
    const char *name = slash ? slash + 1 : key;
    size -= (size_t)(name - key);
    slab_zarr_doc doc = 0;
    while (doc < SLAB_ZARR_DOC_COUNT && (size != strlen(slab_zarr_doc_names[doc]) ||
                                         memcmp(name, slab_zarr_doc_names[doc], size) != 0))
        doc++;
    return doc;
}

static bool has_node_type(const slab_zarr_node *node, const char *type)
{
    return slab_json_token_is(slab_json_token_get(node->docs[SLAB_ZARR_JSON], "node_type"), type);
}

bool slab_zarr_node_is_array(const slab_zarr_node *node)
{
    if (node->docs[SLAB_ZARR_JSON].data) return has_node_type(node, "array");
    return node->docs[SLAB_ZARR_ARRAY].data;
}

bool slab_zarr_node_is_group(const slab_zarr_node *node)
{
    if (node->docs[SLAB_ZARR_JSON].data) return has_node_type(node, "group");
    return node->docs[SLAB_ZARR_GROUP].data && !node->docs[SLAB_ZARR_ARRAY].data;
}

slab_json_token slab_zarr_member(const slab_zarr_array *array, const char *name)
{
    if (array->member_count > SLAB_COUNT(array->members))
        return slab_json_token_get(array->doc, name);
    for (size_t i = array->member_count; i--;) {
        if (slab_json_token_is(array->members[i][0], name)) return array->members[i][1];
    }
    return (slab_json_token){0};
}

slab_status slab_zarr_named_of(slab_json_token token, const char *what, slab_zarr_named *out,
                               slab_error *err)
{
    slab_json_token name =
        slab_json_token_type(token) == '"' ? token : slab_json_token_get(token, "name");
    *out =
        (slab_zarr_named){slab_json_token_word(name), slab_json_token_get(token, "configuration")};
    char config = slab_json_token_type(out->config);
    if (slab_json_token_type(name) == '"' && (!config || config == '{')) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "%s must be a name, or a name and a configuration, not %s", what,
                     slab_json_token_show(token).text);
}

slab_status slab_zarr_lengths(slab_arena *arena, slab_json_token list, const char *what, int rank,
                              int64_t least, int64_t **out, slab_error *err)
{
    if (!(*out = slab_arena_alloc(arena, (size_t)rank, sizeof **out))) return slab_fail_memory(err);
    bool valid = slab_json_token_type(list) == '[' && slab_json_token_count(list) == (size_t)rank;
    for (slab_json_items items = slab_json_token_items(list);
         valid && slab_json_items_next(&items);) {
        int64_t *length = *out + items.count - 1;
        valid = slab_json_token_int(items.value, length) && *length >= least;
    }
    if (valid) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "%s must list a whole number of at least %" PRId64 " for each axis, not %s",
                     what, least, slab_json_token_show(list).text);
}

slab_status slab_zarr_check_members(slab_json_token doc, int version, const char *const *known,
                                    slab_error *err)
{
    slab_json_token format = slab_json_token_get(doc, "zarr_format");
    int64_t number;
    if (!slab_json_token_int(format, &number) || number != version)
        return slab_fail(err, SLAB_ERR_FORMAT, "zarr_format must be %d, not %s", version,
                         slab_json_token_show(format).text);
    for (slab_json_items items = slab_json_token_items(doc);
         version == 3 && slab_json_items_next(&items);) {
        const char *const *name = known;
        while (*name && !slab_json_token_is(items.name, *name)) name++;
        if (!*name &&
            slab_json_token_type(slab_json_token_get(items.value, "must_understand")) != 'f')
            return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the extension %s is not supported",
                             slab_json_token_show(items.name).text);
    }
    return SLAB_OK;
}

slab_hash slab_zarr_hash(slab_json_token value, const char *left_out, slab_buf *text)
{
    char type = slab_json_token_type(value);
    slab_hash hash = slab_hash_of(&type, 1);
    for (slab_json_items items = slab_json_token_items(value); slab_json_items_next(&items);) {
        if (items.named && left_out && slab_json_token_is(items.name, left_out)) continue;
        slab_hash item = slab_zarr_hash(items.value, NULL, text);
        if (items.named) {
            item = slab_hash_more(slab_zarr_hash(items.name, NULL, text), &item, sizeof item);
            hash = (slab_hash){hash.low + item.low, hash.high + item.high};
        } else {
            hash = slab_hash_more(hash, &item, sizeof item);
        }
    }
    if (!type || type == '{' || type == '[') return hash;
    double number;
    bool whole = strspn(slab_json_token_show(value).text, "-0123456789") == value.size;
    if (type != '"' && !whole && slab_json_token_double(value, &number))
        return slab_hash_of(&number, sizeof number);
    if (type != '"') return slab_hash_of(value.data, value.size);
    slab_buf_truncate(text, 0);
    slab_json_token_unquote(value, text);
    return slab_hash_more(hash, text->data, text->size);
}
