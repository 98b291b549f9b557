#include "cli.h"

#include <stdio.h>

static slab_status run(cli_session *session, void *arg)
{
    char *report;
    CLI_TRY(cli_context(session));
    CLI_TRY(slab_survey(session->context, session->sources.items, session->sources.count,
                        *(bool *)arg, &report, &session->err));
    fputs(report, stdout);
    slab_free(report);
    return SLAB_OK;
}

int cli_survey(int argc, char **argv)
{
    bool json = false;
    const cli_option options[] = {{"json", CLI_FLAG, &json, NULL, "print JSON", 0}, {0}};
    const cli_command command = {
        .name = "survey",
        .usage = "FOLDER... [--json]",
        .about =
            "Sorts the files in folders or buckets into datasets, with their gaps and overlaps.",
        .options = options,
        .run = run,
    };
    return cli_run(&command, &json, argc, argv);
}
