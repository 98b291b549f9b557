/* Layouts and unpack rules on the wire. Each reader follows its writer. Readers make sure that
 * every pointer has as many items as its users expect; sealing checks what the values mean. */
#include "manifest/serial/wire.h"

#include "codec/shard.h"

static void put_chain(slab_buf *out, slab_chain chain);
static slab_chain get_chain(slab_wire *wire, int depth);

static bool get_flag(slab_wire *wire)
{
    return slab_get_number(wire, 1);
}

static void put_optional(slab_buf *out, const void *data, size_t size)
{
    slab_put_bytes(out, data, data ? size : 0);
}

/* An aligned copy of exactly `size` bytes, or NULL. */
static const void *get_optional(slab_wire *wire, size_t size)
{
    size_t got;
    const uint8_t *data = slab_get_bytes(wire, &got);
    if (got == 0 || !slab_wire_require(wire, got == size)) return NULL;
    void *copy = slab_wire_alloc(wire, size, 1);
    return copy ? memcpy(copy, data, size) : NULL;
}

void slab_put_element(slab_buf *out, slab_dtype type, const void *element)
{
    if (!slab_dtype_is_variable(type)) {
        put_optional(out, element, type.size);
        return;
    }
    const slab_string *string = element;
    slab_put_number(out, string != NULL);
    if (string) slab_put_bytes(out, string->data, string->size);
}

const void *slab_get_element(slab_wire *wire, slab_dtype type)
{
    if (!slab_dtype_is_variable(type)) return get_optional(wire, type.size);
    if (!get_flag(wire)) return NULL;
    size_t size;
    const uint8_t *data = slab_get_bytes(wire, &size);
    slab_string *string = slab_wire_alloc(wire, 1, sizeof *string + size + 1);
    if (string) *string = (slab_string){memcpy(string + 1, data, size), size};
    return string;
}

static void put_index(slab_buf *out, const slab_shard_index *index, int rank)
{
    put_chain(out, index->chain);
    slab_put_number(out, index->big_endian);
    slab_put_number(out, index->at_start);
    put_optional(out, index->order, rank);
}

static void get_index(slab_wire *wire, slab_shard_index *index, int rank)
{
    index->chain = get_chain(wire, SLAB_MAX_SHARD_DEPTH);
    index->big_endian = get_flag(wire);
    index->at_start = get_flag(wire);
    index->order = get_optional(wire, rank);
    slab_wire_require(wire, !wire->in.failed && slab_shard_index_valid(index, rank));
}

static void put_shard_codec(slab_buf *out, const slab_shard_codec *shard)
{
    slab_put_number(out, shard->rank);
    slab_put_shape(out, shard->shape, shard->rank);
    slab_put_shape(out, shard->inner, shard->rank);
    put_optional(out, shard->inner_order, shard->rank);
    slab_put_number(out, shard->item_size);
    put_optional(out, shard->fill, shard->item_size);
    put_chain(out, shard->chain);
    put_index(out, &shard->index, shard->rank);
}

static const slab_shard_codec *get_shard_codec(slab_wire *wire, int depth)
{
    slab_wire_require(wire, depth < SLAB_MAX_SHARD_DEPTH);
    slab_shard_codec *shard = slab_wire_alloc(wire, 1, sizeof *shard);
    if (!shard) return NULL;
    shard->rank = (int)slab_get_number(wire, SLAB_MAX_RANK);
    shard->shape = slab_get_shape(wire, shard->rank);
    shard->inner = slab_get_shape(wire, shard->rank);
    shard->inner_order = get_optional(wire, shard->rank);
    shard->item_size = slab_get_number(wire, SLAB_MAX_ITEM_SIZE);
    shard->fill = get_optional(wire, shard->item_size);
    shard->chain = get_chain(wire, depth + 1);
    get_index(wire, &shard->index, shard->rank);
    return shard;
}

static bool has_types(const slab_codec *codec)
{
    const slab_codec_ops *ops = slab_codec_ops_of(codec);
    return ops && ops->role == SLAB_CODEC_ROLE_NUMBERS;
}

static bool has_params(const slab_codec *codec)
{
    const slab_codec_ops *ops = slab_codec_ops_of(codec);
    return ops && ops->params[0];
}

static void put_chain(slab_buf *out, slab_chain chain)
{
    slab_put_number(out, chain.count);
    for (int i = 0; i < chain.count; i++) {
        const slab_codec *codec = &chain.steps[i];
        slab_put_number(out, codec->id);
        slab_put_number(out, codec->item_size);
        slab_put_number(out, codec->at_start);
        for (int n = 0; has_params(codec) && n < SLAB_CODEC_PARAMS; n++)
            slab_put_number(out, codec->params[n]);
        if (codec->id == SLAB_CODEC_SHARD) put_shard_codec(out, codec->shard);
        if (!has_types(codec)) continue;
        slab_put_type(out, codec->decoded.type);
        slab_put_number(out, codec->decoded.big_endian);
        slab_put_type(out, codec->encoded.type);
        slab_put_number(out, codec->encoded.big_endian);
        slab_put_double(out, codec->scale);
        slab_put_double(out, codec->offset);
    }
}

static slab_chain get_chain(slab_wire *wire, int depth)
{
    int count = (int)slab_get_number(wire, SLAB_MAX_CODECS);
    slab_codec *steps = slab_wire_alloc(wire, count, sizeof *steps);
    for (int i = 0; i < count && !wire->in.failed; i++) {
        slab_codec *codec = &steps[i];
        codec->id = (slab_codec_id)slab_get_number(wire, UINT8_MAX);
        codec->item_size = slab_get_number(wire, UINT32_MAX);
        codec->at_start = get_flag(wire);
        for (int n = 0; has_params(codec) && n < SLAB_CODEC_PARAMS; n++)
            codec->params[n] = slab_get_number(wire, UINT32_MAX);
        if (codec->id == SLAB_CODEC_SHARD) codec->shard = get_shard_codec(wire, depth);
        if (!has_types(codec)) continue;
        codec->decoded.type = slab_get_type(wire);
        codec->decoded.big_endian = get_flag(wire);
        codec->encoded.type = slab_get_type(wire);
        codec->encoded.big_endian = get_flag(wire);
        codec->scale = slab_get_double(wire);
        codec->offset = slab_get_double(wire);
    }
    return (slab_chain){steps, count};
}

/* Positions go as differences, which repeat and so compress. */
static void put_edges(slab_buf *out, const slab_layout *layout)
{
    slab_put_number(out, layout->edges != NULL);
    for (int axis = 0; layout->edges && axis < layout->rank; axis++) {
        const slab_edges *edges = &layout->edges[axis];
        slab_put_number(out, edges->at != NULL);
        if (!edges->at) continue;
        slab_put_number(out, edges->count);
        for (int64_t i = 0; i < edges->count; i++)
            slab_put_number(out, edges->at[i + 1] - edges->at[i]);
    }
}

static const slab_edges *get_edges(slab_wire *wire, int rank)
{
    slab_edges *edges = get_flag(wire) ? slab_wire_alloc(wire, rank, sizeof *edges) : NULL;
    for (int axis = 0; edges && axis < rank; axis++) {
        if (!get_flag(wire)) continue;
        size_t count = slab_get_count(wire, 1);
        int64_t *at = slab_wire_alloc(wire, count + 1, sizeof *at);
        for (size_t i = 0; at && i < count; i++)
            at[i + 1] = at[i] + (int64_t)slab_get_number(wire, INT64_MAX - at[i]);
        edges[axis] = (slab_edges){at, (int64_t)count};
    }
    return edges;
}

void slab_put_layout(slab_buf *out, const slab_layout *layout)
{
    slab_put_number(out, layout->rank);
    slab_put_type(out, layout->type);
    slab_put_shape(out, layout->cell, layout->rank);
    slab_put_text(out, layout->unreadable);
    if (layout->unreadable) return;
    slab_put_number(out, layout->big_endian);
    put_edges(out, layout);
    slab_put_number(out, layout->shard_count);
    for (int level = 0; level < layout->shard_count; level++) {
        slab_put_shape(out, layout->shards[level].inner, layout->rank);
        put_index(out, &layout->shards[level].index, layout->rank);
    }
    put_optional(out, layout->order, layout->rank);
    put_chain(out, layout->chain);
    slab_put_element(out, layout->type, layout->fill);
    slab_put_element(out, layout->type, layout->pad);
    slab_put_number(out, layout->keys);
    slab_put_number(out, (uint8_t)layout->separator);
    slab_put_number(out, layout->strings);
    if (layout->strings != SLAB_STRINGS_HEAP) return;
    slab_put_number(out, layout->heap_id_size);
    slab_put_number(out, layout->heap_base);
    slab_put_number(out, layout->heap_length_size);
}

void slab_get_layout(slab_wire *wire, slab_layout *layout)
{
    int rank = layout->rank = (int)slab_get_number(wire, SLAB_MAX_RANK);
    layout->type = slab_get_type(wire);
    layout->cell = slab_get_shape(wire, rank);
    layout->unreadable = slab_get_optional_text(wire);
    if (layout->unreadable) return;
    layout->big_endian = get_flag(wire);
    layout->edges = get_edges(wire, rank);
    layout->shard_count = (int)slab_get_number(wire, SLAB_MAX_SHARD_DEPTH);
    slab_shard *shards = slab_wire_alloc(wire, layout->shard_count, sizeof *shards);
    for (int level = 0; shards && level < layout->shard_count; level++) {
        shards[level].inner = slab_get_shape(wire, rank);
        get_index(wire, &shards[level].index, rank);
    }
    layout->shards = shards;
    layout->order = get_optional(wire, rank);
    layout->chain = get_chain(wire, 0);
    layout->fill = slab_get_element(wire, layout->type);
    layout->pad = slab_get_element(wire, layout->type);
    layout->keys = (slab_key_style)slab_get_number(wire, SLAB_KEYS_V3);
    layout->separator = (char)slab_get_number(wire, INT8_MAX);
    layout->strings = (slab_strings)slab_get_number(wire, SLAB_STRINGS_JSON);
    if (layout->strings != SLAB_STRINGS_HEAP) return;
    layout->heap_id_size = slab_get_number(wire, UINT32_MAX);
    layout->heap_base = slab_get_number(wire, INT64_MAX);
    layout->heap_length_size = slab_get_number(wire, 8);
}

enum { SCALED = 1, SCALE_WIDE = 2, SHIFTED = 4, OFFSET_WIDE = 8, REBASED = 16, ALL_STEPS = 31 };

void slab_put_unpack(slab_buf *out, const slab_unpack *unpack)
{
    slab_put_number(out, unpack->view);
    slab_put_type(out, unpack->type);
    slab_put_number(out, unpack->mask_count);
    for (int i = 0; i < unpack->mask_count; i++) slab_put_double(out, unpack->masks[i]);
    slab_put_number(out, unpack->scaled * SCALED | unpack->scale_wide * SCALE_WIDE |
                             unpack->shifted * SHIFTED | unpack->offset_wide * OFFSET_WIDE |
                             unpack->rebased * REBASED);
    if (unpack->scaled) slab_put_double(out, unpack->scale);
    if (unpack->shifted) slab_put_double(out, unpack->offset);
    if (unpack->rebased) slab_put_signed(out, unpack->multiply);
    if (unpack->rebased) slab_put_signed(out, unpack->add);
}

void slab_get_unpack(slab_wire *wire, slab_unpack *unpack)
{
    unpack->view = (slab_kind)slab_get_number(wire, 'z');
    unpack->type = slab_get_type(wire);
    unpack->mask_count = (int)slab_get_number(wire, SLAB_MAX_MASKS);
    for (int i = 0; i < unpack->mask_count; i++) unpack->masks[i] = slab_get_double(wire);
    uint64_t steps = slab_get_number(wire, ALL_STEPS);
    unpack->scaled = steps & SCALED;
    unpack->scale_wide = steps & SCALE_WIDE;
    unpack->shifted = steps & SHIFTED;
    unpack->offset_wide = steps & OFFSET_WIDE;
    unpack->rebased = steps & REBASED;
    if (unpack->scaled) unpack->scale = slab_get_double(wire);
    if (unpack->shifted) unpack->offset = slab_get_double(wire);
    if (unpack->rebased) unpack->multiply = slab_get_signed(wire);
    if (unpack->rebased) unpack->add = slab_get_signed(wire);
}
