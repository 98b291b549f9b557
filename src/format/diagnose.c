#include "format/diagnose.h"

#include "format/folder.h"
#include "format/registry.h"
#include "format/signatures.h"

#include <errno.h>
#include <sys/stat.h>

slab_status slab_diagnose_file(const slab_format_request *request, slab_error *err)
{
    const char *message = slab_signature_problem(request->head, request->head_size);
    if (!message)
        message = "the format is not NetCDF, HDF5, GRIB, kerchunk references or an index file";
    return slab_fail(err, SLAB_ERR_FORMAT, "%s", message);
}

static slab_status describe_folder(const slab_io *io, const char *url, const slab_listing *listing,
                                   slab_error *err)
{
    for (size_t i = 0; i < listing->count; i++) {
        if (strncmp(listing->items[i].name, ".hyperslab", strlen(".hyperslab")) == 0)
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "this Zarr store is unfinished; run its rechunk again to complete it");
    }
    slab_buf glob = {0};
    for (size_t i = 0; i < listing->count && !glob.size; i++) {
        const char *name = listing->items[i].name, *extension = slab_format_extension(name);
        if (extension && *name != '.') slab_buf_printf(&glob, "%s/*%s", url, extension);
    }
    slab_status rc = slab_folder_find_others(io, url, listing, &glob, err);
    if (rc == SLAB_OK && glob.size)
        rc = slab_fail(err, SLAB_ERR_FORMAT,
                       "this folder is not a Zarr store; to join the sources in it, open \"%s\"",
                       glob.data);
    slab_buf_release(&glob);
    SLAB_TRY(rc);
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
        rc = describe_folder(&request->io, url, &listing, err);
    else if (rc == SLAB_OK && local)
        rc = slab_fail(err, SLAB_ERR_FORMAT, "the folder is empty");
    else if (rc == SLAB_OK || rc == SLAB_ERR_UNSUPPORTED || (rc == SLAB_ERR_DENIED && !local))
        rc = slab_fail(err, SLAB_ERR_NOT_FOUND, "no such file or Zarr store");
    slab_listing_release(&listing);
    return rc;
}
