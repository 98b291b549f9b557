/* From the arguments to a dataset. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool cli_ends_in(const char *path, const char *endings)
{
    const char *dot = strrchr(path, '.');
    for (size_t size; dot && (size = strcspn(endings, " "));
         endings += size + (endings[size] == ' '))
        if (strncasecmp(dot, endings, size) == 0 && !dot[size]) return true;
    return false;
}

const char *cli_home(const char *path, char room[PATH_MAX])
{
    const char *home = getenv("HOME");
    if (!home || path[0] != '~' || (path[1] && path[1] != '/')) return path;
    return snprintf(room, PATH_MAX, "%s%s", home, path + 1) < PATH_MAX ? room : path;
}

slab_status cli_context(cli_session *session)
{
    if (session->context) return SLAB_OK;
    return slab_context_new(&session->context_options, &session->context, &session->err);
}

slab_status cli_open_list(cli_session *session, cli_list sources, slab_dataset **out)
{
    CLI_TRY(cli_context(session));
    return slab_open(session->context, sources.items, sources.count, &session->open_options, out,
                     &session->err);
}

slab_status cli_open(cli_session *session)
{
    return cli_open_list(session, session->sources, &session->dataset);
}

static slab_status refuse_output(cli_session *session, const char *path)
{
    return cli_fail(session, SLAB_ERR_ARGUMENT, "%s holds source data and will not be replaced",
                    path);
}

slab_status cli_check_output_name(cli_session *session, const char *path)
{
    struct stat output;
    char room[PATH_MAX];
    bool taken =
        cli_ends_in(path, ".nc .nc3 .nc4 .cdf .h5 .hdf5 .he5 .zarr .grib .grib2 .grb .grb2") &&
        stat(cli_home(path, room), &output) == 0;
    return taken ? refuse_output(session, path) : SLAB_OK;
}

slab_status cli_check_output(cli_session *session, const char *path)
{
    struct stat output, source;
    char room[PATH_MAX];
    if (stat(cli_home(path, room), &output) != 0) return SLAB_OK;
    for (size_t i = 0; i < session->sources.count; i++)
        if (stat(cli_home(session->sources.items[i], room), &source) == 0 &&
            source.st_dev == output.st_dev && source.st_ino == output.st_ino)
            return refuse_output(session, path);
    return cli_check_output_name(session, path);
}
