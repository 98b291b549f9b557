#include "survey/report.h"

#include "base/json_write.h"
#include "store/url.h"

#include <string.h>

/* Of the gaps and overlaps of a dataset, for people. */
#define MOST_SHOWN 10

static void put_time(slab_buf *out, const slab_survey_dataset *dataset, size_t index,
                     const char *quote)
{
    char text[64];
    slab_instant_format(dataset->files[0]->calendar, dataset->times[index], text);
    slab_buf_printf(out, "%s%s%s", quote, text, quote);
}

static void put_dataset_json(const slab_survey_dataset *dataset, slab_buf *out)
{
    slab_buf_text(out, "{\"sources\": [");
    for (size_t i = 0; i < dataset->file_count; i++) {
        slab_buf_text(out, i ? ", " : "");
        slab_json_put_name(out, dataset->files[i]->url);
    }
    slab_buf_text(out, "], \"variables\": [");
    for (size_t i = 0; i < dataset->variable_count; i++) {
        slab_buf_text(out, i ? ", " : "");
        slab_json_put_name(out, dataset->variables[i]);
    }
    for (int last = 0; last < 2; last++) {
        slab_buf_printf(out, "%s%s", last ? ", \"last\": " : "], \"first\": ",
                        dataset->time_count ? "" : "null");
        if (dataset->time_count) put_time(out, dataset, last ? dataset->time_count - 1 : 0, "\"");
    }
    slab_buf_text(out, ", \"gaps\": [");
    for (size_t i = 0; i < 2 * dataset->gap_count; i++) {
        slab_buf_text(out, i % 2 ? ", " : i ? "], [" : "[");
        put_time(out, dataset, dataset->gaps[i / 2] - 1 + i % 2, "\"");
    }
    slab_buf_printf(out, "%s], \"overlaps\": [", dataset->gap_count ? "]" : "");
    for (size_t i = 0; i < 2 * dataset->overlap_count; i++) {
        slab_buf_text(out, i % 2 ? ", " : i ? "], [" : "[");
        slab_json_put_name(out, dataset->overlaps[i]->url);
    }
    slab_buf_text(out, dataset->overlap_count ? "]]}" : "]}");
}

void slab_survey_put_json(const slab_survey_files *files, const slab_survey_dataset *datasets,
                          size_t count, slab_buf *out)
{
    slab_buf_text(out, "{\"datasets\": [");
    for (size_t i = 0; i < count; i++) {
        slab_buf_text(out, i ? ",\n  " : "\n  ");
        put_dataset_json(&datasets[i], out);
    }
    slab_buf_text(out, "],\n \"unreadable\": [");
    for (size_t i = 0, shown = 0; i < files->count; i++) {
        if (!files->items[i].problem) continue;
        slab_buf_printf(out, "%s\n  {\"source\": ", shown++ ? "," : "");
        slab_json_put_name(out, files->items[i].url);
        slab_buf_text(out, ", \"reason\": ");
        slab_json_put_name(out, files->items[i].problem);
        slab_buf_text(out, "}");
    }
    slab_buf_text(out, "]}\n");
}

static void put_name(slab_buf *out, const char *before, const char *name)
{
    slab_buf_text(out, before);
    slab_json_put_text(out, name, strlen(name), SLAB_JSON_UNQUOTED);
}

/* Appends text that a shell takes as it is, within single quotes. */
static void put_quoted(slab_buf *out, const char *text, size_t size)
{
    for (const char *end = text + size; text < end; text++) {
        if ((unsigned char)*text < ' ' || *text == 127)
            slab_buf_printf(out, "'$'\\x%02x''", *text);
        else
            slab_buf_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    }
}

/* Whether what all its names begin and end with, round a "*", matches them and nothing else. */
static bool find_glob(const slab_survey_files *files, const slab_survey_dataset *dataset,
                      size_t *start, size_t *end)
{
    const char *model = dataset->files[0]->url;
    size_t size = strlen(model), matches = 0;
    *start = *end = size;
    for (size_t i = 1; i < dataset->file_count; i++) {
        const char *url = dataset->files[i]->url;
        size_t own = strlen(url), same = 0;
        while (same < *start && url[same] == model[same]) same++;
        *start = same;
        for (same = 0; same < SLAB_MIN(*end, own) && url[own - 1 - same] == model[size - 1 - same];)
            same++;
        *end = same;
    }
    while (*start && strchr(SLAB_URL_DIGITS, model[*start - 1])) --*start;
    while (*end && strchr(SLAB_URL_DIGITS, model[size - *end])) --*end;
    if (dataset->file_count < 2 || strpbrk(model, "*?[\\") || strchr(model + *start, '/'))
        return false;
    for (size_t i = 0; i < dataset->file_count; i++)
        if (strlen(dataset->files[i]->url) < *start + *end ||
            strchr(dataset->files[i]->url + *start, '/'))
            return false;
    for (const slab_survey_file *file = files->items; file < files->items + files->count; file++) {
        size_t own = strlen(file->url);
        matches += own >= *start + *end && !memcmp(file->url, model, *start) &&
                   !strcmp(file->url + own - *end, model + size - *end) &&
                   !strchr(file->url + *start, '/');
    }
    return matches == dataset->file_count;
}

static void put_command(const slab_survey_files *files, const slab_survey_dataset *dataset,
                        slab_buf *out)
{
    size_t start, end;
    bool glob = find_glob(files, dataset, &start, &end);
    slab_buf_text(out, "  hyperslab info");
    for (size_t i = 0; i < (glob ? 1 : dataset->file_count); i++) {
        const char *url = dataset->files[i]->url;
        slab_buf_text(out, " '");
        put_quoted(out, url, glob ? start : strlen(url));
        if (glob) slab_buf_text(out, "*");
        if (glob) put_quoted(out, url + strlen(url) - end, end);
        slab_buf_text(out, "'");
    }
    slab_buf_text(out, dataset->overlap_count ? " --overlap last\n" : "\n");
}

static void put_dataset_text(const slab_survey_files *files, const slab_survey_dataset *dataset,
                             slab_buf *out)
{
    for (size_t i = 0; i < dataset->variable_count; i++)
        put_name(out, i ? ", " : "", dataset->variables[i]);
    slab_buf_printf(out, "%s: %zu source%s", dataset->variable_count ? "" : "no variables",
                    dataset->file_count, dataset->file_count > 1 ? "s" : "");
    for (int last = 0; last < 2 && dataset->time_count; last++) {
        slab_buf_text(out, last ? " to " : ", ");
        put_time(out, dataset, last ? dataset->time_count - 1 : 0, "");
    }
    for (size_t i = 0; i < 2 * SLAB_MIN(dataset->gap_count, MOST_SHOWN); i++) {
        slab_buf_text(out, i % 2 ? " and " : "\n  gap between ");
        put_time(out, dataset, dataset->gaps[i / 2] - 1 + i % 2, "");
    }
    for (size_t i = 0; i < 2 * SLAB_MIN(dataset->overlap_count, MOST_SHOWN); i++)
        put_name(out, i % 2 ? " and " : "\n  overlap of ", dataset->overlaps[i]->url);
    if (dataset->gap_count > MOST_SHOWN || dataset->overlap_count > MOST_SHOWN)
        slab_buf_printf(out, "\n  %zu gaps and %zu overlaps in all, which --json lists",
                        dataset->gap_count, dataset->overlap_count);
    slab_buf_text(out, "\n");
    put_command(files, dataset, out);
}

void slab_survey_put_text(const slab_survey_files *files, const slab_survey_dataset *datasets,
                          size_t count, slab_buf *out)
{
    slab_buf_text(out, count ? "" : "No dataset was found.\n");
    for (size_t i = 0; i < count; i++) {
        slab_buf_text(out, i ? "\n" : "");
        put_dataset_text(files, &datasets[i], out);
    }
    for (size_t i = 0, shown = 0; i < files->count; i++) {
        if (!files->items[i].problem) continue;
        put_name(out, shown++ ? "  " : "\nunreadable:\n  ", files->items[i].url);
        put_name(out, ": ", files->items[i].problem);
        slab_buf_text(out, "\n");
    }
}
