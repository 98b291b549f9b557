#include "store/latency.h"

#include "base/checked.h"
#include "base/pool.h"
#include "base/system.h"

#include <errno.h>
#include <sys/resource.h>

/* A call is slow if it takes longer than a few hand-overs of a slot, plus its bytes at 200 MB/s:
 * more calls at once do not help a disk that is busy transferring. In seconds. */
#define CALL_TIME 150e-6
#define BYTE_TIME 5e-9
/* A long sleep is this much evidence, and any other call takes 1 away. */
#define SLEEP_WEIGHT 3
#define ENOUGH_EVIDENCE (4 * SLEEP_WEIGHT)
/* Calls that overlap also wait for each other, so their time proves nothing. After this many the
 * file system must show again that it is slow, and sooner if they stop sleeping. */
#define UNSLOTTED_CALLS 4096
#define MAX_CALLS_SINCE_SLEEP (2 * SLAB_MAX_LOCAL_WAITS)

/* The clock cannot tell a sleep from a busy machine, but this count can. It costs a system call, so
 * the clock says when to look. */
static long sleeps_so_far(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

void slab_latency_init(slab_latency *latency)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    *latency = (slab_latency){.sleeps = sleeps_so_far,
                              .enough = (int)SLAB_MIN(files.rlim_cur / 16, SLAB_MAX_LOCAL_WAITS)};
}

static void leave_slot(slab_latency_call *call)
{
    slab_latency *latency = call->latency;
    int others = latency->waiting++;
    if (others < latency->enough) {
        call->mode = SLAB_LATENCY_BLOCKING;
        slab_blocking_begin();
    } else if (others < 2 * latency->enough) {
        call->mode = SLAB_LATENCY_STALLING;
        slab_stall_begin();
    } else {
        latency->waiting--;
    }
}

slab_latency_call slab_latency_call_begin(slab_latency *latency, size_t bytes)
{
    slab_latency_call call = {.latency = latency, .sleeps = -1};
    if (latency->unslotted_calls > 0) leave_slot(&call);
    if (call.mode != SLAB_LATENCY_IN_SLOT || latency->evidence > 0) call.sleeps = latency->sleeps();
    call.due = slab_clock() + CALL_TIME + BYTE_TIME * (double)bytes;
    return call;
}

static void end_in_slot(const slab_latency_call *call)
{
    slab_latency *latency = call->latency;
    bool slow = slab_clock() > call->due;
    if (call->sleeps < 0) {
        if (slow && latency->evidence == 0) latency->evidence = SLEEP_WEIGHT;
        return;
    }
    int evidence =
        latency->evidence + (slow && latency->sleeps() > call->sleeps ? SLEEP_WEIGHT : -1);
    if (evidence >= ENOUGH_EVIDENCE) {
        evidence /= 2;
        latency->calls_since_sleep = 0;
        latency->unslotted_calls = UNSLOTTED_CALLS;
    }
    latency->evidence = SLAB_MAX(evidence, 0);
}

static void regain_slot(const slab_latency_call *call)
{
    slab_latency *latency = call->latency;
    latency->unslotted_calls--;
    if (latency->sleeps() > call->sleeps)
        latency->calls_since_sleep = 0;
    else if (++latency->calls_since_sleep >= MAX_CALLS_SINCE_SLEEP)
        latency->unslotted_calls = 0;
    if (call->mode == SLAB_LATENCY_BLOCKING)
        slab_blocking_end();
    else
        slab_stall_end();
    latency->waiting--;
}

void slab_latency_call_end(const slab_latency_call *call)
{
    int number = errno;
    if (call->mode == SLAB_LATENCY_IN_SLOT)
        end_in_slot(call);
    else
        regain_slot(call);
    errno = number;
}
