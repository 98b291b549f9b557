#include "selector.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The library refuses a longer table, so the rest need not be read. */
#define MAX_TABLE_BYTES ((size_t)256 << 20)

static slab_status read_table(cli_session *session, FILE *file, cli_selector *s)
{
    slab_selector *out = &s->selector;
    for (size_t room = 0; out->points_csv_size == room && room <= MAX_TABLE_BYTES;) {
        room = room < MAX_TABLE_BYTES ? (room ? 2 * room : 65536) : room + 1;
        char *text = realloc((void *)out->points_csv, room);
        if (!text) return cli_fail_memory(session);
        out->points_csv = text;
        out->points_csv_size +=
            fread(text + out->points_csv_size, 1, room - out->points_csv_size, file);
        if (ferror(file))
            return cli_fail(session, SLAB_ERR_STORE, "%s: %s", s->points, strerror(errno));
        if (feof(file)) break;
    }
    return SLAB_OK;
}

slab_status cli_selector_finish(cli_session *session, cli_selector *s)
{
    slab_selector *out = &s->selector;
    out->struct_size = sizeof *out;
    out->isel = s->isel.items;
    out->isel_count = s->isel.count;
    out->sel = s->sel.items;
    out->sel_count = s->sel.count;
    if (s->tolerance)
        out->tolerance =
            (slab_value){.kind = SLAB_VALUE_TEXT, .text = {s->tolerance, strlen(s->tolerance)}};
    if (!s->points) return SLAB_OK;
    if (strcmp(s->points, "-") == 0) return read_table(session, stdin, s);
    char room[PATH_MAX];
    FILE *file = fopen(cli_home(s->points, room), "rbe");
    if (!file) return cli_fail(session, SLAB_ERR_NOT_FOUND, "%s: %s", s->points, strerror(errno));
    slab_status rc = read_table(session, file, s);
    fclose(file);
    return rc;
}

void cli_selector_release(cli_selector *s)
{
    free((void *)s->selector.points_csv);
}
