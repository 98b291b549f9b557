/* Running one command, from its arguments to its exit code. */
#include "help.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool interrupted;

bool cli_interrupted(void)
{
    return interrupted;
}

static bool poll_interrupt(void *arg)
{
    (void)arg;
    return interrupted;
}

static void on_signal(int number)
{
    (void)number;
    interrupted = true;
}

/* The first signal lets the command clean up; a second ends it at once. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* nohup */
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and its partial file is removed */
    slab_set_interrupt(poll_interrupt, NULL);
}

void cli_error(cli_session *session, slab_status code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    session->err.code = code;
    vsnprintf(session->err.message, sizeof session->err.message, format, args);
    va_end(args);
}

void cli_report(cli_session *session)
{
    char *message = session->err.message;
    /* Messages quote names from files, which must not drive the terminal. */
    for (char *at = message; *at; at++) {
        if ((unsigned char)*at < ' ' && *at != '\n') *at = '?';
    }
    fflush(stdout);
    if (*message) fprintf(stderr, "hyperslab: %s\n", message);
    *message = '\0';
}

static void print_stats(slab_context *context)
{
    slab_stats s = {.struct_size = sizeof s};
    slab_context_stats(context, &s);
    fprintf(stderr,
            "requests: %" PRIu64 "\nbytes_fetched: %" PRIu64 "\nbytes_decoded: %" PRIu64
            "\nbytes_written: %" PRIu64 "\ncache_hits: %" PRIu64 "\ncache_misses: %" PRIu64
            "\nretries: %" PRIu64 "\npeak_memory: %" PRIu64 "\n",
            s.requests, s.bytes_fetched, s.bytes_decoded, s.bytes_written, s.cache_hits,
            s.cache_misses, s.retries, s.peak_memory);
}

static slab_status run(const cli_command *command, cli_session *session, void *arg)
{
    if (!command->no_sources && !session->sources.count)
        return cli_fail(session, SLAB_ERR_ARGUMENT, "no source was given");
    if (command->one_pass && session->context_options.cache < 0 && !getenv("HYPERSLAB_CACHE"))
        session->context_options.cache = 0;
    catch_signals();
    return command->run(session, arg);
}

static int finish(const cli_command *command, cli_session *session, slab_status rc, bool stats)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && rc == SLAB_OK)
        rc = cli_fail(session, SLAB_ERR_STORE, "standard output: %s", strerror(errno));
    if (rc != SLAB_OK && interrupted) rc = cli_fail(session, SLAB_ERR_CANCELLED, "interrupted");
    if (rc != SLAB_OK) cli_report(session);
    if (rc == SLAB_ERR_ARGUMENT) fprintf(stderr, "Try 'hyperslab %s --help'.\n", command->name);
    if (stats && session->context) print_stats(session->context);
    if (session->dataset) slab_dataset_close(session->dataset);
    if (session->context) slab_context_close(session->context);
    free((void *)session->sources.items);
    return rc == SLAB_OK ? 0 : rc == SLAB_ERR_ARGUMENT ? 2 : 1;
}

/* URLs lose their logins and queries, and storage options their value. */
static void note_history(cli_session *session, int argc, char **argv)
{
    size_t room = sizeof session->history,
           used = (size_t)snprintf(session->history, room, "hyperslab");
    for (int i = 0; i < argc && used < room; i++) {
        const char *word = argv[i], *host = strstr(word, "://");
        if (strncmp(word, "--storage-options", strlen("--storage-options")) == 0) {
            i += !strchr(word, '=');
            continue;
        }
        int scheme = host ? (int)(host + 3 - word) : 0;
        const char *rest = word + scheme,
                   *login = host ? memrchr(rest, '@', strcspn(rest, "?")) : NULL;
        if (login) rest = login + 1;
        used += (size_t)snprintf(session->history + used, room - used, " %.*s%.*s", scheme, word,
                                 (int)strcspn(rest, host ? "?#" : ""), rest);
    }
}
int cli_run(const cli_command *command, void *arg, int argc, char **argv)
{
    cli_session session = {.context_options = SLAB_CONTEXT_OPTIONS_INIT,
                           .open_options = SLAB_OPEN_OPTIONS_INIT};
    slab_context_options *c = &session.context_options;
    slab_open_options *o = &session.open_options;
    cli_list dropped = {0}, dims = {0}, keys = {0}, prefixes = {0};
    bool help = false, stats = false;
    const cli_option general[] = {{"help", CLI_FLAG, &help, NULL, "show this help", 'h'}, {0}};
    const cli_option opening[] = {
        {"concat-dim", CLI_NAMES, &dims, "DIM,...", "join along these dimensions", 0},
        {"group", CLI_TEXT, &o->group, "PATH", "open this group as the root", 0},
        {"drop-variables", CLI_NAMES, &dropped, "NAME,...", "leave these out", 0},
        {"overlap", CLI_TEXT, &o->overlap, "RULE", "error, first, last, given or keep", 0},
        {"combine", CLI_TEXT, &o->combine, "RULE", "by_coords, or nested for the order given", 0},
        {"compat", CLI_TEXT, &o->compat, "RULE", "no_conflicts, equals, indexes or override", 0},
        {"join", CLI_TEXT, &o->join, "RULE",
         "for indexes that differ: exact, outer, inner, left, right or override", 0},
        {"data-vars", CLI_TEXT, &o->data_vars, "RULE",
         "which gain the dimension: minimal, all or different", 0},
        {"coords", CLI_TEXT, &o->coords, "RULE", "the same for coordinates", 0},
        {"combine-attrs", CLI_TEXT, &o->combine_attrs, "RULE",
         "override, drop, drop_conflicts, no_conflicts or identical", 0},
        {"attrs-file", CLI_TEXT, &o->attrs_file, "SOURCE",
         "take the global attributes from this one", 0},
        {"errors", CLI_TEXT, &o->errors, "RULE",
         "a source that does not open: raise, warn or ignore", 0},
        {"from-names", CLI_TEXT, &o->from_names, "PATTERN",
         "the time in each name, as in chl_%Y%j.nc", 0},
        {"from-attr", CLI_TEXT, &o->from_attr, "NAME", "the attribute that has each source's time",
         0},
        {"filter-by-keys", CLI_ASSIGNMENTS, &keys, "KEY=...",
         "only these GRIB fields: typeOfLevel=surface", 0},
        {"branch", CLI_TEXT, &o->branch, "NAME", "of an Icechunk repository; main", 0},
        {"tag", CLI_TEXT, &o->tag, "NAME", "or one of its tags", 0},
        {"snapshot", CLI_TEXT, &o->snapshot, "ID", "or one of its snapshots", 0},
        {"virtual", CLI_NAMES, &prefixes, "PREFIX,...", "where its virtual chunks may point", 0},
        {"mask-default-fill", CLI_FLAG, &o->mask_default_fill, NULL,
         "treat NetCDF's default fill as missing", 0},
        {"consolidated", CLI_TEXT, &o->consolidated, "RULE",
         "use Zarr's consolidated metadata: auto, true or false", 0},
        {"zarr-format", CLI_INT, &o->zarr_format, "N", "read only Zarr 2's or 3's metadata", 0},
        {0}};
    const cli_option resources[] = {
        {"memory", CLI_SIZE, &c->memory, "SIZE", "the budget, such as 256MB", 0},
        {"threads", CLI_INT, &c->threads, "N", "threads that decode", 0},
        {"cache", CLI_SIZE, &c->cache, "SIZE", "the part of the budget for decoded data", 0},
        {"cache-dir", CLI_TEXT, &c->cache_dir, "DIR", "share decoded data through a folder", 0},
        {"cache-dir-size", CLI_SIZE, &c->cache_dir_size, "SIZE", "the most that it holds", 0},
        {"memcached", CLI_TEXT, &c->memcached, "HOST:PORT,...", "share it through memcached", 0},
        {"revalidate", CLI_TEXT, &c->revalidate, "WHEN", "check cached data: open or never", 0},
        {"missing", CLI_TEXT, &c->missing, "RULE", "an absent Zarr chunk is fill or error", 0},
        {"storage-options", CLI_TEXT, &c->storage_options, "JSON", "with fsspec's names", 0},
        {"retry-timeout", CLI_SECONDS, &c->retry_timeout, "SECONDS", "give up without progress", 0},
        {"lease-timeout", CLI_SECONDS, &c->lease_timeout, "SECONDS",
         "to wait for another process's unit", 0},
        {"stats", CLI_FLAG, &stats, NULL, "print requests, bytes and memory to stderr", 0},
        {0}};
    const cli_option *const tables[] = {command->options, general,
                                        command->no_sources ? NULL : opening, resources, NULL};

    note_history(&session, argc, argv);
    slab_status rc = cli_parse(&session, tables, argc, argv);
    o->drop_variables = dropped.items;
    o->drop_count = dropped.count;
    o->concat_dim = dims.count == 1 ? dims.items[0] : NULL;
    o->concat_dims = dims.items;
    o->concat_dim_count = dims.count > 1 ? dims.count : 0;
    o->filter_by_keys = keys.items;
    o->filter_count = keys.count;
    o->virtual_prefixes = prefixes.items;
    o->virtual_count = prefixes.count;
    if (rc == SLAB_OK && help) {
        cli_help_print(command, tables);
    } else if (rc == SLAB_OK) {
        rc = run(command, &session, arg);
    }
    int code = finish(command, &session, rc, stats);
    cli_options_release(tables);
    return code;
}
