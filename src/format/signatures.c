#include "format/signatures.h"

#include "base/checked.h"
#include "base/json_read.h"

#include <string.h>

#define SIGNATURE(text) text, sizeof(text) - 1
#define PARQUET "only the Python package reads kerchunk's Parquet references, given their folder"

typedef struct signature {
    const char *start;
    size_t size;
    const char *message;
} signature;

static const signature archives[] = {
    {SIGNATURE("\x1F\x8B"),
     "this file is compressed with gzip; decompress it, or outside a zip file end its name in .gz"},
    {SIGNATURE("BZh"), "this file is compressed with bzip2; decompress it first"},
    {SIGNATURE("\x28\xB5\x2F\xFD"), "this file is compressed with zstd; decompress it first"},
    {SIGNATURE("\xFD\x37zXZ"), "this file is compressed with xz; decompress it first"},
    {SIGNATURE("PK\x03\x04"), "this is a zip archive; end its name in .zip, or unpack it"},
};

static const signature signatures[] = {
    {SIGNATURE("GRIB"), "this GRIB file is truncated, or of an unknown edition"},
    {SIGNATURE("BUFR"), "this is a BUFR file; convert it to NetCDF or Zarr"},
    {SIGNATURE("\x0E\x03\x13\x01"), "this is an HDF4 file; convert it to NetCDF-4"},
    {SIGNATURE("II*\0"), "this is a TIFF file; convert it to NetCDF or Zarr"},
    {SIGNATURE("MM\0*"), "this is a TIFF file; convert it to NetCDF or Zarr"},
    {SIGNATURE("PAR1"), "this is a Parquet file; " PARQUET},
    {SIGNATURE("version https://git-lfs"),
     "this is a Git LFS pointer, not the data; run \"git lfs pull\""},
    {SIGNATURE("netcdf "), "this is CDL text; make a NetCDF file of it with ncgen"},
    {SIGNATURE("CDF"), "this NetCDF file is truncated, or of an unknown version"},
    {SIGNATURE("\x89HDF"), "this HDF5 file is truncated, or was transferred as text"},
    {SIGNATURE("\xFF\xFE"), "this is UTF-16 text; JSON must be saved as UTF-8"},
    {SIGNATURE("\xFE\xFF"), "this is UTF-16 text; JSON must be saved as UTF-8"},
};

static const char *message_for(const uint8_t *head, size_t size, const signature *table,
                               size_t count)
{
    for (const signature *each = table; each < table + count; each++)
        if (size >= each->size && memcmp(head, each->start, each->size) == 0) return each->message;
    return NULL;
}

bool slab_signature_is_markup(const uint8_t *head, size_t size)
{
    slab_json_scanner scan = slab_json_scanner_over((const char *)head, size);
    return slab_json_peek(&scan) == '<';
}

bool slab_signature_is_archive(const uint8_t *head, size_t size)
{
    return message_for(head, size, archives, SLAB_COUNT(archives));
}

const char *slab_signature_problem(const uint8_t *head, size_t size)
{
    if (size == 0) return "the file is empty";
    const char *known = message_for(head, size, archives, SLAB_COUNT(archives));
    if (known || (known = message_for(head, size, signatures, SLAB_COUNT(signatures))))
        return known;
    if (slab_signature_is_markup(head, size))
        return "this is an HTML or XML page, not data; it may be a server's error or login page";
    if (memmem(head, SLAB_MIN(size, 128), "\r\nGRIB", 6)) /* after a WMO bulletin header */
        return signatures[0].message;
    if (head[0] == 0 && memcmp(head, head + 1, size - 1) == 0)
        return "the file starts with zeros, as an unfinished download does";
    bool remark = strchr("#/`", head[0]) && head[0] && !memchr(head, 0, size);
    if (remark && memchr(head, '{', size))
        return "a comment or a code fence comes first, which JSON does not allow";
    return NULL;
}
