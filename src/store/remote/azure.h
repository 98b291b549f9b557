/* Azure Blob Storage. */
#ifndef SLAB_STORE_REMOTE_AZURE_H
#define SLAB_STORE_REMOTE_AZURE_H

#include "store/remote/call.h"

extern const slab_service slab_azure_service;

#endif
