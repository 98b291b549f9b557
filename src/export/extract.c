#include "export/extract.h"

#include "base/folders.h"
#include "base/mem.h"
#include "base/words.h"
#include "export/csv.h"
#include "export/disjoint.h"
#include "export/netcdf.h"
#include "store/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static slab_status check_free(const char *path, bool overwrite, slab_error *err)
{
    struct stat about;
    if (stat(path, &about) != 0) return SLAB_OK;
    if (!S_ISREG(about.st_mode))
        return slab_fail(err, SLAB_ERR_EXISTS, "%s exists, and is not a file", path);
    return overwrite
               ? SLAB_OK
               : slab_fail(err, SLAB_ERR_EXISTS, "%s exists; overwrite would replace it", path);
}

static slab_status check_path(const slab_subset *subset, const char *path, slab_error *err)
{
    if (!slab_url_is_path(path))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "extract writes local files, and not %s; rechunk writes to buckets", path);
    const char *name = strrchr(path, '/');
    if (strchr(name, '.') && !slab_has_extension(name, ".csv .nc .nc4 .cdf"))
        return slab_fail(
            err, SLAB_ERR_ARGUMENT,
            "extract writes NetCDF or CSV, so %s must end in .nc or .csv; rechunk writes Zarr",
            path);
    return slab_check_disjoint(subset->manifest, path, err);
}

static slab_status write_partial(const slab_engine *engine, const slab_subset *subset,
                                 const char *path, char *partial, const char *history,
                                 slab_error *err)
{
    int fd;
    SLAB_TRY(slab_file_open(partial, O_CREAT | O_EXCL, &fd, err));
    slab_status rc = slab_has_extension(path, ".csv")
                         ? slab_csv_write(engine, subset, fd, path, err)
                         : slab_netcdf_write(engine, subset, partial, path, history, err);
    if (rc == SLAB_OK && fsync(fd) != 0) rc = slab_fail_errno(err, errno, "%s", path);
    return slab_file_close(fd, path, rc, err);
}

static slab_status write_file(const slab_engine *engine, const slab_subset *subset, char *path,
                              const char *history, bool overwrite, slab_error *err)
{
    SLAB_TRY(check_path(subset, path, err));
    SLAB_TRY(check_free(path, overwrite, err));
    unsigned long long unique;
    if (getrandom(&unique, sizeof unique, 0) < 0) return slab_fail_errno(err, errno, "%s", path);
    char *partial = slab_sprintf("%.*s/" SLAB_PARTIAL_PREFIX "%016llx",
                                 (int)(strrchr(path, '/') - path), path, unique);
    if (!partial) return slab_fail_memory(err);
    slab_status rc = write_partial(engine, subset, path, partial, history, err);
    if (rc == SLAB_OK) rc = check_free(path, overwrite, err);
    if (rc == SLAB_OK) rc = slab_file_move(partial, path, err);
    int number = rc == SLAB_OK ? slab_folders_sync_parent(path) : 0;
    if (number) rc = slab_fail_errno(err, number, "%s", path);
    if (rc != SLAB_OK) unlink(partial);
    slab_free(partial);
    return rc;
}

slab_status slab_extract_subset(const slab_engine *engine, const slab_subset *subset,
                                const char *path, const char *history, bool overwrite,
                                slab_error *err)
{
    slab_engine reader = *engine;
    reader.cache_data = false;
    if (!path) return slab_csv_write(&reader, subset, STDOUT_FILENO, "standard output", err);
    char *resolved;
    SLAB_TRY(slab_url_resolve(path, NULL, NULL, &resolved, err));
    slab_status rc = write_file(&reader, subset, resolved, history, overwrite, err);
    slab_free(resolved);
    return rc;
}
