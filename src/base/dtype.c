#include "base/dtype.h"

#include "base/checked.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool unit_valid(const char unit[16])
{
    static const char *const names[] = {"Y",  "M",  "W",  "D",  "h",  "m", "s",
                                        "ms", "us", "ns", "ps", "fs", "as"};
    if (!memchr(unit, '\0', 16)) return false;
    const char *name = unit + strspn(unit, "0123456789");
    for (size_t i = 0; i < SLAB_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) return unit[0] != '0';
    }
    return unit[0] == '\0'; /* NumPy's generic unit */
}

bool slab_dtype_valid(slab_dtype type)
{
    uint32_t size = type.size;
    if (type.kind == SLAB_KIND_DATETIME || type.kind == SLAB_KIND_TIMEDELTA)
        return size == 8 && unit_valid(type.unit);
    if (size == 0 || size > SLAB_MAX_ITEM_SIZE || type.unit[0]) return false;
    switch (type.kind) {
    case SLAB_KIND_BOOL: return size == 1;
    case SLAB_KIND_INT:
    case SLAB_KIND_UINT: return size == 1 || size == 2 || size == 4 || size == 8;
    case SLAB_KIND_FLOAT: return size == 2 || size == 4 || size == 8;
    case SLAB_KIND_COMPLEX: return size == 8 || size == 16;
    case SLAB_KIND_UTF32: return size % 4 == 0;
    case SLAB_KIND_STRING:
    case SLAB_KIND_BLOB: return size == sizeof(slab_string);
    case SLAB_KIND_CHARS:
    case SLAB_KIND_OPAQUE: return true;
    default: return false;
    }
}

uint32_t slab_dtype_word(slab_dtype type)
{
    switch (type.kind) {
    case SLAB_KIND_INT:
    case SLAB_KIND_UINT:
    case SLAB_KIND_FLOAT:
    case SLAB_KIND_DATETIME:
    case SLAB_KIND_TIMEDELTA: return type.size;
    case SLAB_KIND_COMPLEX: return type.size / 2;
    case SLAB_KIND_UTF32: return 4;
    default: return 1;
    }
}

bool slab_dtype_parse(const char *text, slab_dtype *type, bool *big_endian)
{
    *big_endian = text[0] == '>';
    if (text[0] && strchr("<>|=", text[0])) text++;
    if (!text[0] || !strchr("biufcMmSUV", text[0]) || text[1] < '0' || text[1] > '9') return false;
    char *end;
    unsigned long long count = strtoull(text + 1, &end, 10);
    if (count > SLAB_MAX_ITEM_SIZE) return false;
    *type = (slab_dtype){(slab_kind)text[0], (uint32_t)count * (text[0] == 'U' ? 4 : 1), ""};
    size_t rest = strlen(end);
    if (rest) {
        if (rest < 3 || rest - 2 >= sizeof type->unit || end[0] != '[' || end[rest - 1] != ']')
            return false;
        memcpy(type->unit, end + 1, rest - 2);
    }
    if (slab_dtype_word(*type) == 1) *big_endian = false;
    return slab_dtype_valid(*type);
}

void slab_dtype_name(slab_dtype type, char name[32])
{
    uint32_t count = type.kind == SLAB_KIND_UTF32 ? type.size / 4 : type.size;
    if (slab_dtype_is_variable(type))
        snprintf(name, 32, "O");
    else if (type.unit[0])
        snprintf(name, 32, "%c%" PRIu32 "[%.15s]", (char)type.kind, count, type.unit);
    else
        snprintf(name, 32, "%c%" PRIu32, (char)type.kind, count);
}
