/* Going through a selection of any size one box at a time. */
#ifndef CLI_SLABS_H
#define CLI_SLABS_H

#include "cli.h"

typedef struct cli_selection {
    const slab_array *array;
    const slab_array_info *info;
    slab_index index[SLAB_MAX_RANK];
    bool dropped[SLAB_MAX_RANK]; /* the axis is not one of the result's */
    bool decode;
    slab_dtype type; /* of the result */
} cli_selection;

/* All of an array. */
cli_selection cli_select_all(const slab_array *array, bool decode);
/* Finds an array. `name` may be NULL if the dataset has only one. */
SLAB_CHECK slab_status cli_find(cli_session *session, const char *name, const slab_array **out);

typedef struct cli_slab {
    int64_t start[SLAB_MAX_RANK]; /* within the selection */
    int64_t count[SLAB_MAX_RANK];
    size_t elements;
    void *data; /* in C order */
} cli_slab;

/* Reads the slab into new memory, which cli_slab_release frees, also after a failure. */
SLAB_CHECK slab_status cli_slab_read(cli_session *session, const cli_selection *selection,
                                     cli_slab *slab);
void cli_slab_release(cli_session *session, const cli_selection *selection, cli_slab *slab);

typedef slab_status (*cli_slab_fn)(cli_session *session, const cli_slab *slab, void *arg);

/* Reads every slab and passes it to `visit`, which may be NULL. With `in_order` the slabs follow
 * each other in C order. Otherwise they follow the chunks, so that each is decoded once. */
SLAB_CHECK slab_status cli_slabs(cli_session *session, const cli_selection *selection,
                                 bool in_order, cli_slab_fn visit, void *arg);

/* Saves the selection in NumPy's format; to standard output if `path` is "-". */
SLAB_CHECK slab_status cli_write_npy(cli_session *session, const cli_selection *selection,
                                     const char *path);

#endif
