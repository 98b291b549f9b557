#include "cf/promote.h"

#include "base/checked.h"

slab_dtype slab_decoded_type(const slab_var *var)
{
    return var->decode ? var->decode->type : var->type;
}

static slab_dtype promoted_number(const slab_promotion *all)
{
    if (all->float_size) {
        uint32_t needed = 2 * SLAB_MAX(all->signed_size, all->unsigned_size);
        return SLAB_DTYPE(FLOAT, SLAB_MAX(all->float_size, SLAB_MIN(needed, 8)));
    }
    if (!all->signed_size) {
        return all->unsigned_size ? SLAB_DTYPE(UINT, all->unsigned_size) : SLAB_DTYPE(BOOL, 1);
    }
    uint32_t size = SLAB_MAX(all->signed_size, 2 * all->unsigned_size);
    return size <= 8 ? SLAB_DTYPE(INT, size) : SLAB_DTYPE(FLOAT, 8);
}

bool slab_promotion_add(slab_promotion *promotion, slab_dtype type)
{
    slab_dtype *all = &promotion->type;
    if (all->kind == SLAB_KIND_NONE) *all = type;
    if (slab_dtype_is_number(type) && slab_dtype_is_number(*all)) {
        uint32_t *size = type.kind == SLAB_KIND_INT     ? &promotion->signed_size
                         : type.kind == SLAB_KIND_UINT  ? &promotion->unsigned_size
                         : type.kind == SLAB_KIND_FLOAT ? &promotion->float_size
                                                        : NULL;
        if (size) *size = SLAB_MAX(*size, type.size);
        *all = promoted_number(promotion);
        return true;
    }
    if (slab_dtype_is_variable(type) && slab_castable(type, *all)) *all = type;
    if (slab_dtype_is_variable(*all)) return slab_castable(*all, type);
    bool widens = type.kind == SLAB_KIND_CHARS || type.kind == SLAB_KIND_UTF32 ||
                  type.kind == SLAB_KIND_COMPLEX;
    if (!widens || type.kind != all->kind) return slab_dtype_equal(type, *all);
    all->size = SLAB_MAX(all->size, type.size);
    return true;
}
