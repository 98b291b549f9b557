#include "rechunk/metadata.h"

#include "base/mem.h"
#include "format/zarr/zarr.h"
#include "manifest/chunk_key.h"
#include "rechunk/attributes.h"
#include "rechunk/data_type.h"
#include "rechunk/json_text.h"

#include <stdlib.h>

bool slab_is_document(const char *key)
{
    const char *slash = strrchr(key, '/');
    for (size_t i = 0; i < SLAB_ZARR_DOC_COUNT; i++) {
        if (strcmp(slash ? slash + 1 : key, slab_zarr_doc_names[i]) == 0) return true;
    }
    return false;
}

char *slab_object_url_of(const char *root, const slab_output *output, const int64_t *position)
{
    slab_layout layout = {.rank = output->subset->rank,
                          .keys = output->keys == SLAB_OUTPUT_KEYS_V2 ? SLAB_KEYS_V2 : SLAB_KEYS_V3,
                          .separator = output->keys == SLAB_OUTPUT_KEYS_V3 ? '/' : '.'};
    int64_t cell[SLAB_MAX_RANK];
    for (int axis = 0; axis < layout.rank; axis++)
        cell[axis] = position[axis] / output->object[axis];
    const char *name = output->var->name;
    slab_buf url = {0};
    slab_buf_printf(&url, "%s/%s%s", root, name, *name ? "/" : "");
    slab_chunk_key_append(&layout, cell, &url);
    if (url.failed) slab_buf_release(&url);
    return url.data;
}

static void put_array_v2(slab_buf *out, const slab_output *output, slab_compressor compressor)
{
    slab_dtype type = output->type;
    slab_buf_text(out, "{\"zarr_format\": 2, \"shape\": ");
    slab_json_put_shape(out, output->shape, output->subset->rank);
    slab_buf_text(out, ", \"chunks\": ");
    slab_json_put_shape(out, output->chunk, output->subset->rank);
    slab_buf_text(out, ", \"dtype\": ");
    slab_zarr_put_type(out, type, output->var->storage.fields, 2);
    slab_buf_text(out, ", \"fill_value\": ");
    if (output->masked)
        slab_zarr_put_fill(out, type, output->fill);
    else
        slab_buf_text(out, "null");
    slab_buf_printf(out, ", \"order\": \"C\", \"dimension_separator\": \".\", \"filters\": %s",
                    type.kind == SLAB_KIND_STRING ? "[{\"id\": \"vlen-utf8\"}]"
                    : type.kind == SLAB_KIND_BLOB ? "[{\"id\": \"vlen-bytes\"}]"
                                                  : "null");
    slab_buf_text(out, ", \"compressor\": ");
    if (compressor.id == SLAB_COMPRESS_NONE)
        slab_buf_text(out, "null}");
    else if (!slab_compressor_is_blosc(compressor))
        slab_buf_printf(out, "{\"id\": \"%s\", \"level\": %d}}", slab_compressor_name(compressor),
                        compressor.level);
    else
        slab_buf_printf(out,
                        "{\"id\": \"blosc\", \"cname\": \"%s\", \"clevel\": %d, \"shuffle\": 1, "
                        "\"blocksize\": 0}}",
                        slab_compressor_name(compressor), compressor.level);
}

#define LITTLE_ENDIAN_BYTES "{\"name\": \"bytes\", \"configuration\": {\"endian\": \"little\"}}"

static void put_codecs_v3(slab_buf *out, slab_dtype type, slab_compressor compressor)
{
    if (slab_dtype_is_variable(type))
        slab_buf_printf(out, "[{\"name\": \"vlen-%s\", \"configuration\": {}}",
                        type.kind == SLAB_KIND_STRING ? "utf8" : "bytes");
    else
        slab_buf_text(out, "[" LITTLE_ENDIAN_BYTES);
    if (compressor.id == SLAB_COMPRESS_ZSTD)
        slab_buf_printf(
            out, ", {\"name\": \"zstd\", \"configuration\": {\"level\": %d, \"checksum\": true}}",
            compressor.level);
    else if (compressor.id == SLAB_COMPRESS_GZIP)
        slab_buf_printf(out, ", {\"name\": \"gzip\", \"configuration\": {\"level\": %d}}",
                        compressor.level);
    else if (compressor.id == SLAB_COMPRESS_ZLIB)
        slab_buf_printf(out, ", {\"name\": \"numcodecs.zlib\", \"configuration\": {\"level\": %d}}",
                        compressor.level);
    else if (compressor.id != SLAB_COMPRESS_NONE)
        slab_buf_printf(out,
                        ", {\"name\": \"blosc\", \"configuration\": {\"cname\": \"%s\", "
                        "\"clevel\": %d, \"shuffle\": \"shuffle\", \"typesize\": %u, "
                        "\"blocksize\": 0}}",
                        slab_compressor_name(compressor), compressor.level,
                        slab_dtype_is_variable(type) || type.size > 255 ? 1 : type.size);
    slab_buf_text(out, "]");
}

static void put_array_v3(slab_buf *out, const slab_output *output, slab_compressor compressor)
{
    slab_buf_text(out, "{\"zarr_format\": 3, \"node_type\": \"array\", \"shape\": ");
    slab_json_put_shape(out, output->shape, output->subset->rank);
    slab_buf_text(out, ", \"data_type\": ");
    slab_zarr_put_type(out, output->type, output->var->storage.fields, 3);
    slab_buf_text(
        out, ", \"chunk_grid\": {\"name\": \"regular\", \"configuration\": {\"chunk_shape\": ");
    slab_json_put_shape(out, output->object, output->subset->rank);
    slab_buf_printf(out,
                    "}}, \"chunk_key_encoding\": {\"name\": \"%s\", \"configuration\": "
                    "{\"separator\": \"%c\"}}, \"fill_value\": ",
                    output->keys == SLAB_OUTPUT_KEYS_V2 ? "v2" : "default",
                    output->keys == SLAB_OUTPUT_KEYS_V3 ? '/' : '.');
    slab_zarr_put_fill(out, output->type, output->fill);
    slab_buf_text(out, ", \"codecs\": ");
    if (output->sharded) {
        slab_buf_text(out,
                      "[{\"name\": \"sharding_indexed\", \"configuration\": {\"chunk_shape\": ");
        slab_json_put_shape(out, output->chunk, output->rank);
        slab_buf_text(out, ", \"codecs\": ");
    }
    put_codecs_v3(out, output->type, compressor);
    if (output->sharded)
        slab_buf_printf(out,
                        ", \"index_codecs\": [" LITTLE_ENDIAN_BYTES
                        ", {\"name\": \"crc32c\"}], \"index_location\": \"%s\"}}]",
                        output->index_at_end ? "end" : "start");
    if (output->var->dims && !output->scalar) {
        slab_buf_text(out, ", \"dimension_names\": ");
        slab_zarr_put_dims(out, output);
    }
    slab_buf_text(out, ", \"attributes\": ");
    slab_zarr_put_attrs(out, output->attrs, output, 3);
    slab_buf_text(out, "}");
}

/* Adds an empty document. If there is no memory it is `lost`, whose `failed` is then set. */
static slab_buf *add(slab_documents *documents, const char *node, const char *name, slab_buf *lost)
{
    char *key = slab_sprintf("%s%s%s", node, *node ? "/" : "", name);
    if (!key || slab_grow(&documents->items, &documents->capacity, documents->count + 1,
                          sizeof *documents->items, NULL) != SLAB_OK) {
        slab_free(key);
        lost->failed = true;
        return lost;
    }
    documents->items[documents->count] = (struct slab_document){.key = key};
    return &documents->items[documents->count++].text;
}

/* By depth and then by name, which keeps the members of each group together. Before version 3.5,
 * zarr-python loses members that are apart. */
static int by_place(const void *a, const void *b)
{
    const char *keys[] = {((const struct slab_document *)a)->key,
                          ((const struct slab_document *)b)->key};
    int depths[2] = {0};
    for (int i = 0; i < 2; i++) {
        for (const char *at = keys[i]; *at; at++) depths[i] += *at == '/';
    }
    return depths[0] != depths[1] ? depths[0] - depths[1] : strcmp(keys[0], keys[1]);
}

/* The first `count` documents by key, or in Zarr 3 by node. */
static void put_consolidated(slab_buf *out, const slab_documents *documents, size_t count,
                             int zarr_format)
{
    struct slab_document *sorted = slab_memdup(documents->items, count * sizeof *sorted);
    if (!sorted) {
        out->failed = true;
        return;
    }
    qsort(sorted, count, sizeof *sorted, by_place);
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(sorted[i].key) - (zarr_format == 3 ? strlen("/zarr.json") : 0);
        slab_buf_text(out, i ? ",\n" : "\n");
        slab_json_put_text(out, sorted[i].key, size, SLAB_JSON_ASCII);
        slab_buf_text(out, ": ");
        slab_buf_add(out, sorted[i].text.data, sorted[i].text.size);
    }
    slab_free(sorted);
}

static void add_group(slab_documents *documents, const slab_group *group, int zarr_format,
                      slab_buf *lost)
{
    bool root = !*group->name;
    slab_buf *out = add(documents, group->name, zarr_format == 3 ? "zarr.json" : ".zattrs", lost);
    if (zarr_format == 3)
        slab_buf_text(out, "{\"zarr_format\": 3, \"node_type\": \"group\", \"attributes\": ");
    slab_zarr_put_attrs(out, group->attrs, NULL, zarr_format);
    if (zarr_format == 3) {
        if (root && !lost->failed) {
            slab_buf_text(out, ", \"consolidated_metadata\": {\"kind\": \"inline\", "
                               "\"must_understand\": false, \"metadata\": {");
            put_consolidated(out, documents, documents->count - 1, 3);
            slab_buf_text(out, "}}");
        }
        slab_buf_text(out, "}");
        return;
    }
    if (root) {
        out = add(documents, "", ".zmetadata", lost);
        slab_buf_text(out, "{\"zarr_consolidated_format\": 1, \"metadata\": {");
        if (!lost->failed) put_consolidated(out, documents, documents->count - 1, 2);
        slab_buf_text(out, ",\n\".zgroup\": {\"zarr_format\": 2}}}");
    }
    slab_buf_text(add(documents, group->name, ".zgroup", lost), "{\"zarr_format\": 2}");
}

slab_status slab_documents_make(const slab_outputs *outputs, slab_documents *out, slab_error *err)
{
    slab_buf lost = {0};
    for (size_t i = 0; i < outputs->count; i++) {
        const slab_output *output = &outputs->items[i];
        const char *name = output->var->name;
        if (outputs->zarr_format == 3) {
            put_array_v3(add(out, name, "zarr.json", &lost), output, output->compressor);
        } else {
            slab_zarr_put_attrs(add(out, name, ".zattrs", &lost), output->attrs, output, 2);
            put_array_v2(add(out, name, ".zarray", &lost), output, output->compressor);
        }
    }
    for (size_t i = outputs->group_count; i-- > 0;) {
        out->first_of_root = out->count;
        add_group(out, &outputs->groups[i], outputs->zarr_format, &lost);
    }
    bool failed = lost.failed;
    slab_buf_release(&lost);
    for (size_t i = 0; i < out->count; i++) failed |= out->items[i].text.failed;
    return failed ? slab_fail_memory(err) : SLAB_OK;
}

void slab_documents_release(slab_documents *documents)
{
    for (size_t i = 0; i < documents->count; i++) {
        slab_free(documents->items[i].key);
        slab_buf_release(&documents->items[i].text);
    }
    slab_free(documents->items);
    *documents = (slab_documents){0};
}
