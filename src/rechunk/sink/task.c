#include "rechunk/sink/task.h"

#include "rechunk/target/checksum.h"

void slab_task_init(slab_rechunk_task *task, const slab_writer *writer, uint64_t number)
{
    const slab_rechunk_step *step = slab_rechunk_plan_step_of(&writer->plan, number);
    const char *place = step->sink == SLAB_SINK_SCRATCH ? writer->scratch : writer->target;
    *task = (slab_rechunk_task){.writer = writer,
                                .step = step,
                                .number = (int64_t)(number - step->first_task),
                                .loaded = {.item_size = step->output->type.size,
                                           .tiling = step->pass ? &step[-1].tiling : NULL},
                                .checked = slab_url_is_local(place) && !slab_writer_syncs(writer)};
    slab_tiles_at(&step->tiling, task->number, &task->loaded.box);
}

slab_status slab_task_unit(const slab_rechunk_task *task, slab_workbuf **out, slab_error *err)
{
    return slab_workbuf_acquire(task->units, task->step->unit_size, task->step->unit_extra, out,
                                err);
}

void slab_task_wrote(slab_rechunk_task *task, const struct slab_piece *pieces, size_t count,
                     uint64_t salt)
{
    task->checksum += task->checked ? slab_task_checksum(pieces, count, salt) : 1;
}
