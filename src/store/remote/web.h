/* Plain HTTP. */
#ifndef SLAB_STORE_REMOTE_WEB_H
#define SLAB_STORE_REMOTE_WEB_H

#include "store/remote/call.h"

extern const slab_service slab_web_service;

/* For a call whose request has its URL, also after a redirect: turns cookies on, and adds the login
 * that ~/.netrc has for that host unless the request is authorised already. */
void slab_web_add_session(slab_remote_call *call);

#endif
