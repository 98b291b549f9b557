/* What the commands share: options, opening sources, interrupts and exit codes. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "hyperslab.h"

#include <limits.h>
#include <stdio.h>

#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        slab_status try_rc_ = (call);                                                              \
        if (try_rc_ != SLAB_OK) return try_rc_;                                                    \
    } while (0)

typedef struct cli_list {
    const char **items;
    size_t count;
} cli_list;

/* What an option's `target` points to. The three kinds of list grow each time it is given. */
typedef enum cli_kind {
    CLI_FLAG,       /* bool */
    CLI_TEXT,       /* const char * */
    CLI_INT,        /* int64_t, not negative */
    CLI_SIZE,       /* int64_t, from text such as "256MB" */
    CLI_SECONDS,    /* double */
    CLI_SOURCES,    /* cli_list; after the first source, it takes all words up to the next option */
    CLI_NAMES,      /* cli_list; "a,b" gives "a" and "b" */
    CLI_ASSIGNMENTS /* cli_list; "a=1,2,b=3" and the words a=1,2 b=3 give "a=1,2" and "b=3" */
} cli_kind;

typedef struct cli_option {
    const char *name; /* without dashes; NULL ends a table */
    cli_kind kind;
    void *target;
    const char *argument; /* for the help, such as "NAME"; NULL for a flag */
    const char *help;
    char letter; /* of a short form, or 0 */
} cli_option;

/* One run of a command. cli_run frees all of it, and the lists that options filled. */
typedef struct cli_session {
    cli_list sources; /* the arguments that are not options */
    slab_context_options context_options;
    slab_open_options open_options;
    slab_context *context; /* set by cli_open */
    slab_dataset *dataset;
    char history[1024]; /* the command as typed, without what may be secret */
    slab_error err;
} cli_session;

typedef struct cli_command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *about;
    const cli_option *options;
    bool no_sources; /* it opens nothing, and so lacks the options for that */
    bool one_pass;   /* it reads nothing twice, so the memory cache is off by default */
    /* SLAB_ERR_ARGUMENT is wrong usage. A failure's message, unless empty, is printed. */
    slab_status (*run)(cli_session *session, void *arg);
} cli_command;

/* Parses argv, whose first item is the command's name, runs it and returns the exit code. */
int cli_run(const cli_command *command, void *arg, int argc, char **argv);

/* Makes the session's context, unless it has one. */
SLAB_CHECK slab_status cli_context(cli_session *session);
/* Opens the sources as the session's dataset. */
SLAB_CHECK slab_status cli_open(cli_session *session);
/* The same for other sources, with the session's options. The dataset is the caller's. */
SLAB_CHECK slab_status cli_open_list(cli_session *session, cli_list sources, slab_dataset **out);
/* `path`, or a copy in `room` in which a "~/" that the shell left alone is the home folder. */
const char *cli_home(const char *path, char room[PATH_MAX]);
/* Refuses to write over a file that is named as sources are, as after "-o *.nc". */
SLAB_CHECK slab_status cli_check_output_name(cli_session *session, const char *path);
/* Whether `path` ends in one of `endings`, such as ".nc .csv", in any case. */
bool cli_ends_in(const char *path, const char *endings);
/* Also refuses to write over one of the sources. */
SLAB_CHECK slab_status cli_check_output(cli_session *session, const char *path);

/* Whether Ctrl-C or a request to terminate has come. Calls of the library notice by themselves. */
bool cli_interrupted(void);

void cli_error(cli_session *session, slab_status code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Sets the session's error and evaluates to `code`. */
#define cli_fail(session, code, ...) (cli_error(session, code, __VA_ARGS__), (code))
#define cli_fail_memory(session) cli_fail(session, SLAB_ERR_MEMORY, "out of memory")
/* Prints the session's error and empties its message. */
void cli_report(cli_session *session);

/* ---- For cli_run ---- */

/* Fills the targets of the tables, which end with NULL. */
SLAB_CHECK slab_status cli_parse(cli_session *session, const cli_option *const *tables, int argc,
                                 char **argv);
void cli_options_release(const cli_option *const *tables);
SLAB_CHECK slab_status cli_list_add(cli_session *session, cli_list *list, const char *item);

/* ---- The commands ---- */

int cli_info(int argc, char **argv);
int cli_read(int argc, char **argv);
int cli_explain(int argc, char **argv);
int cli_index(int argc, char **argv);
int cli_extract(int argc, char **argv);
int cli_reduce(int argc, char **argv);
int cli_survey(int argc, char **argv);
int cli_plot(int argc, char **argv);
int cli_rechunk(int argc, char **argv);
int cli_verify(int argc, char **argv);
int cli_cache(int argc, char **argv);

#endif
