#include "codec/vlen.h"

#include "base/bytes.h"
#include "base/json_read.h"
#include "base/mem.h"
#include "base/utf8.h"

bool slab_string_make(slab_string *out, const uint8_t *element, slab_dtype type)
{
    if (slab_dtype_is_variable(type)) {
        memcpy(out, element, sizeof *out);
        out->data = slab_memdup(out->data, out->size);
        return out->data != NULL;
    }
    size_t word = slab_dtype_word(type), size = type.size;
    while (size && slab_load_le(element + size - word, (int)word) == 0) size -= word;
    *out = (slab_string){slab_memdup(element, size), size};
    if (!out->data || word == 1) return out->data != NULL;
    out->size = 0;
    for (size_t at = 0; at < size; at += 4)
        out->size +=
            slab_utf8_encode((uint32_t)slab_load_le(element + at, 4), out->data + out->size);
    out->data[out->size] = '\0';
    return true;
}

slab_status slab_strings_put_counted(slab_buf *out, const slab_string *strings, size_t count,
                                     slab_error *err)
{
    bool fits = count <= UINT32_MAX;
    slab_buf_le(out, count, 4);
    for (size_t i = 0; fits && i < count; i++) {
        fits = strings[i].size <= UINT32_MAX;
        slab_buf_le(out, strings[i].size, 4);
        if (fits) slab_buf_add(out, strings[i].data, strings[i].size);
    }
    if (!fits) return slab_fail(err, SLAB_ERR_UNSUPPORTED, "a string is too long for Zarr");
    return slab_buf_status(out, err);
}

slab_status slab_strings_counted(char *data, size_t size, size_t count, slab_string *out,
                                 slab_error *err)
{
    slab_cursor cursor = slab_cursor_over(data, size);
    size_t declared = slab_cursor_le(&cursor, 4);
    if (!cursor.failed && declared != count)
        return slab_fail(err, SLAB_ERR_FORMAT, "it holds %zu strings instead of %zu", declared,
                         count);
    for (size_t i = 0; i < count && !cursor.failed; i++) {
        size_t length = slab_cursor_le(&cursor, 4);
        out[i] = (slab_string){(char *)slab_cursor_take(&cursor, length), length};
    }
    if (cursor.failed || slab_cursor_left(&cursor))
        return slab_fail(err, SLAB_ERR_FORMAT, "its strings are truncated or corrupt");
    return SLAB_OK;
}

typedef struct flatten_ctx {
    slab_arena *arena;
    slab_string *out;
    size_t left;
    slab_buf text;
} flatten_ctx;

static slab_status flatten(flatten_ctx *ctx, slab_json_token value, slab_error *err)
{
    char type = slab_json_token_type(value);
    if (type == '[') {
        for (slab_json_items items = slab_json_token_items(value); slab_json_items_next(&items);)
            SLAB_TRY(flatten(ctx, items.value, err));
        return SLAB_OK;
    }
    if (type && type != '"')
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "an element is not a string");
    if (ctx->left == 0) return slab_fail(err, SLAB_ERR_FORMAT, "it holds too many strings");
    slab_buf_truncate(&ctx->text, 0);
    if (type) slab_json_token_unquote(value, &ctx->text);
    SLAB_TRY(slab_buf_status(&ctx->text, err));
    *ctx->out =
        (slab_string){slab_arena_dup(ctx->arena, ctx->text.data, ctx->text.size), ctx->text.size};
    ctx->left--;
    return (ctx->out++)->data ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_strings_json(const char *data, size_t size, size_t count, slab_arena *arena,
                              slab_string *out, slab_error *err)
{
    slab_json_scanner scan = slab_json_scanner_over(data, size);
    slab_json_token list = slab_json_next_value(&scan);
    slab_json_peek(&scan);
    if (!scan.problem && scan.at != scan.end) scan.problem = "more text follows the value";
    if (scan.problem) return slab_json_fail(&scan, data, 0, err);
    /* The last two items are the type and the shape. */
    size_t length = slab_json_token_type(list) == '[' ? slab_json_token_count(list) : 0;
    flatten_ctx ctx = {.arena = arena, .out = out, .left = count};
    slab_status rc = SLAB_OK;
    for (slab_json_items items = slab_json_token_items(list);
         rc == SLAB_OK && items.count + 2 < length && slab_json_items_next(&items);)
        rc = flatten(&ctx, items.value, err);
    slab_buf_release(&ctx.text);
    if (rc == SLAB_OK && ctx.left)
        return slab_fail(err, SLAB_ERR_FORMAT, "it holds too few strings");
    return rc;
}
