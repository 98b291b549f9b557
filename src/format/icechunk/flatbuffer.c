#include "format/icechunk/flatbuffer.h"

#include <string.h>

static const uint8_t *span(slab_cursor *bytes, uint64_t at, uint64_t size)
{
    size_t all = slab_cursor_left(bytes);
    if (at <= all && size <= all - at && bytes->at) return bytes->at + at;
    bytes->failed = true;
    return NULL;
}

static uint64_t number_at(slab_cursor *bytes, uint64_t at, size_t width)
{
    const uint8_t *data = width <= 8 ? span(bytes, at, width) : NULL;
    return data ? slab_load_le(data, (int)width) : 0;
}

static slab_flat follow(slab_cursor *bytes, size_t at)
{
    return (slab_flat){bytes, at + number_at(bytes, at, 4)};
}

static size_t place_of(slab_flat table, size_t slot)
{
    if (!table.at) return 0;
    size_t slots = table.at - (size_t)(int32_t)number_at(table.bytes, table.at, 4);
    if (6 + 2 * slot > number_at(table.bytes, slots, 2)) return 0;
    size_t offset = number_at(table.bytes, slots + 4 + 2 * slot, 2);
    return offset ? table.at + offset : 0;
}

slab_flat slab_flat_root(slab_cursor *bytes)
{
    return follow(bytes, 0);
}

const uint8_t *slab_flat_struct(slab_flat table, size_t slot, size_t size)
{
    size_t at = place_of(table, slot);
    return at ? span(table.bytes, at, size) : NULL;
}

uint64_t slab_flat_number(slab_flat table, size_t slot, int width)
{
    const uint8_t *data = slab_flat_struct(table, slot, (size_t)width);
    return data ? slab_load_le(data, width) : 0;
}

slab_flat slab_flat_field(slab_flat table, size_t slot)
{
    size_t at = place_of(table, slot);
    return at ? follow(table.bytes, at) : (slab_flat){table.bytes, 0};
}

slab_cursor slab_flat_items(slab_flat vector, size_t size)
{
    if (!vector.at) return (slab_cursor){0};
    size *= number_at(vector.bytes, vector.at, 4);
    const uint8_t *data = span(vector.bytes, vector.at + 4, size);
    return slab_cursor_over(data, data ? size : 0);
}

size_t slab_flat_count(slab_flat vector)
{
    slab_cursor items = slab_flat_items(vector, 4);
    return slab_cursor_left(&items) / 4;
}

slab_flat slab_flat_item(slab_flat vector, size_t index)
{
    if (index < slab_flat_count(vector)) return follow(vector.bytes, vector.at + 4 + 4 * index);
    vector.bytes->failed = true;
    return (slab_flat){vector.bytes, 0};
}

/* FlexBuffers' offsets point backwards, and a byte gives the type and width of what is there. */
static slab_flex flex_at(slab_cursor *bytes, size_t at, size_t width, uint64_t packed)
{
    enum { STRING = 5, MAP = 9 };
    if (packed >> 2 != STRING && packed >> 2 != MAP) return (slab_flex){.bytes = bytes};
    return (slab_flex){bytes, at - number_at(bytes, at, width), (size_t)1 << (packed & 3),
                       packed >> 2 == MAP};
}

slab_flex slab_flex_root(slab_cursor *bytes)
{
    size_t size = slab_cursor_left(bytes), width = number_at(bytes, size - 1, 1);
    return flex_at(bytes, size - 2 - width, width, number_at(bytes, size - 2, 1));
}

static size_t flex_length(slab_flex value)
{
    size_t length = value.at ? number_at(value.bytes, value.at - value.width, value.width) : 0;
    return span(value.bytes, value.at, length) ? length : 0;
}

size_t slab_flex_count(slab_flex map)
{
    return map.is_map ? flex_length(map) : 0;
}

slab_flex slab_flex_value(slab_flex map, size_t index)
{
    size_t types = map.at + slab_flex_count(map) * map.width;
    return flex_at(map.bytes, map.at + index * map.width, map.width,
                   number_at(map.bytes, types + index, 1));
}

slab_flex slab_flex_get(slab_flex map, const char *key)
{
    enum { MOST_KEYS = 256 }; /* of a struct */
    size_t count = slab_flex_count(map), size = strlen(key) + 1;
    for (size_t i = 0; i < count && i < MOST_KEYS; i++) {
        size_t prefix = map.at - 3 * map.width;
        size_t width = number_at(map.bytes, prefix + map.width, map.width);
        size_t slot = prefix - number_at(map.bytes, prefix, map.width) + i * width;
        size_t at = slot - number_at(map.bytes, slot, width), all = slab_cursor_left(map.bytes);
        if (at <= all && size <= all - at && memcmp(map.bytes->at + at, key, size) == 0)
            return slab_flex_value(map, i);
    }
    return (slab_flex){.bytes = map.bytes};
}

slab_cursor slab_flex_text(slab_flex value)
{
    size_t size = value.is_map ? 0 : flex_length(value);
    return slab_cursor_over(size ? value.bytes->at + value.at : NULL, size);
}
