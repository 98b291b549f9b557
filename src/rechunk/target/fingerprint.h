/* What tells one rechunk from another: the dataset and the options that decide the result. */
#ifndef SLAB_RECHUNK_TARGET_FINGERPRINT_H
#define SLAB_RECHUNK_TARGET_FINGERPRINT_H

#include "rechunk/output.h"

/* `digest` is the dataset's. It is stored: a new option adds to it only when it is set. */
slab_hash slab_rechunk_request_hash(const slab_outputs *outputs,
                                    const slab_rechunk_options *options, const char *digest);

#endif
