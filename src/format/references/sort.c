/* A radix sort that needs no second table, which qsort would allocate. */
#include "format/references/refs.h"

static void insertion_sort(slab_entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        slab_entry entry = entries[i];
        size_t at = i;
        for (; at && entries[at - 1].cell > entry.cell; at--) entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

static void radix_sort(slab_entry *entries, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= entries[i].cell ^ entries[0].cell;
        sorted = sorted && entries[i - 1].cell <= entries[i].cell;
    }
    if (sorted) return;
    if (count <= 32) {
        insertion_sort(entries, count);
        return;
    }
    /* Deal by the highest eight bits that differ, swapping each entry into its bucket. */
    int shift = differing < 256 ? 0 : 56 - __builtin_clzll(differing);
    size_t next[256], end[256] = {0};
    for (size_t i = 0; i < count; i++) end[entries[i].cell >> shift & 255]++;
    for (size_t bucket = 0, total = 0; bucket < 256; bucket++) {
        next[bucket] = total;
        end[bucket] = total += end[bucket];
    }
    for (size_t bucket = 0; bucket < 256; bucket++) {
        while (next[bucket] < end[bucket]) {
            slab_entry entry = entries[next[bucket]];
            size_t home = next[entry.cell >> shift & 255]++;
            if (home + 1 == next[bucket]) continue;
            entries[next[bucket]] = entries[home];
            entries[home] = entry;
        }
    }
    for (size_t bucket = 0, start = 0; bucket < 256; start = end[bucket++])
        radix_sort(entries + start, end[bucket] - start);
}

size_t slab_refs_sort(slab_entry *entries, size_t count)
{
    radix_sort(entries, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!kept || entries[kept - 1].cell != entries[i].cell)
            entries[kept++] = entries[i];
        else if (entries[i].skip > entries[kept - 1].skip)
            entries[kept - 1] = entries[i];
    }
    for (size_t i = 0; i < kept; i++) entries[i].skip = 0;
    return kept;
}
