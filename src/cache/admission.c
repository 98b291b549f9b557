#include "cache/admission.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"

/* The miss on which a local unit is kept without credit: by then its misses have cost about what
 * fresh memory for it does. */
#define CHEAP_MISSES 10
#define COSTLY_MISSES 2

/* Credit is in bytes. It is small enough that keeping all of it goes unnoticed in a scan, and so is
 * what time restores. */
#define FULL_CREDIT ((int64_t)(128 * SLAB_MIB))
#define CREDIT_PER_SECOND ((double)(32 * SLAB_MIB))
/* Below this size a miss is mostly system calls, so the copy needs no credit. */
#define TINY_UNIT (16 * SLAB_KIB)

/* Time is told in missed bytes, with this many ticks to the size of the tier. */
#define TICKS_IN_LIMIT 64
/* A unit that misses again within this many ticks could have been served while on probation. */
#define PROBATION_TICKS 4
/* After this many, it would have been evicted anyway. */
#define FORGET_TICKS (2 * TICKS_IN_LIMIT)

#define WAYS 4
#define BYTES_PER_GHOST (32 * SLAB_KIB)

/* What is remembered of a unit that missed. Races between threads only lose a count. */
typedef union ghost {
    struct {
        uint32_t fingerprint;
        uint32_t misses : 4;
        uint32_t tick : 28;
    };
    uint64_t bits;
} ghost;

struct slab_admission {
    uint64_t limit;
    _Atomic uint64_t missed;
    _Atomic int64_t credit;
    _Atomic double restored; /* the slab_clock up to which time has restored credit */
    size_t set_count;
    _Atomic uint64_t ghosts[][WAYS];
};

slab_admission *slab_admission_new(uint64_t limit)
{
    size_t set_count = SLAB_MIN(256 + limit / BYTES_PER_GHOST / WAYS, (size_t)1 << 17);
    slab_admission *admission =
        slab_calloc(1, sizeof *admission + set_count * sizeof admission->ghosts[0]);
    if (!admission) return NULL;
    admission->limit = limit;
    admission->credit = FULL_CREDIT;
    admission->restored = slab_clock();
    admission->set_count = set_count;
    return admission;
}

static uint32_t age(ghost of, uint32_t now)
{
    return of.misses ? (now - of.tick) & ((1U << 28) - 1) : UINT32_MAX;
}

/* Returns the unit's recent misses, this one included, and the ticks since the one before. */
static unsigned note_miss(slab_admission *admission, const slab_cache_key *unit, uint32_t *gap)
{
    uint64_t missed = atomic_fetch_add(&admission->missed, unit->size);
    uint32_t now = (uint32_t)(missed / (admission->limit / TICKS_IN_LIMIT + 1));
    _Atomic uint64_t *set = admission->ghosts[unit->key.low % admission->set_count];
    ghost ours = {.fingerprint = (uint32_t)(unit->key.high >> 32), .misses = 1, .tick = now};
    uint32_t oldest = 0;
    int way = 0;
    *gap = 0;
    for (int i = 0; i < WAYS; i++) {
        ghost found = {.bits = atomic_load_explicit(&set[i], memory_order_relaxed)};
        if (found.fingerprint == ours.fingerprint && age(found, now) <= FORGET_TICKS) {
            ours.misses = SLAB_MIN(found.misses + 1, CHEAP_MISSES);
            *gap = age(found, now);
            way = i;
            break;
        }
        if (age(found, now) > oldest) {
            oldest = age(found, now);
            way = i;
        }
    }
    atomic_store_explicit(&set[way], ours.bits, memory_order_relaxed);
    return ours.misses;
}

static void add_credit(slab_admission *admission, int64_t amount)
{
    int64_t credit = atomic_load(&admission->credit);
    while (credit < FULL_CREDIT &&
           !atomic_compare_exchange_weak(&admission->credit, &credit,
                                         SLAB_MIN(credit + amount, FULL_CREDIT))) {
    }
}

static bool take_credit(slab_admission *admission, const slab_cache_key *unit)
{
    if (unit->read_size > SLAB_MIN(admission->limit, (uint64_t)FULL_CREDIT)) return false;
    if (unit->size < TINY_UNIT) return true;
    double now = slab_clock();
    double elapsed = now - atomic_exchange(&admission->restored, now);
    add_credit(admission, (int64_t)(elapsed * CREDIT_PER_SECOND));
    if (atomic_load(&admission->credit) <= 0) return false;
    atomic_fetch_sub(&admission->credit, (int64_t)unit->size);
    return true;
}

slab_memory_priority slab_admission_miss(slab_admission *admission, const slab_cache_key *unit)
{
    uint32_t gap;
    unsigned misses = note_miss(admission, unit, &gap);
    bool keep = unit->remote || unit->wanted ||
                misses >= (unit->cheap ? CHEAP_MISSES : COSTLY_MISSES) ||
                take_credit(admission, unit);
    if (!keep) return SLAB_MEMORY_SKIP;
    return gap >= PROBATION_TICKS ? SLAB_MEMORY_PROTECTED : SLAB_MEMORY_PROBATION;
}

void slab_admission_hit(slab_admission *admission, const slab_cache_key *unit)
{
    /* A hit on a slow codec saves about four times as much. */
    if (!unit->remote)
        add_credit(admission, (int64_t)(unit->cheap ? unit->size / 2 : unit->size * 2));
}
