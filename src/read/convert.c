/* Working out the stages between stored elements and the result. */
#include "read/scatter.h"

#include "base/checked.h"

#include <math.h>

/* Whether unpacking does anything but cast. A NaN mask matches nothing. */
static bool has_effect(const slab_unpack *unpack)
{
    for (int i = 0; i < unpack->mask_count; i++) {
        if (!isnan(unpack->masks[i])) return true;
    }
    return unpack->view != SLAB_KIND_NONE || unpack->scaled || unpack->shifted || unpack->rebased;
}

static slab_dtype last_type(const slab_converter *converter)
{
    return converter->count ? converter->stages[converter->count - 1].type : converter->from;
}

static void add_stage(slab_converter *converter, slab_dtype type, const slab_unpack *unpack,
                      bool normalise)
{
    if (unpack && !has_effect(unpack)) unpack = NULL;
    if (slab_dtype_is_variable(type)) return; /* made as the element is stored */
    if (!unpack && !normalise && slab_dtype_equal(type, last_type(converter))) return;
    converter->stages[converter->count++] = (struct slab_converter_stage){type, unpack, normalise};
    converter->widest = SLAB_MAX(converter->widest, type.size);
}

void slab_converter_init(slab_converter *converter, const slab_var *var, const slab_part *part,
                         const slab_result *result)
{
    const slab_layout *layout = part->layout;
    uint32_t word = slab_dtype_word(layout->type);
    converter->result = result;
    converter->from = layout->type;
    converter->swap = layout->big_endian && word > 1 ? word : 0;
    converter->count = 0;
    converter->widest = layout->type.size;
    if (part->unpack) add_stage(converter, part->unpack->type, part->unpack, false);
    add_stage(converter, var->type, NULL, false);
    if (result->decode) add_stage(converter, result->decode->type, result->decode, false);
    if (result->norm) {
        slab_dtype value = last_type(converter);
        bool wide = result->type.size == 8 || value.size == 8 ||
                    (value.size == 4 && value.kind != SLAB_KIND_FLOAT);
        add_stage(converter, SLAB_DTYPE(FLOAT, wide ? 8 : 4), NULL, true);
    }
    add_stage(converter, result->type, NULL, false);
    converter->verbatim =
        !converter->count && !converter->swap && !slab_dtype_is_variable(result->type);
}
