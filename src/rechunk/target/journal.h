/* The journal: a header that says which rechunk a target holds, and logs of finished tasks.
 *
 * Both are little-endian. They begin with 8 bytes of magic and a 64-bit version, and end with the
 * low half of the XXH3-128 of all that is before. */
#ifndef SLAB_RECHUNK_TARGET_JOURNAL_H
#define SLAB_RECHUNK_TARGET_JOURNAL_H

#include "base/bytes.h"
#include "base/hash.h"

#define SLAB_JOURNAL_VERSION 2
#define SLAB_JOURNAL_LOG_VERSION 1
/* The longest header, and the longest log. */
#define SLAB_JOURNAL_LIMIT ((uint64_t)1 << 32)
#define SLAB_JOURNAL_LOG_LIMIT ((uint64_t)1 << 20)
#define SLAB_MAX_WORKERS 1000000

/* These numbers are stored. */
typedef enum slab_journal_phase {
    SLAB_PHASE_CLEARING = 1, /* chunks that make no store are being removed */
    SLAB_PHASE_WRITING = 2,
    SLAB_PHASE_SYNCED = 3, /* all the data is on disk; the metadata is being written */
    SLAB_PHASE_DONE = 4,
    SLAB_PHASE_SWAPPING = 5, /* these two take an overwrite to DONE; see swap.h */
    SLAB_PHASE_MOVING = 6
} slab_journal_phase;

typedef struct slab_journal_header {
    slab_journal_phase phase;
    slab_hash request; /* of the dataset's description and the options */
    slab_hash sources; /* of the versions of the objects read; zero if they are unknown */
    slab_hash plan;    /* when DONE, of the root's metadata and the keys instead */
    uint64_t run;      /* random, to tell its logs; when DONE in a bucket, the keys' versions */
    uint64_t memory;   /* these three are what the plan was made for */
    uint32_t threads;
    uint32_t workers;
    uint64_t version; /* that it was read from */
    slab_cursor body; /* the nodes being written, or in a swap its record; empty in version 1 */
} slab_journal_header;

static inline bool slab_journal_in_swap(const slab_journal_header *header)
{
    return header->phase == SLAB_PHASE_SWAPPING || header->phase == SLAB_PHASE_MOVING;
}

void slab_journal_header_encode(const slab_journal_header *header, slab_buf *out);
/* SLAB_ERR_FORMAT if it is damaged, SLAB_ERR_UNSUPPORTED if it is of a later version. The body
 * points into `data`. */
SLAB_CHECK slab_status slab_journal_header_decode(const void *data, size_t size,
                                                  slab_journal_header *out, slab_error *err);

typedef struct slab_journal_entry {
    uint64_t task;
    uint64_t checksum;
} slab_journal_entry;

void slab_journal_log_encode(uint64_t run, const slab_journal_entry *records, size_t count,
                             slab_buf *out);
/* A cursor over the records, two 64-bit numbers each. A log that a power cut has damaged, or that
 * is of another run, has none. */
slab_cursor slab_journal_log_decode(const void *data, size_t size, uint64_t run);

#endif
