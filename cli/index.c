#include "cli.h"

typedef struct index_options {
    const char *output;
    bool update;
} index_options;

static slab_status run(cli_session *session, void *arg)
{
    const index_options *options = arg;
    const char *output = options->output;
    if (!output) return cli_fail(session, SLAB_ERR_ARGUMENT, "-o must name the index file");
    CLI_TRY(cli_check_output_name(session, output));
    if (cli_ends_in(output, ".parquet .parq"))
        return cli_fail(session, SLAB_ERR_ARGUMENT,
                        "only the Python package writes Parquet references, with to_references; "
                        "name a .json file");
    bool references = cli_ends_in(output, ".json");
    if (references && options->update)
        return cli_fail(session, SLAB_ERR_ARGUMENT, "--update needs an index file, not references");
    if (options->update) session->open_options.reuse_index = output;
    CLI_TRY(cli_open(session));
    return (references ? slab_dataset_save_references : slab_dataset_save)(session->dataset, output,
                                                                           &session->err);
}

int cli_index(int argc, char **argv)
{
    index_options chosen = {0};
    const cli_option options[] = {{"output", CLI_TEXT, (void *)&chosen.output, "OUT.slab",
                                   "the path or URL; OUT.json for kerchunk references", 'o'},
                                  {"update", CLI_FLAG, &chosen.update, NULL,
                                   "open only files that are new to it, or changed", 0},
                                  {0}};
    const cli_command command = {
        .name = "index",
        .usage = "SOURCE... -o OUT.slab [--update]",
        .about = "Joins the sources and saves an index file, which opens without touching them.",
        .options = options,
        .run = run,
    };
    return cli_run(&command, &chosen, argc, argv);
}
