#include "selector.h"

#include <string.h>

typedef struct arguments {
    const char *output;
    cli_list variables;
    cli_selector select;
    bool overwrite;
} arguments;

static slab_status run(cli_session *session, void *arg)
{
    arguments *a = arg;
    CLI_TRY(cli_selector_finish(session, &a->select));
    CLI_TRY(cli_open(session));
    slab_extract_options options = {sizeof options,      a->variables.items, a->variables.count,
                                    &a->select.selector, session->history,   a->overwrite};
    return slab_extract(session->dataset,
                        a->output && strcmp(a->output, "-") != 0 ? a->output : NULL, &options,
                        &session->err);
}

int cli_extract(int argc, char **argv)
{
    arguments a = {0};
    const cli_option options[] = {
        {"output", CLI_TEXT, (void *)&a.output, "FILE",
         "ends in .nc or .csv; without it, CSV is printed", 'o'},
        {"var", CLI_NAMES, &a.variables, "NAME,...", "only these and their coordinates", 'v'},
        CLI_SELECTOR_OPTIONS(&a.select),
        {"overwrite", CLI_FLAG, &a.overwrite, NULL, "replace the file", 0},
        {0}};
    const cli_command command = {
        .name = "extract",
        .usage = "SOURCE... [--var NAME,...] [--sel DIM=...] [-o OUT.nc|OUT.csv]",
        .about = "Writes a selection as one NetCDF-4 file, or as a table.",
        .options = options,
        .one_pass = true,
        .run = run,
    };
    int code = cli_run(&command, &a, argc, argv);
    cli_selector_release(&a.select);
    return code;
}
