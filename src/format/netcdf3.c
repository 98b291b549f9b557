/* The header is three lists: dimensions, attributes and variables. Each variable without the
 * unlimited dimension is then one run of big-endian values, and the others are interleaved record
 * by record. */
#include "format/netcdf3.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/utf8.h"

#include <inttypes.h>

enum { TAG_DIMENSIONS = 10, TAG_VARIABLES = 11, TAG_ATTRIBUTES = 12 };

typedef struct variable {
    slab_var var;
    int64_t *shape;
    bool has_records;
    uint64_t begin;
    int64_t bytes; /* of one record, or of the whole */
} variable;

typedef struct header {
    const slab_format_request *request;
    slab_arena *arena;
    uint64_t file_size;
    const uint8_t *bytes; /* the start of the file: the head, or `more` */
    size_t size;
    size_t at;
    slab_buf more;
    int version;
    int width; /* of counts and lengths */
    slab_dim *dims;
    size_t dim_count;
    variable *vars;
    size_t var_count;
    size_t var_capacity;
} header;

bool slab_netcdf3_detect(const uint8_t *head, size_t size)
{
    return size >= 4 && memcmp(head, "CDF", 3) == 0 &&
           (head[3] == 1 || head[3] == 2 || head[3] == 5);
}

static slab_status corrupt(const header *h, const char *what, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_FORMAT, "corrupt NetCDF header before byte %zu: %s", h->at,
                     what);
}

/* Checks that the header can go on for `count` items of `size` bytes. */
static slab_status check_room(const header *h, uint64_t count, uint64_t size, slab_error *err)
{
    if (count > (h->file_size - h->at) / size)
        return slab_fail(
            err, SLAB_ERR_FORMAT,
            "the file is truncated or corrupt: its NetCDF header runs past its %" PRIu64 " bytes",
            h->file_size);
    if (count > (SLAB_MAX_METADATA - h->at) / size)
        return slab_fail(err, SLAB_ERR_FORMAT, "the header is larger than the limit of %zu MiB",
                         SLAB_MAX_METADATA >> 20);
    return SLAB_OK;
}

/* Takes `count` items and their padding. They are valid until the next call. */
static slab_status take(header *h, uint64_t count, uint64_t size, const uint8_t **out,
                        slab_error *err)
{
    SLAB_TRY(check_room(h, count, size, err));
    uint64_t padded = slab_round_up(count * size, 4);
    SLAB_TRY(check_room(h, padded, 1, err));
    if (h->at + padded > h->size) {
        uint64_t ahead = SLAB_MIN(4 * (uint64_t)h->size, SLAB_MAX_METADATA);
        size_t wanted = SLAB_MIN(SLAB_MAX(ahead, h->at + padded), h->file_size) - h->size;
        if (!h->more.size) slab_buf_add(&h->more, h->bytes, h->size);
        void *room = slab_buf_extend(&h->more, wanted);
        if (!room) return slab_fail_memory(err);
        h->bytes = (const uint8_t *)h->more.data;
        SLAB_TRY(slab_object_read(h->request->file, h->size, wanted, room, err));
        h->size = h->more.size;
    }
    *out = h->bytes + h->at;
    h->at += padded;
    return SLAB_OK;
}

static slab_status read_number(header *h, int width, uint64_t *out, slab_error *err)
{
    const uint8_t *bytes;
    SLAB_TRY(take(h, 1, (uint64_t)width, &bytes, err));
    *out = slab_load_be(bytes, width);
    return SLAB_OK;
}

static slab_status read_name(header *h, const char **out, slab_error *err)
{
    uint64_t size;
    const uint8_t *bytes;
    SLAB_TRY(read_number(h, h->width, &size, err));
    SLAB_TRY(take(h, size, 1, &bytes, err));
    size = strnlen((const char *)bytes, size); /* old writers count a final NUL */
    if (size == 0) return corrupt(h, "a name is empty", err);
    *out = slab_utf8_repair(h->arena, bytes, size, false, NULL);
    return *out ? SLAB_OK : slab_fail_memory(err);
}

static slab_status read_list(header *h, uint64_t tag, uint64_t *count, slab_error *err)
{
    uint64_t found;
    SLAB_TRY(read_number(h, 4, &found, err));
    SLAB_TRY(read_number(h, h->width, count, err));
    if (found != tag && (found || *count)) return corrupt(h, "a list has the wrong tag", err);
    return check_room(h, *count, 12, err); /* no item is shorter */
}

static slab_status read_type(header *h, slab_dtype *type, slab_error *err)
{
    static const char kinds[] = "iSiiffuuuiu";
    static const uint8_t sizes[] = {1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    uint64_t code;
    SLAB_TRY(read_number(h, 4, &code, err));
    if (code < 1 || code > SLAB_COUNT(sizes)) return corrupt(h, "unknown data type", err);
    *type = (slab_dtype){(slab_kind)kinds[code - 1], sizes[code - 1], ""};
    return SLAB_OK;
}

static slab_status read_attr(header *h, slab_attr *attr, slab_error *err)
{
    slab_dtype type;
    uint64_t count;
    const uint8_t *bytes;
    SLAB_TRY(read_name(h, &attr->name, err));
    SLAB_TRY(read_type(h, &type, err));
    SLAB_TRY(read_number(h, h->width, &count, err));
    SLAB_TRY(take(h, count, type.size, &bytes, err));
    /* netCDF4-python drops the NULs of text, but leaves a _FillValue as bytes. */
    if (type.kind == SLAB_KIND_CHARS && (count != 1 || strcmp(attr->name, "_FillValue") != 0)) {
        attr->kind = SLAB_ATTR_TEXT;
        attr->data = slab_utf8_repair(h->arena, bytes, count, true, &attr->count);
        return attr->data ? SLAB_OK : slab_fail_memory(err);
    }
    uint8_t *values = slab_arena_alloc(h->arena, count, type.size);
    if (!values) return slab_fail_memory(err);
    for (size_t at = 0; at < count * type.size; at += type.size)
        memcpy(values + at, &(uint64_t){slab_load_be(bytes + at, (int)type.size)}, type.size);
    *attr = (slab_attr){attr->name, SLAB_ATTR_VALUES, type, false, count, values};
    return SLAB_OK;
}

static slab_status read_attrs(header *h, slab_attrs *out, slab_error *err)
{
    uint64_t count;
    SLAB_TRY(read_list(h, TAG_ATTRIBUTES, &count, err));
    slab_attr *items = slab_arena_alloc(h->arena, count, sizeof *items);
    if (!items) return slab_fail_memory(err);
    for (uint64_t i = 0; i < count; i++) SLAB_TRY(read_attr(h, &items[i], err));
    *out = (slab_attrs){items, count};
    return SLAB_OK;
}

static slab_status read_dims(header *h, slab_error *err)
{
    uint64_t count, length;
    SLAB_TRY(read_list(h, TAG_DIMENSIONS, &count, err));
    if (!(h->dims = slab_arena_alloc(h->arena, count, sizeof *h->dims)))
        return slab_fail_memory(err);
    for (bool unlimited = false; h->dim_count < count; h->dim_count++) {
        slab_dim *dim = &h->dims[h->dim_count];
        SLAB_TRY(read_name(h, &dim->name, err));
        SLAB_TRY(read_number(h, h->width, &length, err));
        if (length > INT64_MAX) return corrupt(h, "a dimension's length is negative", err);
        if (unlimited && !length) return corrupt(h, "two dimensions are unlimited", err);
        dim->length = (int64_t)length;
        dim->unlimited = length == 0;
        unlimited = unlimited || dim->unlimited;
    }
    return SLAB_OK;
}

static slab_status read_var(header *h, variable *v, slab_error *err)
{
    uint64_t rank, id, stated_size;
    SLAB_TRY(read_name(h, &v->var.name, err));
    SLAB_TRY(read_number(h, h->width, &rank, err));
    if (rank > SLAB_MAX_RANK)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "variable %s: %" PRIu64 " dimensions are more than the limit of %d",
                         v->var.name, rank, SLAB_MAX_RANK);
    const char **dims = slab_arena_alloc(h->arena, rank, sizeof *dims);
    v->shape = slab_arena_alloc(h->arena, rank, sizeof *v->shape);
    if (!dims || !v->shape) return slab_fail_memory(err);
    for (uint64_t axis = 0; axis < rank; axis++) {
        SLAB_TRY(read_number(h, h->width, &id, err));
        if (id >= h->dim_count) return corrupt(h, "a variable has an unknown dimension", err);
        if (axis && h->dims[id].unlimited)
            return corrupt(h, "the unlimited dimension is not a variable's first", err);
        v->has_records = v->has_records || h->dims[id].unlimited;
        v->shape[axis] = SLAB_MAX(h->dims[id].length, 1);
        dims[axis] = h->dims[id].name;
    }
    v->var.rank = (int)rank;
    v->var.shape = v->shape;
    v->var.dims = dims;
    SLAB_TRY(read_attrs(h, &v->var.attrs, err));
    SLAB_TRY(read_type(h, &v->var.type, err));
    SLAB_TRY(read_number(h, h->width, &stated_size, err)); /* unused: it saturates at 4 GiB */
    SLAB_TRY(read_number(h, h->version == 1 ? 4 : 8, &v->begin, err));
    if (!slab_product(v->shape, v->var.rank, v->var.type.size, &v->bytes) ||
        v->bytes > SLAB_MAX_BYTES)
        return slab_fail(err, SLAB_ERR_FORMAT, "variable %s is larger than the limit of 2^60 bytes",
                         v->var.name);
    return SLAB_OK;
}

static slab_status read_vars(header *h, slab_error *err)
{
    uint64_t count;
    SLAB_TRY(read_list(h, TAG_VARIABLES, &count, err));
    if (count > SLAB_MAX_VARS)
        return slab_fail(err, SLAB_ERR_FORMAT, "there are more variables than the limit of %d",
                         SLAB_MAX_VARS);
    for (; h->var_count < count; h->var_count++) {
        SLAB_TRY(slab_grow(&h->vars, &h->var_capacity, h->var_count + 1, sizeof *h->vars, err));
        h->vars[h->var_count] = (variable){0};
        SLAB_TRY(read_var(h, &h->vars[h->var_count], err));
    }
    return SLAB_OK;
}

/* Finds the bytes from one record to the next, and the count of a file that does not state it. */
static slab_status measure_records(const header *h, uint64_t *stride, uint64_t *records,
                                   slab_error *err)
{
    uint64_t begin = h->file_size, unpadded = 0;
    size_t count = 0;
    *stride = 0;
    for (const variable *v = h->vars; v && v < h->vars + h->var_count; v++) {
        if (!v->has_records) continue;
        count++;
        unpadded = (uint64_t)v->bytes;
        begin = SLAB_MIN(begin, v->begin);
        if (!slab_add(*stride, slab_round_up(unpadded, 4), stride))
            return corrupt(h, "a record is too large", err);
    }
    if (count == 1) *stride = unpadded;
    if (*records == UINT64_MAX >> (64 - 8 * h->width))
        *records = *stride ? (h->file_size - begin) / *stride : 0;
    return *records > INT64_MAX ? corrupt(h, "the record count is negative", err) : SLAB_OK;
}

static slab_status add_var(header *h, variable *v, uint64_t stride, uint64_t records,
                           slab_error *err)
{
    uint64_t length = (uint64_t)v->bytes, cells = v->has_records ? records : 1, end = 0;
    if (cells && v->begin < h->at) return corrupt(h, "a variable's data overlaps it", err);
    if (cells && !(slab_mul(cells - 1, stride, &end) && slab_add(end, v->begin, &end) &&
                   slab_add(end, length, &end)))
        return corrupt(h, "a variable's data is too far away", err);
    if (end > h->file_size)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "the file is truncated: it has %" PRIu64
                         " bytes, but variable %s ends at byte %" PRIu64,
                         h->file_size, v->var.name, end);
    int64_t *cell = slab_arena_alloc(h->arena, (size_t)v->var.rank, sizeof *cell);
    slab_layout *layout = slab_arena_alloc(h->arena, 1, sizeof *layout);
    if (!cell || !layout) return slab_fail_memory(err);
    memcpy(cell, v->shape, (size_t)v->var.rank * sizeof *cell);
    if (v->has_records) v->shape[0] = (int64_t)records;
    if (cells > 1 && stride == length) { /* records that touch are one run */
        cell[0] = v->shape[0];
        length *= cells;
    }
    *layout = (slab_layout){
        .rank = v->var.rank, .type = v->var.type, .big_endian = v->var.type.size > 1, .cell = cell};
    slab_part part = {
        .source = h->request->source,
        .layout = layout,
        .extent = v->shape,
        .map = {.kind = SLAB_MAP_STRIDED,
                .offset = v->begin,
                .stride = v->has_records ? SLAB_MAX(stride, length) : length,
                .length = length},
    };
    v->var.storage = (slab_var_storage){SLAB_CONVENTION_NETCDF3, !v->has_records, NULL, NULL};
    return slab_manifest_add_simple(h->request->manifest, &v->var, &part, err);
}

static slab_status read_header(header *h, slab_error *err)
{
    slab_group root = {.name = ""};
    uint64_t records, stride;
    SLAB_TRY(read_number(h, h->width, &records, err));
    SLAB_TRY(read_dims(h, err));
    SLAB_TRY(read_attrs(h, &root.attrs, err));
    SLAB_TRY(read_vars(h, err));
    SLAB_TRY(measure_records(h, &stride, &records, err));
    for (size_t i = 0; i < h->dim_count; i++) {
        if (h->dims[i].unlimited) h->dims[i].length = (int64_t)records;
    }
    root.dims = h->dims;
    root.dim_count = h->dim_count;
    SLAB_TRY(slab_manifest_add_group(h->request->manifest, &root, err));
    for (size_t i = 0; i < h->var_count; i++)
        SLAB_TRY(add_var(h, &h->vars[i], stride, records, err));
    return SLAB_OK;
}

slab_status slab_netcdf3_open(const slab_format_request *request, slab_error *err)
{
    header h = {
        .request = request,
        .arena = &request->manifest->arena,
        .file_size = request->source->version->size,
        .bytes = request->head,
        .size = request->head_size,
        .at = 4,
        .version = request->head[3],
        .width = request->head[3] == 5 ? 8 : 4,
    };
    slab_status rc = read_header(&h, err);
    slab_buf_release(&h.more);
    slab_free(h.vars);
    return rc;
}
