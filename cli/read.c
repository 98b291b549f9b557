/* The commands that take a selection: read and explain. */
#include "selector.h"
#include "slabs.h"
#include "values.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct choice {
    const char *var;
    cli_selector select;
    bool decode;
    bool raw;
    bool labels;
    const char *output;
    bool json;
    slab_status (*use)(cli_session *session, const cli_selection *selection,
                       const struct choice *choice);
} choice;

typedef struct printer {
    cli_session *session;
    const slab_array *dates; /* unless NULL, the values are its stored dates */
    int64_t row;             /* values on a line */
    int64_t column;
} printer;

static slab_status print_box(void *arg, const slab_scan_box *box, slab_error *err)
{
    printer *p = arg;
    cli_session *session = p->session;
    for (size_t i = 0; i < box->elements; i++) {
        const char *element = (const char *)box->values + i * box->dtype.size;
        slab_datetime date;
        if (p->dates) CLI_TRY(slab_decode_dates(p->dates, element, 1, &date, err));
        if (p->dates)
            fputs(date.month ? date.text : "NaT", stdout);
        else
            cli_print_value(stdout, box->dtype, element, false);
        p->column = (p->column + 1) % p->row;
        putchar(p->column ? ' ' : '\n');
        if (cli_interrupted()) return SLAB_ERR_CANCELLED;
        if (ferror(stdout))
            return cli_fail(session, SLAB_ERR_STORE, "standard output: %s", strerror(errno));
    }
    return SLAB_OK;
}

static slab_status read_selection(cli_session *session, const cli_selection *s, const choice *c)
{
    char room[PATH_MAX];
    if (c->output) return cli_write_npy(session, s, cli_home(c->output, room));
    printer p = {.session = session, .row = 1};
    cli_selection shown = *s;
    if (!c->raw && cli_is_number(s->info->dtype) &&
        slab_decode_dates(s->array, NULL, 0, NULL, NULL) == SLAB_OK)
        p.dates = s->array;
    shown.decode = !c->raw && !p.dates;
    for (int axis = 0, kept = 0; axis < s->info->rank; axis++) {
        if (!s->dropped[axis] && kept++) p.row = s->index[axis].count;
    }
    return cli_scan(session, &shown, true, print_box, &p);
}

static slab_status explain_selection(cli_session *session, const cli_selection *s, const choice *c)
{
    slab_request request = SLAB_REQUEST_INIT;
    request.array = s->array;
    request.index = s->index;
    request.decode = s->decode;
    slab_cost cost = {.struct_size = sizeof cost};
    CLI_TRY(slab_explain(&request, &cost, &session->err));
    int64_t shape[SLAB_MAX_RANK];
    int rank = 0;
    uint64_t bytes = s->type.size;
    for (int axis = 0; axis < s->info->rank; axis++) {
        if (s->dropped[axis]) continue;
        bytes *= (uint64_t)s->index[axis].count;
        shape[rank++] = s->index[axis].count;
    }
    const struct {
        const char *name;
        uint64_t value;
    } rows[] = {{"requests", cost.requests},
                {"bytes_fetched", cost.bytes_fetched},
                {"bytes_decoded", cost.bytes_decoded},
                {"bytes_selected", bytes},
                {"peak_memory", cost.peak_memory}};
    fputs(c->json ? "{\"shape\": " : "shape: ", stdout);
    cli_print_lengths(stdout, shape, rank);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        printf(c->json ? ", \"%s\": %" PRIu64 : "\n%s: %" PRIu64, rows[i].name, rows[i].value);
        if (c->json || i == 0 || rows[i].value < 1000) continue;
        fputs(" (", stdout);
        cli_print_size(stdout, (double)rows[i].value);
        putchar(')');
    }
    puts(c->json ? "}" : "");
    return SLAB_OK;
}

/* A name with no extension, such as a pipe's, promises no other format. */
static slab_status check_name(cli_session *session, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = *name ? strrchr(name + 1, '.') : NULL;
    if (!dot || strcasecmp(dot, ".npy") == 0) return SLAB_OK;
    return cli_fail(session, SLAB_ERR_ARGUMENT,
                    "read writes NumPy's format, so -o must end in .npy and not in %s; 'hyperslab "
                    "extract' writes NetCDF and CSV",
                    dot);
}

static slab_status use_part(cli_session *session, const slab_selected_array *part, const choice *c)
{
    cli_selection selection = cli_select_all(part->array, c->decode);
    for (int axis = 0; axis < selection.info->rank; axis++) {
        selection.index[axis] = part->index[axis];
        selection.dropped[axis] = !part->dims[axis];
    }
    return c->use(session, &selection, c);
}

static slab_status run(cli_session *session, void *arg)
{
    choice *c = arg;
    if (c->raw && (c->decode || c->labels))
        return cli_fail(session, SLAB_ERR_ARGUMENT, "--raw excludes --decode and --labels");
    CLI_TRY(cli_selector_finish(session, &c->select));
    if (c->output) CLI_TRY(cli_check_output(session, c->output));
    if (c->output) CLI_TRY(check_name(session, c->output));
    CLI_TRY(cli_open(session));
    const slab_array *array;
    CLI_TRY(cli_find(session, c->var, &array));
    if (c->use == read_selection && !c->output && !c->raw && (c->labels || isatty(STDOUT_FILENO))) {
        slab_extract_options options = {sizeof options, &slab_array_describe(array)->name, 1,
                                        .selector = &c->select.selector};
        return slab_extract(session->dataset, NULL, &options, &session->err);
    }
    slab_selected *selected;
    const slab_selected_array *part;
    CLI_TRY(slab_selected_new(array, &c->select.selector, &selected, &session->err));
    slab_status rc = slab_selected_of(selected, array, &part, &session->err);
    if (rc == SLAB_OK) rc = use_part(session, part, c);
    slab_selected_close(selected);
    return rc;
}

/* `own` are the three options, or two and an end, that the command has for itself. */
static int run_with(cli_command command, choice *c, const cli_option own[3], int argc, char **argv)
{
    const cli_option options[] = {
        {"var", CLI_TEXT, (void *)&c->var, "NAME", "the variable, unless there is only one", 'v'},
        CLI_SELECTOR_OPTIONS(&c->select),
        {"decode", CLI_FLAG, &c->decode, NULL, "mask and unpack, as printed values are anyway", 0},
        own[0],
        own[1],
        own[2],
        {0}};
    command.options = options;
    command.one_pass = true;
    command.run = run;
    int code = cli_run(&command, c, argc, argv);
    cli_selector_release(&c->select);
    return code;
}

int cli_read(int argc, char **argv)
{
    choice c = {.use = read_selection};
    cli_command command = {
        .name = "read",
        .usage = "SOURCE... --var NAME [--isel DIM=...] [--sel DIM=...] [-o OUT.npy]",
        .about = "Prints a selection of one variable, or saves it for NumPy.",
    };
    const cli_option own[] = {
        {"output", CLI_TEXT, (void *)&c.output, "OUT.npy",
         "the file to write; - for standard output", 'o'},
        {"labels", CLI_FLAG, &c.labels, NULL, "print each value's labels, as on a terminal", 0},
        {"raw", CLI_FLAG, &c.raw, NULL, "print the values as stored, without labels", 0}};
    return run_with(command, &c, own, argc, argv);
}

int cli_explain(int argc, char **argv)
{
    choice c = {.use = explain_selection};
    cli_command command = {
        .name = "explain",
        .usage = "SOURCE... --var NAME [--isel DIM=...] [--sel DIM=...]",
        .about = "Shows what reading a selection would cost with cold caches, without reading it.",
    };
    return run_with(command, &c,
                    (cli_option[3]){{"json", CLI_FLAG, &c.json, NULL, "print JSON", 0}}, argc,
                    argv);
}
