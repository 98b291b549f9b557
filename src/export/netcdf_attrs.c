#include "export/netcdf_attrs.h"

#include "base/checked.h"
#include "base/dtype.h"
#include "base/json_read.h"
#include "base/json_write.h"
#include "base/words.h"
#include "manifest/numbers.h"

#include <netcdf.h>
#include <string.h>

#define F8 SLAB_DTYPE(FLOAT, 8)

int slab_netcdf_type(slab_dtype type)
{
    static const int integers[2][4] = {{NC_BYTE, NC_SHORT, NC_INT, NC_INT64},
                                       {NC_UBYTE, NC_USHORT, NC_UINT, NC_UINT64}};
    if (type.kind == SLAB_KIND_FLOAT)
        return type.size == 8 ? NC_DOUBLE : type.size == 4 ? NC_FLOAT : NC_NAT;
    if (!strchr("biuMm", (int)type.kind) || !type.kind) return NC_NAT;
    return integers[type.kind == SLAB_KIND_UINT][__builtin_ctz(type.size)];
}

static int put_strings(int group, int variable, const char *name, slab_json_token list,
                       slab_arena *arena)
{
    size_t count = slab_json_token_count(list);
    const char **strings = (const char **)slab_arena_alloc(arena, count, sizeof *strings);
    for (slab_json_items items = slab_json_token_items(list);
         strings && slab_json_items_next(&items);) {
        slab_buf text = {0};
        slab_json_token_unquote(items.value, &text);
        strings[items.count - 1] =
            text.failed ? NULL : slab_arena_strdup(arena, text.data ? text.data : "");
        slab_buf_release(&text);
        if (!strings[items.count - 1]) return NC_ENOMEM;
    }
    return strings ? nc_put_att_string(group, variable, name, count, strings) : NC_ENOMEM;
}

/* Numbers and flat lists keep their meaning; anything else stays JSON text. */
static int put_json(int group, int variable, const slab_attr *attr, int real_type,
                    slab_arena *arena)
{
    slab_json_token value = {attr->data, attr->count};
    bool listed = slab_json_token_type(value) == '[', whole = true, numbers = true, texts = listed;
    size_t count = listed ? slab_json_token_count(value) : 1;
    double *reals = slab_arena_alloc(arena, count, sizeof *reals);
    int64_t *integers = slab_arena_alloc(arena, count, sizeof *integers);
    if (!reals || !integers) return NC_ENOMEM;
    slab_json_items items = slab_json_token_items(value);
    for (size_t i = 0; i < count; i++) {
        slab_json_token item = listed && slab_json_items_next(&items) ? items.value : value;
        numbers &= slab_json_token_double(item, &reals[i]);
        whole &= slab_json_token_int(item, &integers[i]) && !memchr(item.data, '.', item.size);
        texts &= slab_json_token_type(item) == '"';
    }
    if (numbers && whole) return nc_put_att(group, variable, attr->name, NC_INT64, count, integers);
    if (numbers) return nc_put_att_double(group, variable, attr->name, real_type, count, reals);
    return texts ? put_strings(group, variable, attr->name, value, arena)
                 : nc_put_att_text(group, variable, attr->name, attr->count, attr->data);
}

static int put_values(int group, int variable, const slab_attr *attr, slab_arena *arena)
{
    int type = slab_netcdf_type(attr->dtype);
    if (type != NC_NAT)
        return nc_put_att(group, variable, attr->name, type, attr->count, attr->data);
    if (attr->dtype.kind == SLAB_KIND_FLOAT) {
        double *reals = slab_arena_alloc(arena, attr->count, sizeof *reals);
        if (reals) slab_cast(reals, F8, attr->data, attr->dtype, attr->count);
        return reals ? nc_put_att_double(group, variable, attr->name, NC_FLOAT, attr->count, reals)
                     : NC_ENOMEM;
    }
    slab_buf text = {0};
    for (size_t i = 0; i < attr->count; i++) {
        const char *element = (const char *)attr->data + i * attr->dtype.size;
        if (i) slab_buf_text(&text, " ");
        if (strchr("SUT", (int)attr->dtype.kind))
            slab_json_put_string(&text, attr->dtype, element, SLAB_JSON_UNQUOTED);
        else
            slab_buf_base64(&text, element,
                            slab_dtype_is_variable(attr->dtype) ? 0 : attr->dtype.size);
    }
    int status = text.failed ? NC_ENOMEM
                             : nc_put_att_text(group, variable, attr->name, text.size, text.data);
    slab_buf_release(&text);
    return status;
}

static int put_attr(int group, int variable, const slab_attr *attr, slab_dtype stored,
                    slab_arena *arena)
{
    static const char *const reserved[] = {"_NCProperties",
                                           "_IsNetcdf4",
                                           "_SuperblockVersion",
                                           "_Netcdf4Dimid",
                                           "_Netcdf4Coordinates",
                                           "_nc3_strict",
                                           "_ARRAY_DIMENSIONS",
                                           "_Format",
                                           "_Codecs",
                                           "CLASS",
                                           "NAME",
                                           "DIMENSION_LIST",
                                           "REFERENCE_LIST"};
    static const char *const in_stored_type[] = {"missing_value", "valid_range", "valid_min",
                                                 "valid_max"};
    if (slab_word_in_list(attr->name, reserved, SLAB_COUNT(reserved)) ||
        strncmp(attr->name, "_nczarr", 7) == 0)
        return NC_NOERR;
    if (strcmp(attr->name, "_FillValue") == 0 && stored.kind) {
        /* One that no element can equal masks nothing, and netCDF-C would refuse it. */
        uint64_t fill;
        int type = slab_netcdf_type(stored);
        return type != NC_NAT && slab_attr_element(attr, stored, &fill)
                   ? nc_put_att(group, variable, attr->name, type, 1, &fill)
                   : NC_NOERR;
    }
    bool single = slab_netcdf_type(stored) == NC_FLOAT &&
                  slab_word_in_list(attr->name, in_stored_type, SLAB_COUNT(in_stored_type));
    switch (attr->kind) {
    case SLAB_ATTR_TEXT:
        return nc_put_att_text(group, variable, attr->name, attr->count, attr->data);
    case SLAB_ATTR_STRINGS:
        return nc_put_att_string(group, variable, attr->name, attr->count,
                                 (const char **)attr->data);
    case SLAB_ATTR_JSON:
        return put_json(group, variable, attr, single ? NC_FLOAT : NC_DOUBLE, arena);
    default: return put_values(group, variable, attr, arena);
    }
}

int slab_netcdf_put_attrs(int group, int variable, slab_attrs attrs, slab_dtype stored,
                          const char **failed)
{
    slab_arena arena = {0};
    int status = NC_NOERR;
    for (size_t i = 0; status == NC_NOERR && i < attrs.count; i++) {
        status = put_attr(group, variable, &attrs.items[i], stored, &arena);
        if (status != NC_NOERR) *failed = attrs.items[i].name;
    }
    slab_arena_release(&arena);
    return status;
}
