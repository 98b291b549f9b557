/* Descriptors that a forked child must close. */
#ifndef SLAB_STORE_HTTP_DESCRIPTOR_H
#define SLAB_STORE_HTTP_DESCRIPTOR_H

/* Notes a descriptor, or -1, for a forked child to close, and returns it. A child that kept a
 * socket would hold open a connection that the parent has dropped. Both need slab_fork_hold. */
int slab_descriptor_adopt(int fd);
int slab_descriptor_close(int fd);
/* Comes before those, outside slab_fork_hold. */
void slab_descriptors_init(void);

#endif
