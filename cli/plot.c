/* The selection is extracted here, and drawn by the Python package with Matplotlib. */
#include "selector.h"
#include "slabs.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_VALUES 50000000

typedef struct arguments {
    const char *output;
    const char *var;
    cli_selector select;
} arguments;

static slab_status check_shape(cli_session *session, const slab_selected_array *part)
{
    const slab_array_info *info = slab_array_describe(part->array);
    char sizes[512] = "";
    int long_axes = 0;
    double count = 1;
    for (int axis = 0; axis < info->rank; axis++) {
        if (!part->dims[axis] || part->index[axis].count == 1) continue;
        size_t used = strlen(sizes);
        snprintf(sizes + used, sizeof sizes - used, "%s%s=%lld", long_axes++ ? ", " : "",
                 part->dims[axis], (long long)part->index[axis].count);
        count *= (double)part->index[axis].count;
    }
    if (long_axes >= 1 && long_axes <= 2 && count >= 1 && count <= MAX_VALUES) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_ARGUMENT,
                    "a plot takes one or two dimensions, of up to %d values, and '%s' has (%s); "
                    "choose with --sel or --isel",
                    MAX_VALUES, info->name, sizes);
}

static slab_status draw(cli_session *session, const char *data, const char *name,
                        const char *output)
{
    static const char script[] = "import sys\n"
                                 "try: from hyperslab._plot import main\n"
                                 "except ImportError: sys.exit(\"hyperslab: plot needs Python "
                                 "packages: pip install 'hyperslab[plot]'\")\n"
                                 "main(*sys.argv[1:])";
    const char *python = getenv("HYPERSLAB_PYTHON");
    const char *words[] = {
        python ? python : "python3", "-P", "-c", script, data, name, output, NULL};
    pid_t child;
    int status = 0,
        number = posix_spawnp(&child, words[0], NULL, NULL, (char *const *)words, environ);
    if (number)
        return cli_fail(session, SLAB_ERR_UNSUPPORTED,
                        "plot needs %s (%s), and in it: pip install 'hyperslab[plot]'", words[0],
                        strerror(number));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return status == 0 ? SLAB_OK : cli_fail(session, SLAB_ERR_UNSUPPORTED, "%s", "");
}

static slab_status extract_and_draw(cli_session *session, const arguments *a, const char *name)
{
    char folder[PATH_MAX], data[PATH_MAX + 16], room[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/hyperslab-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
    if (!mkdtemp(folder))
        return cli_fail(session, SLAB_ERR_STORE, "%s: %s", folder, strerror(errno));
    snprintf(data, sizeof data, "%s/plot.nc", folder);
    slab_extract_options options = {sizeof options, &name, 1, .selector = &a->select.selector};
    slab_status rc = slab_extract(session->dataset, data, &options, &session->err);
    if (rc == SLAB_OK) rc = draw(session, data, *name ? name : "data", cli_home(a->output, room));
    unlink(data);
    rmdir(folder);
    return rc;
}

static slab_status run(cli_session *session, void *arg)
{
    arguments *a = arg;
    if (!a->output)
        return cli_fail(session, SLAB_ERR_ARGUMENT, "-o must name the picture, such as map.png");
    CLI_TRY(cli_selector_finish(session, &a->select));
    CLI_TRY(cli_check_output(session, a->output));
    CLI_TRY(cli_open(session));
    const slab_array *array;
    slab_selected *selected;
    const slab_selected_array *part;
    CLI_TRY(cli_find(session, a->var, &array));
    CLI_TRY(slab_selected_new(array, &a->select.selector, &selected, &session->err));
    slab_status rc = slab_selected_of(selected, array, &part, &session->err);
    if (rc == SLAB_OK) rc = check_shape(session, part);
    slab_selected_close(selected);
    return rc == SLAB_OK ? extract_and_draw(session, a, slab_array_describe(array)->name) : rc;
}

int cli_plot(int argc, char **argv)
{
    arguments a = {0};
    const cli_option options[] = {
        {"output", CLI_TEXT, (void *)&a.output, "FILE", "ends in .png, .svg, .pdf or .jpg", 'o'},
        {"var", CLI_TEXT, (void *)&a.var, "NAME", "the variable, unless there is only one", 'v'},
        CLI_SELECTOR_OPTIONS(&a.select),
        {0}};
    const cli_command command = {
        .name = "plot",
        .usage = "SOURCE... [--var NAME] [--sel DIM=...] -o map.png",
        .about = "Draws a map of a selection of two dimensions, or a line of one.",
        .options = options,
        .one_pass = true,
        .run = run,
    };
    int code = cli_run(&command, &a, argc, argv);
    cli_selector_release(&a.select);
    return code;
}
