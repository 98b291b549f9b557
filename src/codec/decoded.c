#include "codec/decoded.h"

#include "codec/kernels/kernels.h"

void slab_decoded_copy(slab_decoded view, size_t offset, size_t size, uint8_t *out, bool stream)
{
    const slab_kernels *kernels = slab_kernels_best();
    if (view.shuffle <= 1) {
        if (size) kernels->copy(out, view.data + offset, size, stream);
        return;
    }
    size_t item = view.shuffle, plane = view.size / item, end = offset + size;
    while (offset < end) {
        size_t whole = offset % item ? 0 : (end - offset) / item, step = whole ? whole * item : 1;
        if (whole)
            kernels->unshuffle(out, view.data + offset / item, plane, whole, item, stream);
        else
            *out =
                view.data[offset < plane * item ? offset % item * plane + offset / item : offset];
        out += step;
        offset += step;
    }
}
