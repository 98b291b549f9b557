/* Looking after a `cache_dir` from outside any context. */
#include "api/handles.h"
#include "base/mem.h"
#include "cache/ledger.h"
#include "store/store.h"

/* Reads `dir` as a context reads its `cache_dir`. */
static slab_status open_folder(const char *dir, slab_directory_locks **out, slab_error *err)
{
    char *path;
    SLAB_TRY(slab_url_resolve(dir, NULL, NULL, &path, err));
    slab_status rc =
        slab_url_is_local(path)
            ? slab_directory_locks_open(path, false, out, err)
            : slab_fail(err, SLAB_ERR_ARGUMENT, "cache_dir must be a local folder, not %s", path);
    slab_free(path);
    return rc;
}

slab_status slab_cache_dir_usage(const char *dir, slab_cache_usage *usage, slab_error *err)
{
    if (!dir || !usage) return slab_fail(err, SLAB_ERR_ARGUMENT, "dir and usage must not be NULL");
    slab_directory_locks *folder = NULL;
    SLAB_TRY(open_folder(dir, &folder, err));
    slab_cache_usage found = {sizeof found, 0, 0};
    slab_status rc = folder ? slab_ledger_usage(folder, &found, err) : SLAB_OK;
    slab_directory_locks_close(folder);
    if (rc == SLAB_OK) slab_struct_export(usage, &found, sizeof found);
    return rc;
}

slab_status slab_cache_dir_clear(const char *dir, slab_error *err)
{
    if (!dir) return slab_fail(err, SLAB_ERR_ARGUMENT, "dir must not be NULL");
    slab_directory_locks *folder = NULL;
    SLAB_TRY(open_folder(dir, &folder, err));
    slab_status rc = folder ? slab_ledger_clear(folder, err) : SLAB_OK;
    slab_directory_locks_close(folder);
    return rc;
}
