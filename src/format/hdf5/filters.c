/* The filter pipeline. Each filter becomes one step, after any step for the padding of elements. */
#include "format/hdf5/object.h"

#define IS_OPTIONAL 0x01
#define FIRST_NAMED_FILTER 256

/* The registered filters that there is no codec for, but that writers really apply. */
static const char *unsupported_name(unsigned number)
{
    switch (number) {
    case 5: return "nbit of this type";
    case 6: return "scaleoffset with these settings";
    case 32017: return "sz";
    case 32024: return "sz3";
    default: return NULL;
    }
}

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
    *step = slab_codec_from_hdf5(source.number);
    if (step->id == SLAB_CODEC_SHUFFLE)
        step->item_size = (uint32_t)slab_cursor_le(&source.values, 4);
    const slab_codec_ops *ops = slab_codec_ops_of(step);
    if (ops && ops->from_hdf5) ops->from_hdf5(step, source.values);
    for (int i = 0; ops && !ops->from_hdf5 && i < SLAB_CODEC_PARAMS && ops->params[i]; i++)
        step->params[i] = (uint32_t)slab_cursor_le(&source.values, 4);
    if (slab_chain_valid((slab_chain){step, 1})) return SLAB_OK;
    const char *name = unsupported_name(source.number);
    *step = (slab_codec){.id = SLAB_CODEC_UNKNOWN, .params = {source.number}};
    if (source.optional && !name) return SLAB_OK;
    layout->unreadable =
        slab_arena_sprintf(results, "HDF5 filter %u (%s) is not supported", source.number,
                           name ? name : "unknown, or with invalid parameters");
    return layout->unreadable ? SLAB_OK : slab_fail_memory(file->err);
}

slab_status slab_h5_chain(h5_file *file, const h5_message *filters, const h5_type *type,
                          slab_arena *results, slab_layout *layout)
{
    h5_padding padding = type->padding;
    slab_cursor bytes = {0};
    int first = type->text_count + (padding != H5_PADDED_WITH_NULS || type->precision[0]);
    int version = 0, count = first;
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
    for (int i = 0; i < type->text_count; i++) {
        steps[i] = (slab_codec){.id = SLAB_CODEC_TEXT_PADDING, .item_size = layout->type.size};
        memcpy(steps[i].params, type->texts[i], sizeof steps[i].params);
    }
    if (type->precision[0]) {
        steps[0].id = SLAB_CODEC_PRECISION;
        memcpy(steps[0].params, type->precision, sizeof type->precision);
    } else if (padding != H5_PADDED_WITH_NULS) {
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

slab_status slab_h5_declare_filters(h5_file *file, const h5_message *filters, slab_arena *results,
                                    const char **json)
{
    slab_cursor bytes;
    SLAB_TRY(slab_h5_message_bytes(file, filters, &bytes));
    int version = h5_byte(&bytes), count = h5_byte(&bytes);
    if (version == 1) h5_skip(&bytes, 6);
    slab_buf text = {0};
    slab_buf_text(&text, "{\"filters\":[");
    for (int i = 0; i < count; i++) {
        filter next = take_filter(&bytes, version);
        slab_buf_printf(&text, "%s[%u", i ? "," : "", next.number);
        while (slab_cursor_left(&next.values) >= 4 && !next.values.failed)
            slab_buf_printf(&text, ",%u", (unsigned)slab_cursor_le(&next.values, 4));
        slab_buf_text(&text, "]");
    }
    slab_buf_text(&text, "]}");
    *json = text.failed ? NULL : slab_arena_strdup(results, text.data);
    slab_buf_release(&text);
    return *json ? SLAB_OK : slab_fail_memory(file->err);
}
