/* A progress bar on the standard error. */
#ifndef CLI_RECHUNK_PROGRESS_H
#define CLI_RECHUNK_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

/* Zero-initialise. */
typedef struct cli_bar {
    bool shown;
    double began;
    double drawn;
    uint64_t before; /* done when it was first shown, which says nothing of the rate */
} cli_bar;

/* A slab_progress_fn on a cli_bar. */
bool cli_bar_draw(void *arg, uint64_t done, uint64_t total);
void cli_bar_end(const cli_bar *bar);

#endif
