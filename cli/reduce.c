#include "rechunk_progress.h"
#include "selector.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_QUANTILES 1024

typedef struct arguments {
    const char *output;
    cli_list statistics, dims, variables, quantiles;
    cli_selector select;
    slab_statistics_options options;
    double q[MAX_QUANTILES];
    int64_t ddof;
    bool overwrite, dry_run, quiet;
    cli_bar bar;
} arguments;

static slab_status complete(cli_session *session, arguments *a)
{
    slab_statistics_options *o = &a->options;
    if (a->quantiles.count > MAX_QUANTILES)
        return cli_fail(session, SLAB_ERR_ARGUMENT, "--q takes up to %d numbers", MAX_QUANTILES);
    for (; o->q_count < a->quantiles.count; o->q_count++) {
        const char *text = a->quantiles.items[o->q_count];
        char *end;
        a->q[o->q_count] = strtod(text, &end);
        if (end == text || *end)
            return cli_fail(session, SLAB_ERR_ARGUMENT, "--q needs numbers from 0 to 1, not '%s'",
                            text);
    }
    o->q = a->q;
    o->statistics = a->statistics.items;
    o->statistic_count = a->statistics.count;
    o->dims = a->dims.items;
    o->dim_count = a->dims.count;
    o->variables = a->variables.items;
    o->variable_count = a->variables.count;
    o->ddof = (double)a->ddof;
    o->selector = &a->select.selector;
    if (!a->quiet && isatty(STDERR_FILENO)) o->progress = cli_bar_draw;
    o->progress_arg = &a->bar;
    if (!o->dim_count && (o->by || o->resample))
        return cli_fail(session, SLAB_ERR_ARGUMENT,
                        "--by and --resample need --over, as in --over time");
    return cli_selector_finish(session, &a->select);
}

/* Before the work, since the result no longer knows its sources. */
static slab_status check_output(cli_session *session, const arguments *a)
{
    char room[PATH_MAX];
    if (access(cli_home(a->output, room), F_OK) != 0) return SLAB_OK;
    if (!a->overwrite)
        return cli_fail(session, SLAB_ERR_EXISTS, "%s exists; --overwrite would replace it",
                        a->output);
    return slab_check_not_source(session->dataset, a->output, &session->err);
}

static slab_status run(cli_session *session, void *arg)
{
    arguments *a = arg;
    CLI_TRY(complete(session, a));
    CLI_TRY(cli_open(session));
    if (a->dry_run) {
        char *plan;
        CLI_TRY(slab_statistics_explain(session->dataset, &a->options, &plan, &session->err));
        fputs(plan, stdout);
        slab_free(plan);
        return SLAB_OK;
    }
    if (a->output && strcmp(a->output, "-") == 0) a->output = NULL;
    if (a->output) CLI_TRY(check_output(session, a));
    slab_dataset *result;
    slab_status rc = slab_statistics(session->dataset, &a->options, &result, &session->err);
    cli_bar_end(&a->bar);
    CLI_TRY(rc);
    rc = slab_extract(result, a->output,
                      &(slab_extract_options){sizeof(slab_extract_options),
                                              .history = session->history,
                                              .overwrite = a->overwrite},
                      &session->err);
    slab_dataset_close(result);
    return rc;
}

int cli_reduce(int argc, char **argv)
{
    arguments a = {.options.struct_size = sizeof a.options};
    slab_statistics_options *o = &a.options;
    const cli_option options[] = {
        {"output", CLI_TEXT, (void *)&a.output, "FILE",
         "ends in .nc or .csv; without it, CSV is printed", 'o'},
        {"stat", CLI_NAMES, &a.statistics, "NAME,...",
         "count, sum, mean, var, std, min, max, quantile", 0},
        {"over", CLI_NAMES, &a.dims, "DIM,...", "the dimensions to reduce; all unless given", 0},
        {"by", CLI_TEXT, (void *)&o->by, "time.FIELD",
         "group by month, season, dayofyear, hour, ...", 0},
        {"resample", CLI_TEXT, (void *)&o->resample, "FREQUENCY", "YS, QS-DEC, MS, D, 6h, ...", 0},
        {"window", CLI_INT, &o->window, "N", "each step brings N, centred, into its group", 0},
        {"q", CLI_NAMES, &a.quantiles, "Q,...", "the quantiles, from 0 to 1", 0},
        {"quantile-method", CLI_TEXT, (void *)&o->method, "NAME",
         "linear, median_unbiased, lower, higher, nearest", 0},
        {"weights", CLI_TEXT, (void *)&o->weights, "coslat|NAME",
         "the cosine of latitude, or a variable", 0},
        {"ddof", CLI_INT, &a.ddof, "N", "for var and std; 0 unless given", 0},
        {"var", CLI_NAMES, &a.variables, "NAME,...", "only these", 'v'},
        CLI_SELECTOR_OPTIONS(&a.select),
        {"overwrite", CLI_FLAG, &a.overwrite, NULL, "replace the file", 0},
        {"dry-run", CLI_FLAG, &a.dry_run, NULL, "print the plan and read no data", 0},
        {"quiet", CLI_FLAG, &a.quiet, NULL, "show no progress bar", 'q'},
        {0}};
    const cli_command command = {
        .name = "reduce",
        .usage = "SOURCE... --stat mean,std --over time [--by time.month] -o OUT.nc",
        .about = "Computes statistics in one pass, within the memory budget.",
        .options = options,
        .one_pass = true,
        .run = run,
    };
    int code = cli_run(&command, &a, argc, argv);
    cli_selector_release(&a.select);
    return code;
}
