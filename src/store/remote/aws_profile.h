/* ~/.aws/credentials and ~/.aws/config. */
#ifndef SLAB_STORE_REMOTE_AWS_PROFILE_H
#define SLAB_STORE_REMOTE_AWS_PROFILE_H

#include "store/remote/settings.h"

/* Fills what is unset from a profile in the AWS credentials and config files. Keys are taken only
 * if `want_keys`. A NULL `profile` is "default", which need not exist. */
SLAB_CHECK slab_status slab_aws_profile(slab_arena *arena, const char *profile, bool want_keys,
                                        slab_settings *settings, slab_error *err);

#endif
