/* From the arguments to a dataset. */
#include "cli.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool named_like_source(const char *name)
{
    static const char *const extensions[] = {".nc", ".nc3",  ".nc4", ".cdf",
                                             ".h5", ".hdf5", ".he5", ".zarr"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < sizeof extensions / sizeof *extensions; i++) {
        if (strcasecmp(dot, extensions[i]) == 0) return true;
    }
    return false;
}

static int is_listed(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && named_like_source(entry->d_name);
}

static bool is_plain_folder(const char *path)
{
    static const char *const marks[] = {"zarr.json", ".zgroup", ".zarray", ".zmetadata"};
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return false;
    bool plain = true;
    struct stat status;
    for (size_t i = 0; plain && i < sizeof marks / sizeof *marks; i++)
        plain = fstatat(folder, marks[i], &status, 0) != 0;
    close(folder);
    return plain;
}

static slab_status add_path(cli_session *session, cli_list *out, const char *first,
                            const char *name)
{
    char *path;
    if (asprintf(&path, "%s%s%s", first, *name ? "/" : "", name) < 0)
        return cli_fail_memory(session);
    slab_status rc = cli_list_add(session, out, path);
    if (rc != SLAB_OK) free(path);
    return rc;
}

const char *cli_home(const char *path, char room[PATH_MAX])
{
    const char *home = getenv("HOME");
    if (!home || path[0] != '~' || (path[1] && path[1] != '/')) return path;
    return snprintf(room, PATH_MAX, "%s%s", home, path + 1) < PATH_MAX ? room : path;
}

slab_status cli_expand(cli_session *session, const char *source, cli_list *out)
{
    char room[PATH_MAX];
    source = cli_home(source, room);
    struct dirent **entries = NULL;
    int count = is_plain_folder(source) ? scandir(source, &entries, is_listed, alphasort) : 0;
    /* If there is nothing to list, the library says why the source does not open. */
    slab_status rc = count > 0 ? SLAB_OK : add_path(session, out, source, "");
    for (int i = 0; i < count; i++) {
        if (rc == SLAB_OK) rc = add_path(session, out, source, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return rc;
}

void cli_paths_free(cli_list *paths)
{
    for (size_t i = 0; i < paths->count; i++) free((void *)paths->items[i]);
    free((void *)paths->items);
    *paths = (cli_list){0};
}

slab_status cli_open_list(cli_session *session, cli_list sources, slab_dataset **out)
{
    if (!session->context)
        CLI_TRY(slab_context_new(&session->context_options, &session->context, &session->err));
    cli_list paths = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < sources.count; i++)
        rc = cli_expand(session, sources.items[i], &paths);
    if (rc == SLAB_OK)
        rc = slab_open(session->context, paths.items, paths.count, &session->open_options, out,
                       &session->err);
    cli_paths_free(&paths);
    return rc;
}

slab_status cli_open(cli_session *session)
{
    return cli_open_list(session, session->sources, &session->dataset);
}

slab_status cli_check_output(cli_session *session, const char *path)
{
    struct stat output, source;
    char room[PATH_MAX];
    if (stat(cli_home(path, room), &output) != 0) return SLAB_OK;
    bool taken = named_like_source(path); /* as after "-o *.nc" */
    for (size_t i = 0; !taken && i < session->sources.count; i++)
        taken = stat(cli_home(session->sources.items[i], room), &source) == 0 &&
                source.st_dev == output.st_dev && source.st_ino == output.st_ino;
    if (!taken) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_ARGUMENT, "%s holds source data and will not be replaced",
                    path);
}
