/* A selection of one array, as the commands go through it. */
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
/* Finds an array. `name` may be NULL if the dataset has only one that is no coordinate. */
SLAB_CHECK slab_status cli_find(cli_session *session, const char *name, const slab_array **out);

/* slab_scan, with the session's error. */
SLAB_CHECK slab_status cli_scan(cli_session *session, const cli_selection *selection, bool in_order,
                                slab_scan_fn visit, void *arg);

/* Saves the selection in NumPy's format; to standard output if `path` is "-". */
SLAB_CHECK slab_status cli_write_npy(cli_session *session, const cli_selection *selection,
                                     const char *path);

#endif
