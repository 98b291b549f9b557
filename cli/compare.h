#ifndef CLI_COMPARE_H
#define CLI_COMPARE_H

#include "cli.h"

/* Reads both arrays in full. SLAB_ERR_COMBINE, with the first difference, unless they are equal. */
SLAB_CHECK slab_status cli_compare(cli_session *session, const slab_array *ours,
                                   const slab_array *theirs);

#endif
