#include "store/http/transfer.h"

#include "base/checked.h"
#include "base/mem.h"
#include "store/http/descriptor.h"
#include "store/url.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

/* libcurl gives each running transfer a buffer. Larger ones save little, and malloc would map and
 * clear them anew for each request. */
#define MIN_BUFFER (16 * SLAB_KIB)
#define MAX_BUFFER (112 * SLAB_KIB)

bool slab_transfer_is_metadata_address(const struct sockaddr *address)
{
    static const char *const known[] = {"169.254.169.254", "169.254.170.2", "169.254.170.23",
                                        "100.100.100.200", "fd00:ec2::254", "fd00:ec2::23",
                                        "fd20:ce::254"};
    char text[INET6_ADDRSTRLEN] = "";
    size_t offset = address->sa_family == AF_INET ? offsetof(struct sockaddr_in, sin_addr)
                                                  : offsetof(struct sockaddr_in6, sin6_addr);
    inet_ntop(address->sa_family, (const char *)address + offset, text, sizeof text);
    const char *plain = text + (slab_starts_with(text, "::ffff:") ? strlen("::ffff:") : 0);
    for (size_t i = 0; i < SLAB_COUNT(known); i++)
        if (strcmp(plain, known[i]) == 0) return true;
    return false;
}

static curl_socket_t on_open(void *arg, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    slab_transfer *transfer = arg;
    /* A reference, a redirect or a name may lead there. */
    if (slab_transfer_is_metadata_address(&address->addr)) {
        transfer->metadata_address = true;
        return CURL_SOCKET_BAD;
    }
    in_port_t port; /* at the same place in IPv6 */
    memcpy(&port, (char *)&address->addr + offsetof(struct sockaddr_in, sin_port), sizeof port);
    transfer->dialled_port = ntohs(port);
    return slab_descriptor_adopt(
        socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol));
}

static int on_close(void *arg, curl_socket_t fd)
{
    (void)arg;
    return slab_descriptor_close(fd);
}

void slab_transfer_connected(slab_transfer *transfer)
{
    if (transfer->connecting) transfer->traffic->connecting--;
    transfer->connecting = false;
}

static int on_connected(void *arg, char *far_address, char *near_address, int far_port,
                        int near_port)
{
    (void)far_address, (void)near_address, (void)far_port, (void)near_port;
    slab_transfer_connected(arg);
    return CURL_PREREQFUNC_OK;
}

static void note_progress(slab_transfer *transfer)
{
    transfer->last_heard = transfer->traffic->last_heard = transfer->traffic->now;
}

static size_t on_header(char *line, size_t one, size_t size, void *arg)
{
    (void)one;
    slab_transfer *transfer = arg;
    slab_http_reply_line(&transfer->reply, line, size);
    return size;
}

static size_t on_body(char *data, size_t one, size_t size, void *arg)
{
    (void)one;
    slab_transfer *transfer = arg;
    /* A server that is slow to refuse is not making progress. */
    if (transfer->reply.status / 100 == 2) note_progress(transfer);
    return transfer->receive(transfer, data, size) ? size : 0;
}

static size_t on_send(char *out, size_t one, size_t capacity, void *arg)
{
    (void)one;
    slab_transfer *transfer = arg;
    note_progress(transfer);
    size_t size = 0;
    while (size < capacity && transfer->unsent.size) {
        struct slab_piece piece = slab_http_body_take(&transfer->unsent, capacity - size);
        memcpy(out + size, piece.data, piece.size);
        size += piece.size;
    }
    return size;
}

/* libcurl starts again by itself when a reused connection turns out to be closed. */
static int on_rewind(void *arg, curl_off_t offset, int origin)
{
    slab_transfer *transfer = arg;
    transfer->unsent = transfer->body;
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

#define SET(option, value)                                                                         \
    (rc = rc ? rc : curl_easy_setopt(transfer->easy, CURLOPT_##option, value))

static CURLcode configure_tls(slab_transfer *transfer)
{
    CURLcode rc = CURLE_OK;
    /* With a folder set as well, libcurl parses the whole bundle again for each connection. */
    SET(CAPATH, transfer->trust_is_folder ? transfer->trust : NULL);
    if (transfer->trust) SET(CAINFO, transfer->trust_is_folder ? NULL : transfer->trust);
    SET(SSL_VERIFYPEER, transfer->insecure ? 0L : 1L);
    SET(SSL_VERIFYHOST, transfer->insecure ? 0L : 2L);
    /* Learn whether the server speaks HTTP/2 before opening many connections to it. */
    SET(PIPEWAIT, (long)(slab_starts_with(transfer->request.url.data, "https:") &&
                         !transfer->new_connection));
    return rc;
}

CURLcode slab_transfer_configure(slab_transfer *transfer)
{
    CURLcode rc = configure_tls(transfer);
    SET(PRIVATE, transfer);
    SET(URL, transfer->request.url.data);
    SET(PATH_AS_IS, 1L);
    SET(PROTOCOLS_STR, "http,https");
    SET(HTTPHEADER, transfer->request.headers);
    SET(USERAGENT, "hyperslab/" SLAB_VERSION);
    SET(NOSIGNAL, 1L);
    SET(QUICK_EXIT, 1L); /* or cancelling would wait for a name lookup */
    SET(TCP_KEEPALIVE, 1L);
    SET(FRESH_CONNECT, (long)transfer->new_connection);
    SET(SUPPRESS_CONNECT_HEADERS, 1L);
    SET(BUFFERSIZE, (long)SLAB_MIN(SLAB_MAX(transfer->expected / 8, MIN_BUFFER), MAX_BUFFER));
    transfer->dialled_port = 0;
    SET(OPENSOCKETFUNCTION, on_open);
    SET(OPENSOCKETDATA, transfer);
    SET(CLOSESOCKETFUNCTION, on_close);
    SET(PREREQFUNCTION, on_connected);
    SET(PREREQDATA, transfer);
    SET(HEADERFUNCTION, on_header);
    SET(HEADERDATA, transfer);
    SET(WRITEFUNCTION, on_body);
    SET(WRITEDATA, transfer);
    if (transfer->cookies) SET(SHARE, transfer->traffic->cookies);
    if (transfer->cookies) SET(COOKIEFILE, ""); /* turns them on, and reads no file */
    if (transfer->decode) SET(ACCEPT_ENCODING, "");
    const char *method = transfer->request.method;
    if (*method == 'H') SET(NOBODY, 1L);
    if (*method != 'G') SET(CUSTOMREQUEST, method);
    if (*method == 'P') {
        transfer->unsent = transfer->body;
        SET(UPLOAD, 1L);
        SET(INFILESIZE_LARGE, (curl_off_t)transfer->body.size);
        SET(READFUNCTION, on_send);
        SET(READDATA, transfer);
        SET(SEEKFUNCTION, on_rewind);
        SET(SEEKDATA, transfer);
    }
    return rc;
}

/* libcurl does not say whether it chose a proxy, but a port other than the url's shows it. */
bool slab_transfer_dialled_proxy(const slab_transfer *transfer)
{
    CURLU *url = transfer->dialled_port ? curl_url() : NULL;
    char *port = NULL;
    bool other = url &&
                 curl_url_set(url, CURLUPART_URL, transfer->request.url.data, 0) == CURLUE_OK &&
                 curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                 strtol(port, NULL, 10) != transfer->dialled_port;
    curl_free(port);
    curl_url_cleanup(url);
    return other;
}

void slab_transfer_conclude(slab_transfer *transfer)
{
    char *location = NULL;
    curl_off_t retry_after = 0;
    long os_error = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_REDIRECT_URL, &location);
    curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &retry_after);
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_error);
    curl_easy_getinfo(transfer->easy, CURLINFO_HTTP_CONNECTCODE, &transfer->tunnel_status);
    curl_easy_getinfo(transfer->easy, CURLINFO_TOTAL_TIME, &transfer->duration);
    if (location && !(transfer->location = slab_strdup(location)))
        transfer->result = CURLE_OUT_OF_MEMORY;
    transfer->retry_after = (double)retry_after;
    transfer->os_error = (int)os_error;
    /* Longer than the limit, it is this process that was stopped. And on a link that other
     * transfers are filling, it may only have been crowded out. */
    const slab_transport_traffic *traffic = transfer->traffic;
    transfer->silence = SLAB_MIN(traffic->now - transfer->last_heard, transfer->stall_limit);
    if (traffic->now - traffic->last_heard < transfer->silence / 10) transfer->silence /= 4;
}
