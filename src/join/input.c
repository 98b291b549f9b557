/* The life of a join's inputs. */
#include "join/internal.h"

#include "base/mem.h"

void slab_join_input_moved(slab_join_input *input)
{
    for (size_t i = 0; input->vars && i < input->manifest->var_count; i++)
        input->vars[i].input = input;
    for (size_t i = 0; i < input->segment_count; i++) input->segments[i].input = input;
}

void slab_join_input_release(slab_join_input *input)
{
    for (size_t i = 0; input->vars && i < input->manifest->var_count; i++)
        slab_values_free(input->vars[i].var, input->vars[i].values);
    slab_free(input->vars);
    slab_free(input->segments);
    slab_manifest_release(input->manifest);
    *input = (slab_join_input){.index = input->index};
}

void slab_join_replace(slab_join_input_var *own, const slab_var *var)
{
    slab_values_free(own->var, own->values);
    own->values = NULL;
    own->wanted = false;
    own->var = var;
    own->replaced = true;
}
