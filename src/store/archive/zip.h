/* The central directory of a zip file, by PKWARE's APPNOTE. */
#ifndef SLAB_STORE_ARCHIVE_ZIP_H
#define SLAB_STORE_ARCHIVE_ZIP_H

#include "base/arena.h"
#include "store/store.h"

#include <stdatomic.h>

#define SLAB_ZIP_MAX_DIRECTORY (256 * SLAB_MIB)

typedef struct slab_zip_member {
    const char *name;
    uint64_t header; /* where its local header is */
    uint64_t stored_size;
    uint64_t size;
    uint32_t crc;
    uint16_t method; /* 0: stored; 8: deflated; UINT16_MAX: encrypted */
    atomic_bool checked;
} slab_zip_member;

typedef struct slab_zip {
    slab_arena arena;
    slab_zip_member *members; /* by name; of two with one name, the later */
    size_t count;
    const char *top; /* "name/" if all members are in that folder; else "" */
    bool top_recurs; /* it holds a folder of its own name, so a name always counts from within it */
} slab_zip;

SLAB_CHECK slab_status slab_zip_read(slab_object *file, slab_zip *zip, slab_error *err);
/* The first member whose name is not before `folder` + `name`, if it starts with them; or NULL. */
slab_zip_member *slab_zip_seek(const slab_zip *zip, const char *folder, const char *name);
/* Where a member's bytes begin. */
SLAB_CHECK slab_status slab_zip_locate(slab_object *file, const slab_zip_member *member,
                                       uint64_t *offset, slab_error *err);

#endif
