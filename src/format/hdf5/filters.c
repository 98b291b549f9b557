/* The filter pipeline. Each filter becomes one step, after any step for the padding of strings. */
#include "format/hdf5/object.h"

#define IS_OPTIONAL 0x01
#define FIRST_NAMED_FILTER 256

/* From The HDF Group's list of registered filters. */
static const struct known_filter {
    unsigned number;
    slab_codec_id codec;
    const char *unsupported; /* the name of one that there is no codec for */
} known_filters[] = {
    {1, SLAB_CODEC_ZLIB, NULL},
    {2, SLAB_CODEC_SHUFFLE, NULL},
    {3, SLAB_CODEC_FLETCHER32, NULL},
    {4, SLAB_CODEC_SZIP, NULL},
    {5, SLAB_CODEC_UNKNOWN, "nbit"},
    {6, SLAB_CODEC_UNKNOWN, "scaleoffset"},
    {307, SLAB_CODEC_BZ2, NULL},
    {32000, SLAB_CODEC_LZF, NULL},
    {32001, SLAB_CODEC_BLOSC, NULL},
    {32004, SLAB_CODEC_HDF5_LZ4, NULL},
    {32008, SLAB_CODEC_UNKNOWN, "bitshuffle"},
    {32013, SLAB_CODEC_UNKNOWN, "zfp"},
    {32015, SLAB_CODEC_ZSTD, NULL},
    {32017, SLAB_CODEC_UNKNOWN, "sz"},
    {32024, SLAB_CODEC_UNKNOWN, "sz3"},
    {32026, SLAB_CODEC_UNKNOWN, "blosc2"},
};

typedef struct filter {
    unsigned number;
    bool optional;
    slab_cursor values; /* of 4 bytes each */
} filter;

static filter take_filter(slab_cursor *bytes, int version)
{
    filter taken = {.number = (unsigned)slab_cursor_le(bytes, 2)};
    bool named = version == 1 || taken.number >= FIRST_NAMED_FILTER;
    uint64_t name_size = named ? slab_cursor_le(bytes, 2) : 0;
    taken.optional = slab_cursor_le(bytes, 2) & IS_OPTIONAL;
    uint64_t value_count = slab_cursor_le(bytes, 2);
    h5_skip(bytes, name_size);
    taken.values = h5_slice(bytes, 4 * value_count);
    if (version == 1 && value_count % 2) h5_skip(bytes, 4);
    return taken;
}

/* A writer skips an optional filter that it lacks, or cannot set up for the type, as with shuffle
 * on strings. So one that cannot be undone need not be in the way. */
static slab_status make_step(h5_file *file, filter source, slab_arena *results, slab_layout *layout,
                             slab_codec *step)
{
    struct known_filter known = {source.number, SLAB_CODEC_UNKNOWN, NULL};
    for (size_t i = 0; i < SLAB_COUNT(known_filters); i++) {
        if (known_filters[i].number == source.number) known = known_filters[i];
    }
    step->id = known.codec;
    if (step->id == SLAB_CODEC_SHUFFLE)
        step->item_size = (uint32_t)slab_cursor_le(&source.values, 4);
    for (size_t i = 0; step->id == SLAB_CODEC_SZIP && i < SLAB_COUNT(step->params); i++) {
        step->params[i] = (uint32_t)slab_cursor_le(&source.values, 4);
    }
    if (step->id != SLAB_CODEC_UNKNOWN && slab_chain_valid((slab_chain){step, 1})) return SLAB_OK;
    *step = (slab_codec){.id = SLAB_CODEC_UNKNOWN, .params = {source.number}};
    if (source.optional && !known.unsupported) return SLAB_OK;
    layout->unreadable = slab_arena_sprintf(
        results, "HDF5 filter %u (%s) is not supported", source.number,
        known.unsupported ? known.unsupported : "unknown, or with invalid parameters");
    return layout->unreadable ? SLAB_OK : slab_fail_memory(file->err);
}

slab_status slab_h5_chain(h5_file *file, const h5_message *filters, h5_padding padding,
                          slab_arena *results, slab_layout *layout)
{
    slab_cursor bytes = {0};
    int version = 0, first = padding != H5_PADDED_WITH_NULS, count = first;
    if (filters) {
        SLAB_TRY(slab_h5_message_bytes(file, filters, &bytes));
        version = h5_byte(&bytes);
        count += h5_byte(&bytes);
        if (version < 1 || version > 2) return h5_unknown_version(file, "filter pipeline", version);
        if (version == 1) h5_skip(&bytes, 6);
    }
    if (count > SLAB_MAX_CODECS) layout->unreadable = "more than 16 filters are not supported";
    if (count == 0 || layout->unreadable) return SLAB_OK;
    slab_codec *steps = slab_arena_alloc(results, (size_t)count, sizeof *steps);
    if (!steps) return slab_fail_memory(file->err);
    if (first) {
        steps[0] = (slab_codec){.id = SLAB_CODEC_TEXT_PADDING,
                                .item_size = layout->type.size,
                                .params = {padding == H5_PADDED_WITH_SPACES ? ' ' : 0}};
    }
    for (int i = first; i < count; i++) {
        filter next = take_filter(&bytes, version);
        if (bytes.failed) return h5_malformed(file, "filter pipeline");
        SLAB_TRY(make_step(file, next, results, layout, &steps[i]));
    }
    slab_chain chain = {steps, count};
    if (slab_chain_valid(chain)) {
        layout->chain = chain;
    } else if (!layout->unreadable) {
        layout->unreadable = "this combination of HDF5 filters is not supported";
    }
    return SLAB_OK;
}
