/* Refusing a disk that is too small, before anything is written to it. */
#ifndef SLAB_RECHUNK_TARGET_DISK_H
#define SLAB_RECHUNK_TARGET_DISK_H

#include "rechunk/writer.h"

/* SLAB_ERR_STORE, with the amount that would do, if what is left to write will not fit. */
SLAB_CHECK slab_status slab_writer_check_disks(const slab_writer *writer, slab_error *err);

#endif
