/* Amazon S3, and the servers that speak its protocol. */
#ifndef SLAB_STORE_REMOTE_S3_H
#define SLAB_STORE_REMOTE_S3_H

#include "store/remote/call.h"

extern const slab_service slab_s3_service;

#endif
