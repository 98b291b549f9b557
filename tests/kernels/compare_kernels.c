/* Checks this CPU's kernels, and the portable ones, against their definitions. It needs only libc,
 * so that it can be cross-compiled and run under qemu-user. */
#include "codec/kernels/kernels.h"
#include "reduce/kernels.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST = 700, ROOM = 16 * MOST + 128 };

static _Alignas(64) uint8_t source[ROOM], wanted[ROOM], got[ROOM];
static int passed, failed;

static void judge(const slab_kernels *kernels, const char *kernel, size_t count, size_t size)
{
    kernels->fence();
    if (memcmp(got, wanted, ROOM) == 0) {
        passed++;
    } else {
        printf("FAIL %s %s: %zu items of %zu bytes\n", kernels->name, kernel, count, size);
        failed++;
    }
    memset(got, 0, ROOM);
    memset(wanted, 0, ROOM);
}

static void check(const slab_kernels *kernels, size_t count, size_t size, size_t at, bool stream)
{
    size_t plane = count + 3, bytes = count * size;
    for (size_t i = 0; i < bytes; i++) wanted[at + i] = source[1 + i % size * plane + i / size];
    kernels->unshuffle(got + at, source + 1, plane, count, size, stream);
    judge(kernels, "unshuffle", count, size);

    if (slab_planes_suit(size)) {
        slab_planes planes; /* in falling order */
        for (size_t b = 0; b < size; b++) planes.at[b] = source + (size - 1 - b) * plane;
        for (size_t i = 0; i < bytes; i++) wanted[at + i] = planes.at[i % size][1 + i / size];
        kernels->interleave(got + at, &planes, 1, count, size, stream);
        judge(kernels, "interleave", count, size);
    }
    memcpy(wanted + at, source + 1, bytes);
    kernels->copy(got + at, source + 1, bytes, stream);
    judge(kernels, "copy", count, size);

    if (size == 4) {
        slab_kernels_portable.narrow(wanted + at, source + 1, count, stream);
        kernels->narrow(got + at, source + 1, count, stream);
        judge(kernels, "narrow", count, size);
    }
    if (size != 2 && size != 4 && size != 8) return;
    for (size_t i = 0; i < bytes; i++) wanted[at + i] = source[i ^ (size - 1)];
    memcpy(got + at, source, bytes);
    kernels->swap(got + at, stream ? got + at : source, count, size);
    judge(kernels, "swap", count, size);
}

static void check_unpack(const slab_kernels *kernels, unsigned first, unsigned bits, size_t count)
{
    static uint32_t integers[MOST + 8];
    kernels->unpack(integers, source, first, bits, count, 5);
    memcpy(got, integers, 4 * count);
    for (size_t i = 0; i < count; i++) {
        uint32_t value = 0;
        for (size_t bit = first + i * bits; bit < first + (i + 1) * bits; bit++)
            value = value << 1 | (source[bit / 8] >> (7 - bit % 8) & 1);
        value += 5;
        memcpy(wanted + 4 * i, &value, 4);
    }
    judge(kernels, "unpack", count, bits);
}
static void reduce_with(const slab_reduce_kernels *kernels, const slab_reduce_run *run, void *out)
{
    enum { WIDTH = 48, DEPTH = 3 };
    double *cells = out, *planes[SLAB_PLANE_MAX + 1];
    for (size_t p = 0; p <= SLAB_PLANE_MAX; p++) planes[p] = cells + p * WIDTH;
    double *cell = planes[SLAB_PLANE_MAX] + WIDTH, *counts = cell + WIDTH;
    for (size_t i = 0; i < WIDTH; i++) planes[SLAB_PLANE_SHIFT][i] = NAN;
    cell[SLAB_PLANE_SHIFT] = 100;
    for (size_t first = 0; first < 2; first++) {
        kernels->add(run, planes, first);
        kernels->insert(run, 1, counts + WIDTH, DEPTH, WIDTH, counts);
    }
    kernels->fold(run, cell);
}

/* The portable kernels of reductions are their definition. */
static void check_reductions(void)
{
    float singles[40];
    double doubles[40], weights[40];
    for (size_t i = 0; i < 40; i++) {
        doubles[i] = singles[i] = i % 7 == 3 ? NAN : (float)source[i] / 3;
        weights[i] = source[i + 40] % 5 / 7.0;
    }
    for (size_t count = 1; count <= 40; count++) {
        for (unsigned keep = 0; keep < 12; keep++) {
            bool single = keep % 2;
            slab_reduce_run run = {single ? (void *)singles : doubles, single,
                                   keep / 2 & SLAB_KEEP_WEIGHT ? weights : NULL, count, keep / 2};
            reduce_with(&slab_reduce_kernels_portable, &run, wanted);
            reduce_with(slab_reduce_kernels_best(), &run, got);
            judge(slab_kernels_best(), "reductions", count, single ? 4 : 8);
        }
    }
}
int main(void)
{
    static const size_t counts[] = {0, 1, 15, 16, 31, 32, 33, 64, 127, 128, 129, 180, MOST};
    static const size_t sizes[] = {1, 2, 3, 4, 8, 16}, offsets[] = {0, 1, 8, 40};
    uint32_t seed = 1;
    for (size_t i = 0; i < ROOM; i++) source[i] = (uint8_t)((seed = seed * 69069 + 1) >> 24);
    for (size_t c = 0; c < sizeof counts / sizeof *counts; c++) {
        for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
            for (size_t variant = 0; variant < 16; variant++)
                check(variant & 8 ? &slab_kernels_portable : slab_kernels_best(), counts[c],
                      sizes[s], offsets[variant & 3], variant & 4);
        }
    }
    for (unsigned bits = 0; bits <= SLAB_KERNEL_MAX_BITS; bits++)
        for (unsigned first = 0; first < 16; first++)
            check_unpack(first & 8 ? &slab_kernels_portable : slab_kernels_best(), first & 7, bits,
                         37);
    check_reductions();
    printf("%s kernels: %d passed, %d failed\n", slab_kernels_best()->name, passed, failed);
    return failed != 0;
}
