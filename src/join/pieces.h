/* Sources whose format puts them together itself, as GRIB does its fields. */
#ifndef SLAB_JOIN_PIECES_H
#define SLAB_JOIN_PIECES_H

#include "format/format.h"
#include "join/options.h"
#include "read/read.h"

/* Gives a sealed manifest of all `urls`, or NULL if the first that opens is of another format.
 * Either way `*first` is the manifest of urls[0], or NULL, and is the caller's. */
SLAB_CHECK slab_status slab_join_pieces(const slab_engine *engine, const slab_io *io,
                                        const char *const *urls, size_t count,
                                        const slab_format_options *format, slab_join_errors errors,
                                        slab_manifest **first, slab_manifest **out,
                                        slab_error *err);

#endif
