#include "rechunk_progress.h"

#include <stdio.h>
#include <time.h>

#define WIDTH 30
#define INTERVAL 0.2

bool cli_bar_draw(void *arg, uint64_t done, uint64_t total)
{
    cli_bar *bar = arg;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
    if (!bar->shown) *bar = (cli_bar){.shown = true, .began = now, .before = done};
    if (now - bar->drawn < INTERVAL && done < total) return false;
    bar->drawn = now;

    double share = total ? (double)done / (double)total : 1;
    char marks[WIDTH + 1] = "", pace[64] = "";
    for (int i = 0; i < WIDTH; i++) marks[i] = i < (int)(share * WIDTH) ? '#' : '-';
    if (done > bar->before && now > bar->began) {
        double rate = (double)(done - bar->before) / (now - bar->began);
        long left = (long)((double)(total - done) / rate + 0.5);
        snprintf(pace, sizeof pace, "%.0f MB/s  %ld:%02ld:%02ld left", rate / 1e6, left / 3600,
                 left / 60 % 60, left % 60);
    }
    fprintf(stderr, "\r[%s] %3d%%  %-30s", marks, (int)(share * 100), pace);
    return false;
}

void cli_bar_end(const cli_bar *bar)
{
    if (bar->shown) fputc('\n', stderr);
}
