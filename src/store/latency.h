/* Overlapping the calls to a local file system that makes its callers wait.
 *
 * A file in the page cache or on a fast disk is read in the task's slot, since handing the slot
 * over would take longer. On a slow disk or a network file system the slots would sit idle, so once
 * calls are seen to sleep long, tasks give up their slots for them, as they do for the network. */
#ifndef SLAB_STORE_LATENCY_H
#define SLAB_STORE_LATENCY_H

#include <stdatomic.h>
#include <stddef.h>

/* With this many calls waiting, a job starts no further task. With twice as many, calls keep their
 * slots. Each has a descriptor open, so a low limit on those lowers it. */
#define SLAB_MAX_LOCAL_WAITS 32

/* A race on the last three only loses a count. */
typedef struct slab_latency {
    long (*sleeps)(void); /* how often this thread has slept; tests put in their own */
    int enough;           /* calls waiting */
    atomic_int waiting;
    atomic_int evidence; /* grows with calls that slept long in a slot, and shrinks with others */
    atomic_int unslotted_calls;   /* calls that may yet be made without a slot */
    atomic_int calls_since_sleep; /* such calls since the last that slept */
} slab_latency;

typedef struct slab_latency_call {
    slab_latency *latency;
    double due;  /* the time after which it counts as slow */
    long sleeps; /* of the thread so far, or -1 if the call is only timed */
    enum { SLAB_LATENCY_IN_SLOT, SLAB_LATENCY_BLOCKING, SLAB_LATENCY_STALLING } mode;
} slab_latency_call;

void slab_latency_init(slab_latency *latency);
/* These go round system calls that move `bytes`, with no lock held. The end keeps errno. */
slab_latency_call slab_latency_call_begin(slab_latency *latency, size_t bytes);
void slab_latency_call_end(const slab_latency_call *call);

#endif
