#include "cli.h"

#include "rechunk_progress.h"
#include "selector.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct arguments {
    const char *target;
    const char *dtype;
    cli_list chunks, shards, variables;
    cli_selector select;
    slab_rechunk_options options;
    bool dry_run, prepare, quiet;
    int64_t pass, share; /* -1 unless given */
    cli_bar bar;
} arguments;

/* Splits each "name=size" in place. The caller frees `*out`. */
static slab_status parse_sizes(cli_session *session, const char *option, cli_list list,
                               const slab_dim_size **out, size_t *count)
{
    slab_dim_size *sizes = calloc(list.count + 1, sizeof *sizes);
    if (!(*out = sizes)) return cli_fail_memory(session);
    for (size_t i = 0; i < list.count; i++) {
        char *equals = strrchr(list.items[i], '='), *end = NULL;
        if (equals && strcmp(equals + 1, "auto") == 0) continue;
        errno = 0;
        int64_t size = equals ? strtoll(equals + 1, &end, 10) : 0;
        if (!equals || end == equals + 1 || end[strspn(end, " ")] || errno)
            return cli_fail(session, SLAB_ERR_ARGUMENT,
                            "--%s needs sizes such as time=-1,lat=16, not '%s'", option,
                            list.items[i]);
        while (equals > list.items[i] && equals[-1] == ' ') equals--;
        *equals = '\0';
        sizes[(*count)++] = (slab_dim_size){list.items[i], size};
    }
    return SLAB_OK;
}

static slab_status parse_dtype(cli_session *session, const char *text, slab_dtype *out)
{
    static const char *const kinds[] = {"float", "int", "uint"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        for (uint32_t size = 1; size <= 8; size *= 2) {
            char name[16], code[16];
            snprintf(name, sizeof name, "%s%u", kinds[i], 8 * size);
            snprintf(code, sizeof code, "%c%u", kinds[i][0], size);
            if (strcmp(text, name) != 0 && strcmp(text, code) != 0) continue;
            *out = (slab_dtype){(slab_kind)kinds[i][0], size, ""};
            return SLAB_OK;
        }
    }
    return cli_fail(session, SLAB_ERR_ARGUMENT, "--dtype needs a type such as float32, not '%s'",
                    text);
}

static slab_status check_roles(cli_session *session, const arguments *a)
{
    bool sharing = a->pass >= 0 || a->share >= 0;
    const char *problem = NULL;
    if (!a->target)
        problem = "-o must name the target";
    else if (a->dry_run + a->prepare + sharing > 1)
        problem = "--dry-run, --prepare and --share exclude each other";
    else if ((a->prepare || sharing) && a->options.workers < 1)
        problem = "--prepare and --share need --workers";
    else if (sharing && (a->pass < 1 || a->share < 0))
        problem = "--pass, which counts from 1, and --share go together";
    else if (sharing && a->share >= a->options.workers)
        problem = "--share counts from 0, and must be less than --workers";
    return problem ? cli_fail(session, SLAB_ERR_ARGUMENT, "%s", problem) : SLAB_OK;
}

static slab_status run_share(cli_session *session, const arguments *a, slab_rechunker *rechunker)
{
    slab_error *err = &session->err;
    CLI_TRY(slab_rechunker_attach(rechunker, err));
    /* So that a script may ask for more passes than the plan turns out to have. */
    size_t pass = (size_t)a->pass - 1, count = 0, kept = 0;
    if (pass >= slab_rechunker_plan(rechunker)->pass_count) return SLAB_OK;
    uint64_t *tasks = NULL;
    if (pass) CLI_TRY(slab_rechunker_pending(rechunker, pass - 1, &tasks, &count, err));
    slab_free(tasks);
    if (count)
        return cli_fail(session, SLAB_ERR_STORE, "%zu tasks of pass %zu are not finished", count,
                        pass);
    CLI_TRY(slab_rechunker_pending(rechunker, pass, &tasks, &count, err));
    for (size_t i = 0; i < count; i++) {
        if (tasks[i] % (uint64_t)a->options.workers == (uint64_t)a->share) tasks[kept++] = tasks[i];
    }
    slab_status rc = slab_rechunker_run(rechunker, pass, tasks, kept, err);
    slab_free(tasks);
    return rc;
}

static slab_status act(cli_session *session, const arguments *a, slab_rechunker *rechunker)
{
    if (a->share >= 0) return run_share(session, a, rechunker);
    if (!a->dry_run) CLI_TRY(slab_rechunker_begin(rechunker, &session->err));
    if (!a->dry_run && !a->prepare) return slab_rechunker_finish(rechunker, &session->err);
    fputs(slab_rechunker_plan(rechunker)->report, stdout);
    return SLAB_OK;
}

/* Opens the sources that the target has not taken. Leaves no dataset if there are none. */
static slab_status open_new(cli_session *session, const char *target)
{
    slab_string *urls;
    size_t count;
    cli_list sources = {0};
    CLI_TRY(cli_context(session));
    CLI_TRY(slab_find_new_sources(session->context, session->sources.items, session->sources.count,
                                  target, &urls, &count, &session->err));
    slab_status rc = SLAB_OK;
    for (size_t i = 0; rc == SLAB_OK && i < count; i++)
        rc = cli_list_add(session, &sources, urls[i].data);
    if (rc == SLAB_OK && count) rc = cli_open_list(session, sources, &session->dataset);
    free((void *)sources.items);
    slab_strings_free(urls, count);
    slab_free(urls);
    return rc;
}

/* The new sources are enough where they only add steps. Leaves `*out` NULL if there are none. */
static slab_status plan(cli_session *session, const arguments *a, slab_rechunker **out)
{
    const slab_rechunk_options *o = &a->options;
    if (o->append && !session->open_options.concat_dim_count) {
        slab_status rc = open_new(session, a->target);
        if (rc == SLAB_OK && !session->dataset) return rc;
        if (rc == SLAB_OK)
            rc = slab_rechunker_new(session->dataset, a->target, o, out, &session->err);
        bool for_all = rc == SLAB_ERR_ARGUMENT || rc == SLAB_ERR_COMBINE || rc == SLAB_ERR_EXISTS ||
                       rc == SLAB_ERR_INDEX;
        if (rc == SLAB_OK ? slab_rechunker_only_adds(*out) : !for_all) return rc;
        slab_rechunker_close(*out);
        slab_dataset_close(session->dataset);
        *out = NULL;
        session->dataset = NULL;
    }
    CLI_TRY(cli_open(session));
    return slab_rechunker_new(session->dataset, a->target, o, out, &session->err);
}

static slab_status run(cli_session *session, void *arg)
{
    arguments *a = arg;
    slab_rechunk_options *o = &a->options;
    CLI_TRY(check_roles(session, a));
    CLI_TRY(parse_sizes(session, "chunks", a->chunks, &o->chunks, &o->chunk_count));
    CLI_TRY(parse_sizes(session, "shards", a->shards, &o->shards, &o->shard_count));
    if (a->dtype) CLI_TRY(parse_dtype(session, a->dtype, &o->dtype));
    o->variables = a->variables.items;
    o->variable_count = a->variables.count;
    CLI_TRY(cli_selector_finish(session, &a->select));
    o->selector = &a->select.selector;
    if (!a->quiet && a->share < 0 && isatty(STDERR_FILENO)) o->progress = cli_bar_draw;
    o->progress_arg = &a->bar;
    const char *overlap = session->open_options.overlap;
    o->rewrite = overlap && strcmp(overlap, "given") == 0;
    if (cli_ends_in(a->target, ".nc .nc4 .csv"))
        fprintf(stderr,
                "hyperslab: warning: %s will be a Zarr store; 'hyperslab extract' writes NetCDF "
                "and CSV\n",
                a->target);
    session->open_options.keep_dim = o->append;
    slab_rechunker *rechunker = NULL;
    CLI_TRY(plan(session, a, &rechunker));
    if (!rechunker) return SLAB_OK;
    slab_status rc = act(session, a, rechunker);
    cli_bar_end(&a->bar);
    slab_set_interrupt(NULL, NULL); /* so that a remote lease is given up even after Ctrl-C */
    slab_rechunker_close(rechunker);
    return rc;
}

int cli_rechunk(int argc, char **argv)
{
    arguments a = {.options = SLAB_RECHUNK_OPTIONS_INIT, .pass = -1, .share = -1};
    slab_rechunk_options *o = &a.options;
    const cli_option options[] = {
        {"output", CLI_TEXT, (void *)&a.target, "TARGET", "the path or URL of the Zarr store", 'o'},
        {"chunks", CLI_ASSIGNMENTS, &a.chunks, "DIM=N,...",
         "-1 is a whole dimension; others are chosen", 0},
        {"shards", CLI_ASSIGNMENTS, &a.shards, "DIM=N,...", "gather chunks in shards of this shape",
         0},
        {"var", CLI_NAMES, &a.variables, "NAME,...", "only these and their coordinates", 0},
        CLI_SELECTOR_OPTIONS(&a.select),
        {"dtype", CLI_TEXT, (void *)&a.dtype, "TYPE", "convert the data variables", 0},
        {"zarr-format", CLI_INT, &o->zarr_format, "2|3", "3 unless given", 0},
        {"compressor", CLI_TEXT, (void *)&o->compressor, "NAME[:LEVEL]",
         "blosc-zstd, blosc-lz4, zstd, gzip, zlib, none", 0},
        {"encoding", CLI_TEXT, (void *)&o->encoding, "JSON",
         "by variable: dtype, scale_factor, keepbits, ...", 0},
        {"append", CLI_TEXT, (void *)&o->append, "DIM",
         "add the new steps to the target, or make it", 0},
        {"scratch", CLI_TEXT, (void *)&o->scratch, "DIR", "inside the target unless given", 0},
        {"overwrite", CLI_FLAG, &o->overwrite, NULL, "replace a Zarr store", 0},
        {"lease", CLI_SECONDS, &o->lease, "SECONDS", "a dead writer keeps a remote target", 0},
        {"dry-run", CLI_FLAG, &a.dry_run, NULL, "print the plan and write nothing", 0},
        {"quiet", CLI_FLAG, &a.quiet, NULL, "show no progress bar", 'q'},
        {"workers", CLI_INT, &o->workers, "N", "plan for N processes, each with --memory", 0},
        {"prepare", CLI_FLAG, &a.prepare, NULL, "only begin the target, for workers to join", 0},
        {"pass", CLI_INT, &a.pass, "P", "with --share: the pass, from 1", 0},
        {"share", CLI_INT, &a.share, "I", "run only this worker's tasks, from 0", 0},
        {0}};
    const cli_command command = {
        .name = "rechunk",
        .usage = "SOURCE... -o TARGET --chunks time=-1,lat=16,lon=16",
        .about =
            "Writes the sources as a Zarr store. The same command finishes an interrupted one.",
        .options = options,
        .one_pass = true,
        .run = run,
    };
    int code = cli_run(&command, &a, argc, argv);
    cli_selector_release(&a.select);
    free((void *)o->chunks);
    free((void *)o->shards);
    return code;
}
