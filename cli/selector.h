/* The options that select, which every command that takes a selection shares. */
#ifndef CLI_SELECTOR_H
#define CLI_SELECTOR_H

#include "cli.h"

/* Zero-initialise. */
typedef struct cli_selector {
    cli_list isel;
    cli_list sel;
    const char *tolerance;
    const char *points;
    slab_selector selector; /* complete after cli_selector_finish */
} cli_selector;

/* Rows for a table of options. */
/* clang-format off */
#define CLI_SELECTOR_OPTIONS(s)                                                                    \
    {"isel", CLI_ASSIGNMENTS, &(s)->isel, "DIM=...", "by position: level=3,5 or time=0:10:2", 0},  \
    {"sel", CLI_ASSIGNMENTS, &(s)->sel, "DIM=...",                                                 \
     "by value: time=2001:2005, lon=-10:10, time.month=6,7", 0},                                   \
    {"method", CLI_TEXT, (void *)&(s)->selector.method, "nearest",                                 \
     "for values that are not stored; or pad, backfill", 0},                                       \
    {"tolerance", CLI_TEXT, (void *)&(s)->tolerance, "AMOUNT",                                     \
     "how far off the nearest may be: 0.5 or 3h", 0},                                              \
    {"points", CLI_TEXT, (void *)&(s)->points, "FILE.csv",                                         \
     "the cells nearest to a table's lat and lon", 0}
/* clang-format on */

/* Call after parsing. Reads the table of points, from standard input if its name is "-". */
SLAB_CHECK slab_status cli_selector_finish(cli_session *session, cli_selector *s);
void cli_selector_release(cli_selector *s);

#endif
