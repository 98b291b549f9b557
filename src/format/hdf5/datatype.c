/* Datatype and dataspace messages. */
#include "format/hdf5/object.h"

#include "base/json_write.h"
#include "codec/hdf5_bits.h"

#include "base/dtype.h"

enum {
    CLASS_INTEGER,
    CLASS_FLOAT,
    CLASS_TIME,
    CLASS_STRING,
    CLASS_BITFIELD,
    CLASS_OPAQUE,
    CLASS_COMPOUND,
    CLASS_REFERENCE,
    CLASS_ENUM,
    CLASS_VARIABLE,
    CLASS_ARRAY,
    CLASS_COMPLEX
};

#define IS_BIG_ENDIAN 0x01
#define IS_SIGNED 0x08
#define IS_VAX_ORDER 0x40

typedef struct type_prefix {
    int class;
    int version;
    uint32_t bits;
    uint32_t size;
} type_prefix;

static type_prefix read_prefix(slab_cursor *bytes)
{
    uint32_t word = (uint32_t)slab_cursor_le(bytes, 4);
    return (type_prefix){(int)(word & 0x0f), (int)(word >> 4 & 0x0f), word >> 8,
                         (uint32_t)slab_cursor_le(bytes, 4)};
}

/* The functions that return a bool fill `out` only if the type is one that NumPy has. */

static bool read_integer(type_prefix type, slab_cursor *bytes, h5_type *out)
{
    uint64_t offset = slab_cursor_le(bytes, 2), precision = slab_cursor_le(bytes, 2);
    if (!precision || offset + precision > 8 * (uint64_t)type.size) return false;
    if (type.size != 1 && !h5_valid_width(type.size)) return false;
    bool is_signed = type.class == CLASS_INTEGER && (type.bits & IS_SIGNED);
    out->dtype = is_signed ? SLAB_DTYPE(INT, type.size) : SLAB_DTYPE(UINT, type.size);
    out->big_endian = type.size > 1 && (type.bits & IS_BIG_ENDIAN);
    if (precision == 8 * (uint64_t)type.size) return true;
    out->precision[0] = type.size | (out->big_endian ? SLAB_BITS_BIG_ENDIAN : 0) |
                        (is_signed ? SLAB_BITS_SIGNED : 0);
    out->precision[1] = (uint32_t)precision;
    out->precision[2] = (uint32_t)offset;
    return true;
}

static bool read_float(type_prefix type, slab_cursor *bytes, h5_type *out)
{
    enum { LEADING_ONE_IMPLIED = 2 };
    slab_cursor fields = h5_slice(bytes, 12);
    if (type.class != CLASS_FLOAT || !h5_valid_width(type.size)) return false;
    unsigned bits = 8 * type.size;
    unsigned exponent = type.size == 2 ? 5 : type.size == 4 ? 8 : 11;
    unsigned mantissa = bits - 1 - exponent;
    bool ieee = !(type.bits & IS_VAX_ORDER) && (type.bits >> 4 & 3) == LEADING_ONE_IMPLIED &&
                (type.bits >> 8 & 0xff) == bits - 1 && slab_cursor_le(&fields, 2) == 0 &&
                slab_cursor_le(&fields, 2) == bits && h5_byte(&fields) == mantissa &&
                h5_byte(&fields) == exponent && h5_byte(&fields) == 0 &&
                h5_byte(&fields) == mantissa &&
                slab_cursor_le(&fields, 4) == (1U << (exponent - 1)) - 1;
    if (!ieee) return false;
    out->dtype = SLAB_DTYPE(FLOAT, type.size);
    out->big_endian = type.bits & IS_BIG_ENDIAN;
    return true;
}

/* Takes the name of a member if it is `name`. */
static bool take_name(type_prefix type, slab_cursor *bytes, const char *name)
{
    size_t size = strlen(name) + 1;
    const uint8_t *found =
        slab_cursor_take(bytes, type.version < 3 ? slab_round_up(size, 8) : size);
    return found && memcmp(found, name, size) == 0;
}

/* An enumeration is read as its integers, but h5py stores booleans as one. */
static bool read_enum(type_prefix type, slab_cursor *bytes, h5_type *out)
{
    type_prefix base = read_prefix(bytes);
    if (base.class != CLASS_INTEGER || base.size != type.size || !read_integer(base, bytes, out)) {
        return false;
    }
    slab_cursor members = *bytes;
    if (type.size == 1 && (type.bits & 0xffff) == 2 && take_name(type, &members, "FALSE") &&
        take_name(type, &members, "TRUE") && slab_cursor_be(&members, 2) == 1) {
        out->dtype = SLAB_DTYPE(BOOL, 1);
    } else {
        out->member_count = type.bits & 0xffff;
        out->padded_names = type.version < 3;
        out->members = *bytes;
    }
    return true;
}

static bool make_complex(type_prefix type, const h5_type *half, h5_type *out)
{
    if (half->dtype.size < 4 || type.size != 2 * half->dtype.size) return false;
    out->dtype = SLAB_DTYPE(COMPLEX, type.size);
    out->big_endian = half->big_endian;
    return true;
}

/* h5py and netCDF4 store complex numbers as a compound of the floats "r" and "i". */
static bool read_complex_compound(type_prefix type, slab_cursor bytes, h5_type *out)
{
    if ((type.bits & 0xffff) != 2 || type.size > 16) return false;
    h5_type halves[2];
    for (uint32_t i = 0; i < 2; i++) {
        if (!take_name(type, &bytes, i ? "i" : "r")) return false;
        if (slab_cursor_le(&bytes, type.version < 3 ? 4 : 1) != i * type.size / 2) return false;
        if (type.version == 1) {
            slab_cursor dimensions = h5_slice(&bytes, 28);
            if (h5_byte(&dimensions) != 0) return false;
        }
        if (!read_float(read_prefix(&bytes), &bytes, &halves[i])) return false;
    }
    return halves[0].dtype.size == halves[1].dtype.size &&
           halves[0].big_endian == halves[1].big_endian && make_complex(type, &halves[0], out);
}

static bool read_complex(type_prefix type, slab_cursor *bytes, h5_type *out)
{
    enum { ALIKE_AND_RECTANGULAR = 1 };
    h5_type half;
    return (type.bits & 7) == ALIKE_AND_RECTANGULAR &&
           read_float(read_prefix(bytes), bytes, &half) && make_complex(type, &half, out);
}

static bool read_variable(const h5_file *file, type_prefix type, slab_cursor *bytes, h5_type *out)
{
    enum { OF_CHARACTERS = 1, OBJECT_REFERENCE = 0 };
    if (type.size != h5_heap_id_size(file)) return false;
    if ((type.bits & 0x0f) == OF_CHARACTERS) {
        out->dtype = SLAB_DTYPE_STRING;
        return true;
    }
    type_prefix item = read_prefix(bytes);
    out->scale_list = item.class == CLASS_REFERENCE && (item.bits & 0x0f) == OBJECT_REFERENCE;
    return false;
}

static void read_string(type_prefix type, h5_type *out)
{
    enum { TERMINATED = 0, SPACES = 2 };
    out->dtype = SLAB_DTYPE(CHARS, type.size);
    if (type.size == 1) return; /* NetCDF's characters, which are taken as they are */
    if ((type.bits & 0x0f) == TERMINATED) out->padding = H5_ANYTHING_AFTER_A_NUL;
    if ((type.bits & 0x0f) == SPACES) out->padding = H5_PADDED_WITH_SPACES;
}

/* Returns why the type cannot be read, or NULL. */
static const char *read_class(const h5_file *file, type_prefix type, slab_cursor *bytes,
                              h5_type *out)
{
    const char *odd_integer = "HDF5 integers of unusual size are not supported";
    switch (type.class) {
    case CLASS_INTEGER:
    case CLASS_BITFIELD: return read_integer(type, bytes, out) ? NULL : odd_integer;
    case CLASS_ENUM: return read_enum(type, bytes, out) ? NULL : odd_integer;
    case CLASS_FLOAT:
        if (read_float(type, bytes, out)) return NULL;
        return "floats other than IEEE half, single and double precision are not supported";
    case CLASS_STRING:
    case CLASS_OPAQUE:
        if (type.size > SLAB_MAX_ITEM_SIZE) return "elements over 16 MiB are not supported";
        if (type.class == CLASS_STRING) read_string(type, out);
        return NULL;
    case CLASS_COMPOUND:
        return read_complex_compound(type, *bytes, out)
                   ? NULL
                   : "compound types with such members are not supported";
    case CLASS_COMPLEX:
        return read_complex(type, bytes, out) ? NULL : "this HDF5 complex type is not supported";
    case CLASS_VARIABLE:
        if (read_variable(file, type, bytes, out)) return NULL;
        return "variable-length types other than strings are not supported";
    case CLASS_TIME: return "the HDF5 time type is not supported";
    case CLASS_REFERENCE: return "HDF5 reference types are not supported";
    case CLASS_ARRAY: return "HDF5 array types are not supported";
    default: return "this class of HDF5 type is not supported";
    }
}

slab_status slab_h5_datatype(h5_file *file, slab_cursor bytes, h5_type *out)
{
    type_prefix type = read_prefix(&bytes);
    *out = (h5_type){
        .dtype = SLAB_DTYPE(OPAQUE, SLAB_MIN(type.size, SLAB_MAX_ITEM_SIZE)),
        .stored_size = type.size,
        .foreign = type.class == CLASS_TIME || type.class == CLASS_BITFIELD ||
                   type.class == CLASS_REFERENCE || type.class == CLASS_ARRAY,
    };
    out->exotic = type.version > 5 ? "this version of HDF5 type is not supported"
                                   : read_class(file, type, &bytes, out);
    if (bytes.failed || type.size == 0 || type.version == 0) return h5_malformed(file, "datatype");
    return SLAB_OK;
}

#define MAX_NESTING 16

static const char *take_member_name(type_prefix type, slab_cursor *bytes)
{
    size_t size = strnlen((const char *)bytes->at, slab_cursor_left(bytes)) + 1;
    return (const char *)slab_cursor_take(bytes, type.version < 3 ? slab_round_up(size, 8) : size);
}

/* Takes the start of an array type, and leaves that of its elements next. */
static int take_array_shape(slab_cursor *bytes, int64_t *shape)
{
    slab_cursor rest = *bytes;
    type_prefix type = read_prefix(&rest);
    if (type.class != CLASS_ARRAY) return 0;
    int rank = h5_byte(&rest);
    if (type.version < 3) h5_skip(&rest, 3);
    rest.failed |= rank > SLAB_MAX_RANK;
    for (int axis = 0; axis < rank && !rest.failed; axis++)
        shape[axis] = (int64_t)slab_cursor_le(&rest, 4);
    if (type.version < 3) h5_skip(&rest, 4 * (uint64_t)rank);
    *bytes = rest;
    return rest.failed ? 0 : rank;
}

typedef struct compound_reader {
    const h5_file *file;
    slab_cursor bytes;
    h5_type *record;
    slab_buf *out;
} compound_reader;

/* Where a member lies in the outermost record. */
typedef struct member_place {
    uint32_t offset;
    uint32_t count;
    bool repeated; /* within an array of records */
    int depth;
} member_place;

static bool put_plain_member(compound_reader *self, type_prefix type, member_place place)
{
    slab_cursor *bytes = &self->bytes;
    h5_type member = {.dtype = SLAB_DTYPE(OPAQUE, type.size)}, *record = self->record;
    if (type.class == CLASS_VARIABLE || read_class(self->file, type, bytes, &member) ||
        member.precision[0])
        return false;
    if (member.padding != H5_PADDED_WITH_NULS) {
        if (place.repeated || !place.count || record->text_count == (int)SLAB_COUNT(record->texts))
            return false;
        uint32_t text[] = {member.padding == H5_PADDED_WITH_SPACES ? ' ' : 0, place.offset,
                           type.size, place.count};
        memcpy(record->texts[record->text_count++], text, sizeof text);
    }
    if (type.class == CLASS_OPAQUE) h5_skip(bytes, type.bits & 0xff);
    for (unsigned i = 0; type.class == CLASS_ENUM && i < (type.bits & 0xffff); i++)
        if (!take_member_name(type, bytes)) return false;
    if (type.class == CLASS_ENUM) h5_skip(bytes, (uint64_t)(type.bits & 0xffff) * type.size);
    slab_json_put_dtype(self->out, member.dtype, member.big_endian);
    return true;
}

static bool put_compound(compound_reader *self, type_prefix type, member_place place)
{
    slab_cursor *bytes = &self->bytes;
    slab_buf *out = self->out;
    int width = type.version < 3 || type.size >> 24 ? 4
                : type.size >> 16                   ? 3
                : type.size >> 8                    ? 2
                                                    : 1;
    if (type.size > SLAB_MAX_ITEM_SIZE || place.depth > MAX_NESTING || type.version > 5)
        return false;
    h5_type pair = {0};
    bool is_complex = read_complex_compound(type, *bytes, &pair);
    size_t start = out->size;
    slab_buf_text(out, "{\"fields\":[");
    for (unsigned i = 0; i < (type.bits & 0xffff); i++) {
        const char *name = take_member_name(type, bytes);
        unsigned offset = (unsigned)slab_cursor_le(bytes, width);
        int64_t shape[SLAB_MAX_RANK], count;
        slab_cursor old_shape = h5_slice(bytes, type.version == 1 ? 28 : 0);
        int rank = take_array_shape(bytes, shape);
        if (!name || bytes->failed || h5_byte(&old_shape) || !slab_product(shape, rank, 1, &count))
            return false;
        slab_buf_text(out, i ? ",[" : "[");
        slab_json_put_name(out, name);
        slab_buf_text(out, ",");
        type_prefix member = read_prefix(bytes);
        member_place own = {place.offset + offset, (uint32_t)count,
                            place.repeated || place.count > 1, place.depth + 1};
        if (!(member.class == CLASS_COMPOUND ? put_compound : put_plain_member)(self, member, own))
            return false;
        slab_buf_printf(out, ",%u,", offset);
        slab_json_put_shape(out, shape, rank);
        slab_buf_text(out, "]");
    }
    slab_buf_printf(out, "],\"size\":%u}", type.size);
    if (is_complex) {
        slab_buf_truncate(out, start);
        slab_json_put_dtype(out, pair.dtype, pair.big_endian);
    }
    return !bytes->failed;
}

bool slab_h5_put_fields(const h5_file *file, slab_cursor bytes, h5_type *record, slab_buf *out)
{
    compound_reader self = {file, bytes, record, out};
    type_prefix type = read_prefix(&self.bytes);
    return type.class == CLASS_COMPOUND && put_compound(&self, type, (member_place){.count = 1});
}

void slab_h5_make_native(const h5_type *type, void *elements, size_t count)
{
    if (type->precision[0]) slab_bits_widen(type->precision, elements, elements, count);
    if (!type->big_endian) return;
    int word = (int)slab_dtype_word(type->dtype);
    uint8_t *bytes = elements;
    for (size_t at = 0; at < count * type->stored_size; at += (size_t)word) {
        uint64_t value = slab_load_be(bytes + at, word);
        memcpy(bytes + at, &value, (size_t)word);
    }
}

slab_status slab_h5_dataspace(h5_file *file, slab_cursor bytes, h5_space *out)
{
    enum { HAS_LIMITS = 0x01, NULL_SPACE = 2 };
    int version = h5_byte(&bytes);
    out->rank = h5_byte(&bytes);
    int flags = h5_byte(&bytes);
    out->null = h5_byte(&bytes) == NULL_SPACE && version == 2;
    if (version > 2) return h5_unknown_version(file, "dataspace", version);
    if (version == 0 || out->rank > (out->null ? 0 : SLAB_MAX_RANK)) {
        return h5_malformed(file, "dataspace");
    }
    if (version == 1) h5_skip(&bytes, 4);
    bool sound = true;
    for (int axis = 0; axis < out->rank; axis++) {
        out->shape[axis] = (int64_t)h5_length(file, &bytes);
        sound &= out->shape[axis] >= 0;
    }
    for (int axis = 0; axis < out->rank; axis++) {
        uint64_t length = (uint64_t)out->shape[axis];
        out->limit[axis] =
            flags & HAS_LIMITS ? h5_optional(&bytes, file->geometry.length_size) : length;
        sound &= length <= out->limit[axis];
    }
    if (!sound || bytes.failed) return h5_malformed(file, "dataspace");
    if (slab_product(out->shape, out->rank, !out->null, &out->count)) return SLAB_OK;
    return slab_fail(file->err, SLAB_ERR_FORMAT, "it is larger than the limit of 2^60 bytes");
}
