#include "cli.h"

static slab_status run(cli_session *session, void *arg)
{
    const char *output = *(const char **)arg;
    if (!output) return cli_fail(session, SLAB_ERR_ARGUMENT, "-o must name the index file");
    CLI_TRY(cli_check_output_name(session, output));
    CLI_TRY(cli_open(session));
    return slab_dataset_save(session->dataset, output, &session->err);
}

int cli_index(int argc, char **argv)
{
    const char *output = NULL;
    const cli_option options[] = {
        {"output", CLI_TEXT, (void *)&output, "OUT.slab", "the path or URL to write", 'o'}, {0}};
    const cli_command command = {
        .name = "index",
        .usage = "SOURCE... -o OUT.slab",
        .about = "Joins the sources and saves an index file, which opens without touching them.",
        .options = options,
        .run = run,
    };
    return cli_run(&command, (void *)&output, argc, argv);
}
