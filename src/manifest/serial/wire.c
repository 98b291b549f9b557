#include "manifest/serial/wire.h"

void slab_put_number(slab_buf *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 128; value >>= 7) bytes[size++] = (uint8_t)(value | 128);
    bytes[size++] = (uint8_t)value;
    slab_buf_add(out, bytes, size);
}

uint64_t slab_get_number(slab_wire *wire, uint64_t limit)
{
    uint64_t value = 0, byte = 128;
    for (int shift = 0; byte >= 128 && shift < 64; shift += 7) {
        byte = slab_cursor_le(&wire->in, 1);
        value |= (byte & 127) << shift;
    }
    return slab_wire_require(wire, byte < 128 && value <= limit) ? value : 0;
}

size_t slab_get_count(slab_wire *wire, size_t least)
{
    return slab_get_number(wire, slab_cursor_left(&wire->in) / least);
}

void slab_put_signed(slab_buf *out, int64_t value)
{
    slab_put_number(out, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
}

int64_t slab_get_signed(slab_wire *wire)
{
    uint64_t zigzag = slab_get_number(wire, UINT64_MAX);
    return (int64_t)(zigzag & 1 ? ~(zigzag >> 1) : zigzag >> 1);
}

void slab_put_double(slab_buf *out, double value)
{
    slab_buf_add(out, &value, sizeof value);
}

double slab_get_double(slab_wire *wire)
{
    uint64_t bits = slab_cursor_le(&wire->in, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void slab_put_bytes(slab_buf *out, const void *data, size_t size)
{
    slab_put_number(out, size);
    if (size) slab_buf_add(out, data, size);
}

const uint8_t *slab_get_bytes(slab_wire *wire, size_t *size)
{
    *size = slab_get_count(wire, 1);
    const uint8_t *data = slab_cursor_take(&wire->in, *size);
    if (!data) *size = 0;
    return data;
}

void slab_put_text(slab_buf *out, const char *text)
{
    slab_put_bytes(out, text, text ? strlen(text) + 1 : 0);
}

const char *slab_get_optional_text(slab_wire *wire)
{
    size_t size;
    const char *text = (const char *)slab_get_bytes(wire, &size);
    return size && slab_wire_require(wire, strnlen(text, size) == size - 1) ? text : NULL;
}

const char *slab_get_text(slab_wire *wire)
{
    const char *text = slab_get_optional_text(wire);
    slab_wire_require(wire, text != NULL);
    return text ? text : "";
}

slab_status slab_wire_status(const slab_wire *wire, slab_error *err)
{
    if (wire->out_of_memory) return slab_fail_memory(err);
    return wire->in.failed ? slab_fail(err, SLAB_ERR_FORMAT, "the contents are malformed")
                           : SLAB_OK;
}

void *slab_wire_alloc(slab_wire *wire, size_t count, size_t size)
{
    if (wire->in.failed) return NULL;
    void *memory = slab_arena_alloc(wire->arena, count, size);
    if (!memory) wire->out_of_memory = wire->in.failed = true;
    return memory;
}

void slab_put_shape(slab_buf *out, const int64_t *shape, size_t count)
{
    for (size_t i = 0; i < count; i++) slab_put_number(out, (uint64_t)shape[i]);
}

const int64_t *slab_get_shape(slab_wire *wire, size_t count)
{
    int64_t *shape = slab_wire_alloc(wire, count, sizeof *shape);
    for (size_t i = 0; shape && i < count; i++) shape[i] = slab_get_number(wire, INT64_MAX);
    return shape;
}

void slab_put_type(slab_buf *out, slab_dtype type)
{
    slab_put_number(out, type.kind);
    slab_put_number(out, type.size);
    slab_put_bytes(out, type.unit, strlen(type.unit));
}

slab_dtype slab_get_type(slab_wire *wire)
{
    slab_dtype type = {.kind = (slab_kind)slab_get_number(wire, 'z')};
    type.size = slab_get_number(wire, SLAB_MAX_ITEM_SIZE);
    size_t size;
    const uint8_t *unit = slab_get_bytes(wire, &size);
    if (slab_wire_require(wire, size < sizeof type.unit)) memcpy(type.unit, unit, size);
    slab_wire_require(wire, slab_dtype_valid(type));
    return type;
}

void slab_put_attrs(slab_buf *out, slab_attrs attrs)
{
    slab_put_number(out, attrs.count);
    for (size_t i = 0; i < attrs.count; i++) {
        const slab_attr *attr = &attrs.items[i];
        slab_put_text(out, attr->name);
        slab_put_number(out, attr->kind);
        slab_put_number(out, attr->implied);
        if (attr->kind == SLAB_ATTR_STRINGS) {
            slab_put_number(out, attr->count);
            for (size_t n = 0; n < attr->count; n++)
                slab_put_text(out, ((const char *const *)attr->data)[n]);
        } else if (attr->kind == SLAB_ATTR_VALUES) {
            slab_put_type(out, attr->dtype);
            slab_put_bytes(out, attr->data, attr->count * attr->dtype.size);
        } else {
            slab_put_bytes(out, attr->data, attr->count);
        }
    }
}

static void get_attr(slab_wire *wire, slab_attr *attr)
{
    attr->name = slab_get_text(wire);
    attr->kind = (slab_attr_kind)slab_get_number(wire, SLAB_ATTR_JSON);
    attr->implied = slab_get_number(wire, 1);
    if (attr->kind == SLAB_ATTR_STRINGS) {
        attr->count = slab_get_count(wire, 2);
        const char **strings = (const char **)slab_wire_alloc(wire, attr->count, sizeof *strings);
        for (size_t n = 0; strings && n < attr->count; n++) strings[n] = slab_get_text(wire);
        attr->data = (const void *)strings;
        return;
    }
    size_t size, item_size = 1;
    if (attr->kind == SLAB_ATTR_VALUES) {
        attr->dtype = slab_get_type(wire);
        item_size = attr->dtype.size;
    }
    const uint8_t *bytes = slab_get_bytes(wire, &size);
    bool whole = item_size ? size % item_size == 0 : size == 0;
    slab_wire_require(wire, whole && !slab_dtype_is_variable(attr->dtype));
    /* Copied for the alignment of values and the NUL after text. */
    void *copy = slab_wire_alloc(wire, size + 1, 1);
    if (copy) attr->data = memcpy(copy, bytes, size);
    attr->count = item_size ? size / item_size : 0;
}

slab_attrs slab_get_attrs(slab_wire *wire)
{
    size_t count = slab_get_count(wire, 5);
    slab_attr *items = slab_wire_alloc(wire, count, sizeof *items);
    for (size_t i = 0; i < count && !wire->in.failed; i++) get_attr(wire, &items[i]);
    return (slab_attrs){items, count};
}

/* Each entry is told by how it differs from the one before: the cells skipped; the change of
 * target, doubled, plus one if `skip` follows; the gap between the chunks; the length plus one. */
void slab_put_entries(slab_buf *out, const slab_entry *entries, size_t count)
{
    slab_entry last = {.cell = UINT64_MAX};
    for (size_t i = 0; i < count; last = entries[i++]) {
        const slab_entry *entry = &entries[i];
        uint64_t expected = entry->target == last.target ? last.offset + last.length : last.offset;
        slab_put_number(out, entry->cell - last.cell - 1);
        slab_put_signed(out, (int64_t)(int32_t)(entry->target - last.target) * 2 + !!entry->skip);
        slab_put_signed(out, (int64_t)(entry->offset - expected));
        slab_put_number(out, entry->length + 1);
        if (entry->skip) slab_put_number(out, entry->skip);
    }
}

void slab_get_entries(slab_wire *wire, slab_entry *entries, size_t count)
{
    slab_entry last = {.cell = UINT64_MAX};
    for (size_t i = 0; i < count && !wire->in.failed; last = entries[i++]) {
        slab_entry *entry = &entries[i];
        entry->cell = last.cell + 1 + slab_get_number(wire, UINT64_MAX);
        uint64_t change = (uint64_t)slab_get_signed(wire);
        entry->target = last.target + (uint32_t)(change >> 1);
        uint64_t expected = entry->target == last.target ? last.offset + last.length : last.offset;
        entry->offset = expected + (uint64_t)slab_get_signed(wire);
        entry->length = slab_get_number(wire, UINT64_MAX) - 1;
        entry->skip = change & 1 ? slab_get_number(wire, UINT32_MAX) : 0;
    }
}
