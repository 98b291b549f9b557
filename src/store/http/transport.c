#include "store/http/transport.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/system.h"
#include "store/http/descriptor.h"

#include <errno.h>
#include <math.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SWEEP_INTERVAL 0.1 /* seconds between looks for stalled transfers */
#define MAX_QUEUED_TIME 60 /* a signature lasts 15 minutes, and a token may not */
/* One TCP connection cannot fill a fast link, so HTTP/2 streams are spread over several. */
#define STREAMS_PER_CONNECTION 16L
/* Handshakes cost milliseconds of this thread, and a connection that comes free may make the next
 * needless. One that takes longer than so many seconds no longer holds others back. */
#define MAX_CONNECTING 24
#define CONNECTING_TIME 1.0

struct slab_transport {
    pthread_mutex_t lock; /* guards the next four, all waiters and each transfer's stage */
    struct slab_transfers queued;
    bool woken; /* the thread will look at these fields before it sleeps */
    bool any_cancelled;
    bool stopping;

    pthread_t thread;
    int epoll;
    int wake;
    size_t limit;
    atomic_size_t outstanding; /* submitted and not yet collected */

    /* The thread's own. */
    CURLM *multi;
    struct slab_transfers running;
    size_t running_count;
    slab_transport_traffic traffic;
    double timer_due; /* libcurl's, on the system's clock */
    double sweep_due;
};

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *known)
{
    (void)easy, (void)known;
    const slab_transport *transport = arg;
    struct epoll_event event = {.data.fd = fd};
    event.events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    /* A socket that cannot be watched shows as a stall. */
    if (what == CURL_POLL_REMOVE) {
        epoll_ctl(transport->epoll, EPOLL_CTL_DEL, fd, NULL);
    } else if (epoll_ctl(transport->epoll, EPOLL_CTL_ADD, fd, &event) != 0) {
        epoll_ctl(transport->epoll, EPOLL_CTL_MOD, fd, &event);
    }
    return 0;
}

static int on_timer(CURLM *multi, long milliseconds, void *arg)
{
    (void)multi;
    slab_transport *transport = arg;
    transport->timer_due =
        milliseconds < 0 ? INFINITY : slab_system_clock() + (double)milliseconds / 1e3;
    return 0;
}

/* Needs the lock. */
static void hand_back(slab_transfer *transfer)
{
    transfer->stage = SLAB_TRANSFER_FINISHED;
    TAILQ_INSERT_TAIL(&transfer->waiter->finished, transfer, link);
    pthread_cond_signal(&transfer->waiter->wake);
}

static void finish(slab_transport *transport, slab_transfer *transfer, CURLcode result)
{
    transfer->result = result;
    slab_transfer_connected(transfer);
    if (transfer->easy) {
        slab_transfer_conclude(transfer);
        curl_multi_remove_handle(transport->multi, transfer->easy);
        /* Not kept for reuse: after HTTP/2, libcurl 7.88 refuses to resize a handle's buffer. */
        curl_easy_cleanup(transfer->easy);
    }
    TAILQ_REMOVE(&transport->running, transfer, link);
    transport->running_count--;
    pthread_mutex_lock(&transport->lock);
    hand_back(transfer);
    pthread_mutex_unlock(&transport->lock);
}

static void start(slab_transport *transport, slab_transfer *transfer)
{
    TAILQ_INSERT_TAIL(&transport->running, transfer, link);
    transport->running_count++;
    if (transport->traffic.now - transfer->last_heard > MAX_QUEUED_TIME) {
        finish(transport, transfer, CURLE_AGAIN);
        return;
    }
    transfer->traffic = &transport->traffic;
    transfer->connecting = true;
    transport->traffic.connecting++;
    transfer->last_heard = transport->traffic.now;
    transfer->easy = curl_easy_init();
    CURLcode rc = transfer->easy ? slab_transfer_configure(transfer) : CURLE_OUT_OF_MEMORY;
    if (rc == CURLE_OK && curl_multi_add_handle(transport->multi, transfer->easy) != CURLM_OK)
        rc = CURLE_OUT_OF_MEMORY;
    if (rc != CURLE_OK) finish(transport, transfer, rc);
}

/* Starts what there is room for. False once it is time to stop. */
static bool start_queued(slab_transport *transport)
{
    pthread_mutex_lock(&transport->lock);
    while (transport->running_count < transport->limit &&
           transport->traffic.connecting < MAX_CONNECTING && !TAILQ_EMPTY(&transport->queued)) {
        slab_transfer *transfer = TAILQ_FIRST(&transport->queued);
        TAILQ_REMOVE(&transport->queued, transfer, link);
        transfer->stage = SLAB_TRANSFER_RUNNING;
        pthread_mutex_unlock(&transport->lock);
        start(transport, transfer);
        pthread_mutex_lock(&transport->lock);
    }
    if (transport->any_cancelled) transport->sweep_due = 0;
    transport->woken = transport->any_cancelled = false;
    bool stopping = transport->stopping;
    pthread_mutex_unlock(&transport->lock);
    return !stopping;
}

static void sweep(slab_transport *transport)
{
    transport->sweep_due = transport->traffic.now + SWEEP_INTERVAL;
    for (slab_transfer *next, *transfer = TAILQ_FIRST(&transport->running); transfer;
         transfer = next) {
        next = TAILQ_NEXT(transfer, link);
        if (transport->traffic.now - transfer->last_heard > CONNECTING_TIME)
            slab_transfer_connected(transfer);
        if (transfer->cancelled) {
            finish(transport, transfer, CURLE_ABORTED_BY_CALLBACK);
        } else if (transport->traffic.now - transfer->last_heard > transfer->stall_limit) {
            finish(transport, transfer, CURLE_OPERATION_TIMEDOUT);
        }
    }
}

static void act(slab_transport *transport, int fd, int flags)
{
    int count;
    curl_multi_socket_action(transport->multi, fd, flags, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish(transport, (slab_transfer *)transfer, message->data.result);
    }
}

static void handle(slab_transport *transport, const struct epoll_event *event)
{
    eventfd_t count;
    if (event->data.fd == transport->wake) {
        eventfd_read(transport->wake, &count);
        return;
    }
    act(transport, event->data.fd,
        (event->events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
            (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
}

static int milliseconds_to_sleep(const slab_transport *transport)
{
    double left = transport->timer_due - slab_system_clock();
    if (transport->running_count) left = fmin(left, transport->sweep_due - slab_clock());
    return isinf(left) ? -1 : (int)ceil(fmax(left, 0) * 1e3);
}

/* Signals are blocked on this thread, SIGPIPE among them. */
static void *run(void *arg)
{
    slab_transport *transport = arg;
    for (bool going = true; going;) {
        struct epoll_event events[SLAB_MAX_TRANSFERS];
        int count = epoll_wait(transport->epoll, events, SLAB_COUNT(events),
                               milliseconds_to_sleep(transport));
        slab_fork_hold();
        transport->traffic.now = slab_clock();
        for (int i = 0; i < count; i++) handle(transport, &events[i]);
        if (slab_system_clock() >= transport->timer_due) {
            transport->timer_due = INFINITY;
            act(transport, CURL_SOCKET_TIMEOUT, 0);
        }
        if (transport->traffic.now >= transport->sweep_due) sweep(transport);
        going = start_queued(transport);
        if (!going) {
            curl_multi_cleanup(transport->multi);
            transport->multi = NULL;
        }
        slab_fork_allow();
    }
    return NULL;
}

static void destroy(slab_transport *transport)
{
    slab_fork_hold();
    curl_multi_cleanup(transport->multi);
    curl_share_cleanup(transport->traffic.cookies);
    slab_descriptor_close(transport->wake);
    slab_descriptor_close(transport->epoll);
    slab_fork_allow();
    slab_free(transport);
}

static slab_status open_handles(slab_transport *transport, slab_error *err)
{
    transport->epoll = slab_descriptor_adopt(epoll_create1(EPOLL_CLOEXEC));
    transport->wake = slab_descriptor_adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    struct epoll_event event = {.events = EPOLLIN, .data.fd = transport->wake};
    if (transport->epoll < 0 || transport->wake < 0 ||
        epoll_ctl(transport->epoll, EPOLL_CTL_ADD, transport->wake, &event) != 0)
        return slab_fail_errno(err, errno, "cannot start the network thread");
    /* Never undone: other libraries in the process may be using libcurl too. */
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
        !(transport->multi = curl_multi_init()) ||
        !(transport->traffic.cookies = curl_share_init()) ||
        curl_share_setopt(transport->traffic.cookies, CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE) !=
            CURLSHE_OK)
        return slab_fail(err, SLAB_ERR_STORE, "cannot start libcurl");
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, (long)transport->limit);
    curl_multi_setopt(transport->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)transport->limit);
    curl_multi_setopt(transport->multi, CURLMOPT_MAX_CONCURRENT_STREAMS, STREAMS_PER_CONNECTION);
    return SLAB_OK;
}

slab_status slab_transport_new(size_t most, slab_transport **out, slab_error *err)
{
    slab_transport *transport = slab_malloc(sizeof *transport);
    if (!transport) return slab_fail_memory(err);
    *transport = (slab_transport){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .limit = most,
        .timer_due = INFINITY,
    };
    TAILQ_INIT(&transport->queued);
    TAILQ_INIT(&transport->running);
    slab_descriptors_init();
    slab_fork_hold();
    slab_status rc = open_handles(transport, err);
    slab_fork_allow();
    if (rc == SLAB_OK) rc = slab_thread_start(&transport->thread, run, transport, err);
    if (rc != SLAB_OK) destroy(transport);
    *out = rc == SLAB_OK ? transport : NULL;
    return rc;
}

/* Gives up the lock. */
static void unlock_and_wake(slab_transport *transport)
{
    bool woken = transport->woken;
    transport->woken = true;
    pthread_mutex_unlock(&transport->lock);
    if (!woken) eventfd_write(transport->wake, 1);
}

void slab_transport_free(slab_transport *transport)
{
    if (!transport) return;
    pthread_mutex_lock(&transport->lock);
    transport->stopping = true;
    unlock_and_wake(transport);
    pthread_join(transport->thread, NULL);
    destroy(transport);
}

void slab_transport_submit(slab_transport *transport, slab_transfer *transfer,
                           slab_transport_waiter *waiter)
{
    transfer->waiter = waiter;
    transport->outstanding++;
    transfer->last_heard = slab_clock();
    pthread_mutex_lock(&transport->lock);
    transfer->stage = SLAB_TRANSFER_QUEUED;
    TAILQ_INSERT_TAIL(&transport->queued, transfer, link);
    unlock_and_wake(transport);
}

void slab_transport_cancel(slab_transport *transport, slab_transfer *transfer)
{
    pthread_mutex_lock(&transport->lock);
    transfer->cancelled = true;
    transport->any_cancelled = true;
    if (transfer->stage == SLAB_TRANSFER_QUEUED) {
        TAILQ_REMOVE(&transport->queued, transfer, link);
        hand_back(transfer);
    }
    unlock_and_wake(transport);
}

slab_transfer *slab_transport_collect(slab_transport *transport, slab_transport_waiter *waiter,
                                      double seconds)
{
    pthread_mutex_lock(&transport->lock);
    if (TAILQ_EMPTY(&waiter->finished) && seconds > 0)
        slab_cond_wait_for(&waiter->wake, &transport->lock, seconds);
    slab_transfer *transfer = TAILQ_FIRST(&waiter->finished);
    if (transfer) TAILQ_REMOVE(&waiter->finished, transfer, link);
    pthread_mutex_unlock(&transport->lock);
    if (transfer) transport->outstanding--;
    return transfer;
}

size_t slab_transport_outstanding(const slab_transport *transport)
{
    return transport->outstanding;
}
