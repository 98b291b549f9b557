#include "cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct arguments {
    const char *dir;
    bool json;
} arguments;

static slab_status run(cli_session *session, void *arg)
{
    const arguments *a = arg;
    cli_list words = session->sources;
    bool clear = words.count && strcmp(words.items[0], "clear") == 0;
    if (!words.count || words.count > 2 || (!clear && strcmp(words.items[0], "stats") != 0))
        return cli_fail(session, SLAB_ERR_ARGUMENT, "expected 'stats DIR' or 'clear DIR'");
    const char *dir = words.count == 2 ? words.items[1] : a->dir;
    if (!dir || !*dir)
        return cli_fail(session, SLAB_ERR_ARGUMENT, "name a folder, or set HYPERSLAB_CACHE_DIR");
    if (clear) return slab_cache_dir_clear(dir, &session->err);
    slab_cache_usage usage = {.struct_size = sizeof usage};
    CLI_TRY(slab_cache_dir_usage(dir, &usage, &session->err));
    printf(a->json ? "{\"entries\": %" PRIu64 ", \"bytes\": %" PRIu64 "}\n"
                   : "entries: %" PRIu64 "\nbytes: %" PRIu64 "\n",
           usage.entries, usage.bytes);
    return SLAB_OK;
}

int cli_cache(int argc, char **argv)
{
    arguments a = {.dir = getenv("HYPERSLAB_CACHE_DIR")};
    const cli_option options[] = {
        {"cache-dir", CLI_TEXT, (void *)&a.dir, "DIR", "the folder, as other commands take it", 0},
        {"json", CLI_FLAG, &a.json, NULL, "print JSON", 0},
        {0}};
    const cli_command command = {
        .name = "cache",
        .usage = "stats|clear [DIR]",
        .about = "Counts or removes the entries of a cache folder. Other files are left alone.\n"
                 "DIR is HYPERSLAB_CACHE_DIR if it is left out.",
        .options = options,
        .no_sources = true,
        .run = run,
    };
    return cli_run(&command, &a, argc, argv);
}
