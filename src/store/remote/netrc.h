/* Logins in a netrc file. libcurl's reader is not used because it would also send the "default"
 * entry, to any host that a reference or redirect names. */
#ifndef SLAB_STORE_REMOTE_NETRC_H
#define SLAB_STORE_REMOTE_NETRC_H

#include "base/bytes.h"

/* Appends "login:password" of the first entry for `host`, if there is one with a password. */
bool slab_netrc_find(const char *text, const char *host, slab_buf *out);

#endif
