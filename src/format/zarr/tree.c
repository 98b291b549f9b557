/* The tree of metadata documents. */
#include "base/mem.h"
#include "base/utf8.h"
#include "format/signatures.h"
#include "format/zarr/array.h"

/* Paths become parts of urls, so they must stay inside the store. */
static bool valid_name(const char *name, size_t size)
{
    if (size == 0 || (size <= 2 && memcmp(name, "..", size) == 0)) return false;
    for (size_t at = 0; at < size;) {
        int length = slab_utf8_length((const uint8_t *)name + at, size - at);
        if (length < 0 || !name[at]) return false;
        at += (size_t)length;
    }
    return true;
}

slab_status slab_zarr_tree_node(slab_zarr_tree *tree, const char *path, size_t size, size_t *index,
                                slab_error *err)
{
    if (size > SLAB_MAX_PATH)
        return slab_fail(err, SLAB_ERR_FORMAT, "a path is longer than the limit of %d bytes",
                         SLAB_MAX_PATH);
    uint64_t known;
    if (slab_dict_get(&tree->by_path, path, size, &known)) {
        *index = known;
        return SLAB_OK;
    }
    slab_zarr_node node = {0};
    if (size) {
        const char *slash = memrchr(path, '/', size);
        const char *name = slash ? slash + 1 : path;
        if (slash == path || !valid_name(name, size - (size_t)(name - path)))
            return slab_fail(err, SLAB_ERR_FORMAT, "\"%.*s\" is not a valid path in a Zarr store",
                             (int)size, path);
        SLAB_TRY(slab_zarr_tree_node(tree, path, slash ? slash - path : 0, &node.parent, err));
        node.depth = tree->nodes[node.parent].depth + 1;
    }
    /* An array may lie in the deepest group. */
    if (node.depth > SLAB_MAX_GROUP_DEPTH + 1)
        return slab_fail(err, SLAB_ERR_FORMAT, "groups are nested deeper than the limit of %d",
                         SLAB_MAX_GROUP_DEPTH);
    if (tree->count > SLAB_MAX_VARS)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "there are more arrays and groups than the limit of %d", SLAB_MAX_VARS);
    if (!(node.path = slab_arena_dup(&tree->arena, path, size))) return slab_fail_memory(err);
    SLAB_TRY(slab_grow(&tree->nodes, &tree->capacity, tree->count + 1, sizeof node, err));
    SLAB_TRY(slab_dict_put(&tree->by_path, path, size, tree->count, err));
    tree->nodes[ *index = tree->count++] = node;
    return SLAB_OK;
}

/* Puts a document's key before the message of a failure. */
static slab_status name_document(const slab_zarr_node *node, slab_zarr_doc doc, slab_status rc,
                                 slab_error *err)
{
    if (rc != SLAB_OK)
        slab_error_prefix(err, "%s%s%s", node->path, *node->path ? "/" : "",
                          slab_zarr_doc_names[doc]);
    return rc;
}

slab_status slab_zarr_tree_put(slab_zarr_tree *tree, size_t node, slab_zarr_doc doc, slab_buf *text,
                               slab_error *err)
{
    SLAB_TRY(slab_buf_status(text, err));
    slab_zarr_node *at = &tree->nodes[node];
    slab_json_token token;
    slab_status rc = slab_json_token_parse(text->data, text->size, &token, err);
    const char *other =
        rc == SLAB_OK ? NULL : slab_signature_problem((uint8_t *)text->data, text->size);
    if (other) rc = slab_fail(err, SLAB_ERR_FORMAT, "%s", other);
    SLAB_TRY(name_document(at, doc, rc, err));
    char *data = text->data;
    *text = (slab_buf){0};
    if (!slab_arena_adopt(&tree->arena, data)) return slab_fail_memory(err);
    at->docs[doc] = token;
    return SLAB_OK;
}

/* The node that holds the document `key`. */
static slab_status node_of_key(slab_zarr_tree *tree, const char *key, size_t size, size_t *node,
                               slab_error *err)
{
    const char *slash = memrchr(key, '/', size);
    return slab_zarr_tree_node(tree, key, slash ? slash - key : 0, node, err);
}

slab_status slab_zarr_tree_put_key(slab_zarr_tree *tree, const char *key, slab_buf *text,
                                   slab_error *err)
{
    size_t node, size = strlen(key);
    SLAB_TRY(node_of_key(tree, key, size, &node, err));
    return slab_zarr_tree_put(tree, node, slab_zarr_doc_of(key, size), text, err);
}

static slab_status add_consolidated(slab_zarr_tree *tree, const slab_buf *key,
                                    slab_json_token value, slab_error *err)
{
    SLAB_TRY(slab_buf_status(key, err));
    slab_zarr_doc doc = slab_zarr_doc_of(key->data, key->size);
    if (doc == SLAB_ZARR_DOC_COUNT) return SLAB_OK;
    size_t node;
    SLAB_TRY(node_of_key(tree, key->data, key->size, &node, err));
    if (slab_json_token_type(value) == '{') {
        tree->nodes[node].docs[doc] = value;
        return SLAB_OK;
    }
    if (slab_json_token_type(value) != '"')
        return slab_fail(err, SLAB_ERR_FORMAT, "%s is not a JSON object", key->data);
    slab_buf text = {0}; /* early versions of zarr-python quote each document */
    slab_json_token_unquote(value, &text);
    slab_status rc = slab_zarr_tree_put(tree, node, doc, &text, err);
    slab_buf_release(&text);
    return rc;
}

slab_status slab_zarr_tree_expand(slab_zarr_tree *tree, size_t node, bool *consolidated,
                                  slab_error *err)
{
    const slab_zarr_node top = tree->nodes[node];
    slab_zarr_doc doc = top.docs[SLAB_ZARR_JSON].data ? SLAB_ZARR_JSON : SLAB_ZARR_METADATA;
    slab_json_token holder = top.docs[doc];
    if (doc == SLAB_ZARR_JSON) holder = slab_json_token_get(holder, "consolidated_metadata");
    *consolidated = slab_json_token_type(holder) != '\0';
    if (!*consolidated) return SLAB_OK;
    slab_json_token members = slab_json_token_get(holder, "metadata");
    slab_status rc = SLAB_OK;
    if (slab_json_token_type(members) != '{')
        rc = slab_fail(err, SLAB_ERR_FORMAT, "the consolidated \"metadata\" is not an object");
    slab_buf key = {0};
    for (slab_json_items items = slab_json_token_items(members);
         rc == SLAB_OK && slab_json_items_next(&items);) {
        slab_buf_truncate(&key, 0);
        if (*top.path) slab_buf_printf(&key, "%s/", top.path);
        slab_json_token_unquote(items.name, &key);
        if (doc == SLAB_ZARR_JSON) slab_buf_text(&key, "/zarr.json");
        rc = add_consolidated(tree, &key, items.value, err);
    }
    slab_buf_release(&key);
    return name_document(&top, doc, rc, err);
}

static slab_status add_group(const slab_zarr_node *node, slab_manifest *manifest, slab_error *err)
{
    static const char *const known[] = {"zarr_format", "node_type", "attributes",
                                        "consolidated_metadata", NULL};
    slab_json_token attrs = node->docs[SLAB_ZARR_ATTRS], doc = node->docs[SLAB_ZARR_JSON];
    if (doc.data) {
        if (!slab_zarr_node_is_group(node))
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "node_type must be \"array\" or \"group\", not %s",
                             slab_json_token_show(slab_json_token_get(doc, "node_type")).text);
        SLAB_TRY(slab_zarr_check_members(doc, 3, known, err));
        attrs = slab_json_token_get(doc, "attributes");
    } else if (node->docs[SLAB_ZARR_GROUP].data) {
        SLAB_TRY(slab_zarr_check_members(node->docs[SLAB_ZARR_GROUP], 2, known, err));
    }
    slab_group group = {.name = slab_arena_strdup(&manifest->arena, node->path)};
    if (!group.name) return slab_fail_memory(err);
    SLAB_TRY(slab_zarr_group_attrs(&manifest->arena, attrs, &group.attrs, err));
    return slab_manifest_add_group(manifest, &group, err);
}

/* Whether one path is the other or lies below it. */
static bool related(const char *a, const char *b)
{
    if (!*a || !*b) return true;
    while (*a && *a == *b) a++, b++;
    return (!*a && (!*b || *b == '/')) || (!*b && *a == '/');
}

slab_status slab_zarr_tree_build(const slab_zarr_tree *tree, const char *group,
                                 const slab_source *source, slab_manifest *manifest,
                                 slab_error *err)
{
    bool *is_group = slab_calloc(tree->count, sizeof *is_group);
    if (!is_group) return slab_fail_memory(err);
    bool by_netcdf = tree->count && slab_zarr_by_netcdf(tree->nodes);
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < tree->count; i++) {
        const slab_zarr_node *node = &tree->nodes[i];
        if ((i && !is_group[node->parent]) || (group && !related(node->path, group))) continue;
        is_group[i] = !slab_zarr_node_is_array(node);
        slab_zarr_doc doc = node->docs[SLAB_ZARR_JSON].data ? SLAB_ZARR_JSON
                            : is_group[i]                   ? SLAB_ZARR_GROUP
                                                            : SLAB_ZARR_ARRAY;
        rc = is_group[i] ? add_group(node, manifest, err)
                         : slab_zarr_add_array(node, by_netcdf, source, manifest, err);
        if (name_document(node, doc, rc, err) == SLAB_OK) rc = slab_check_cancel(err);
    }
    slab_free(is_group);
    return rc;
}

void slab_zarr_tree_release(slab_zarr_tree *tree)
{
    slab_arena_release(&tree->arena);
    slab_dict_release(&tree->by_path);
    slab_free(tree->nodes);
    *tree = (slab_zarr_tree){0};
}
