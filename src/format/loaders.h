/* What formats load for the reader after opening. */
#ifndef SLAB_FORMAT_LOADERS_H
#define SLAB_FORMAT_LOADERS_H

#include "manifest/manifest.h"

extern const slab_loaders slab_format_loaders;

#endif
