#include "format/diagnose.h"

#include "base/checked.h"
#include "base/json_read.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#define SIGNATURE(text) text, sizeof(text) - 1
#define PARQUET "only the Python package reads kerchunk's Parquet references, given their folder"

static const struct {
    const char *start;
    size_t size;
    const char *message;
} signatures[] = {
    {SIGNATURE("GRIB"), "this is a GRIB file; convert it to NetCDF or Zarr"},
    {SIGNATURE("BUFR"), "this is a BUFR file; convert it to NetCDF or Zarr"},
    {SIGNATURE("\x0E\x03\x13\x01"), "this is an HDF4 file; convert it to NetCDF-4"},
    {SIGNATURE("II*\0"), "this is a TIFF file; convert it to NetCDF or Zarr"},
    {SIGNATURE("MM\0*"), "this is a TIFF file; convert it to NetCDF or Zarr"},
    {SIGNATURE("\x1F\x8B"), "this file is compressed with gzip; decompress it first"},
    {SIGNATURE("BZh"), "this file is compressed with bzip2; decompress it first"},
    {SIGNATURE("\x28\xB5\x2F\xFD"), "this file is compressed with zstd; decompress it first"},
    {SIGNATURE("\xFD\x37zXZ"), "this file is compressed with xz; decompress it first"},
    {SIGNATURE("PK\x03\x04"), "this is a zip archive; unpack it first"},
    {SIGNATURE("PAR1"), "this is a Parquet file; " PARQUET},
    {SIGNATURE("version https://git-lfs"),
     "this is a Git LFS pointer, not the data; run \"git lfs pull\""},
    {SIGNATURE("netcdf "), "this is CDL text; make a NetCDF file of it with ncgen"},
    {SIGNATURE("CDF"), "this NetCDF file is truncated, or of an unknown version"},
    {SIGNATURE("\x89HDF"), "this HDF5 file is truncated, or was transferred as text"},
    {SIGNATURE("\xFF\xFE"), "this is UTF-16 text; JSON must be saved as UTF-8"},
    {SIGNATURE("\xFE\xFF"), "this is UTF-16 text; JSON must be saved as UTF-8"},
};

bool slab_diagnose_is_markup(const uint8_t *head, size_t size)
{
    slab_json_scanner scan = slab_json_scanner_over((const char *)head, size);
    return slab_json_peek(&scan) == '<';
}

const char *slab_diagnose_head(const uint8_t *head, size_t size)
{
    if (size == 0) return "the file is empty";
    for (size_t i = 0; i < SLAB_COUNT(signatures); i++) {
        if (size >= signatures[i].size &&
            memcmp(head, signatures[i].start, signatures[i].size) == 0)
            return signatures[i].message;
    }
    if (slab_diagnose_is_markup(head, size))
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

slab_status slab_diagnose_file(const slab_format_request *request, slab_error *err)
{
    const char *message = slab_diagnose_head(request->head, request->head_size);
    if (!message) message = "the format is not NetCDF, HDF5, kerchunk references or an index file";
    return slab_fail(err, SLAB_ERR_FORMAT, "%s", message);
}

/* The extension of the first name that is a source's, such as ".nc". */
static const char *source_extension(const slab_listing *listing)
{
    static const char *const extensions[] = {".nc", ".nc4",  ".nc3", ".cdf",
                                             ".h5", ".hdf5", ".he5", ".zarr"};
    for (size_t i = 0; i < listing->count; i++) {
        const char *dot = strrchr(listing->items[i].name, '.');
        for (size_t k = 0; dot && k < SLAB_COUNT(extensions); k++) {
            if (strcasecmp(dot, extensions[k]) == 0) return dot;
        }
    }
    return NULL;
}

static slab_status describe_folder(const char *url, const slab_listing *listing, slab_error *err)
{
    for (size_t i = 0; i < listing->count; i++) {
        if (strncmp(listing->items[i].name, SIGNATURE(".hyperslab")) == 0)
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "this Zarr store is unfinished; run its rechunk again to complete it");
    }
    const char *extension = source_extension(listing);
    if (extension)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "this folder is not a Zarr store; to join the %s in it, open \"%s/*%s\"",
                         strcasecmp(extension, ".zarr") == 0 ? "stores" : "NetCDF files", url,
                         extension);
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "this folder has no zarr.json, .zgroup or .zarray: it is not a Zarr store, or "
                     "is unfinished, or was copied without its hidden files");
}

slab_status slab_diagnose_folder(const slab_format_request *request, slab_error *err)
{
    const char *url = request->manifest->source;
    bool local = slab_url_is_local(url);
    struct stat status;
    if (local && stat(url, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? slab_fail(err, SLAB_ERR_NOT_FOUND, "no such file or folder")
                   : slab_fail_errno(err, errno, "%s", url);
    slab_listing listing = {0};
    slab_status rc = slab_store_list(&request->io, url, false, &listing, err);
    if (rc == SLAB_OK && listing.count)
        rc = describe_folder(url, &listing, err);
    else if (rc == SLAB_OK && local)
        rc = slab_fail(err, SLAB_ERR_FORMAT, "the folder is empty");
    else if (rc == SLAB_OK || rc == SLAB_ERR_UNSUPPORTED || (rc == SLAB_ERR_DENIED && !local))
        rc = slab_fail(err, SLAB_ERR_NOT_FOUND, "no such file or Zarr store");
    slab_listing_release(&listing);
    return rc;
}
