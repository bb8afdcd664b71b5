/* A log of one-byte ids with a snapshot, used by several threads. With $BUG set, each race is left open.
 *
 *     races work RACE            two writers and a thread that does the upkeep
 *     races serve RACE | put IDS the same as a server with a thread for each client, and a client
 *     races ping | list
 *
 * inflight    a writer that finds the log clean does not wait for the sync that is under way
 * checkpoint  the log is emptied although a writer has added to it since the snapshot was taken
 * publish     a snapshot gets its name before another thread has synced it
 * rotate      a writer syncs whichever log is current by then
 *
 * And correct programs that wait for each other in awkward ways:
 *
 * spin, poll, lockfile   the lock is spun for, slept for, or a directory
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *race;
static int bug, log_fd, dirty, count;
static char ids[64];
static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER, syncing = PTHREAD_MUTEX_INITIALIZER;
static atomic_int taken;
static sem_t written, committed;

static void must(int holds, const char *what) {
    if (!holds) perror(what), _exit(1);
}

static int is(const char *name) { return !strcmp(race, name); }

static void lock(void) {
    if (is("lockfile")) {
        while (mkdir("lock", 0700)) continue;
    } else if (is("spin") || is("poll")) {
        while (atomic_exchange(&taken, 1)) if (is("poll")) usleep(300);
    } else {
        pthread_mutex_lock(&state);
    }
}

static void unlock(void) {
    if (is("lockfile")) must(!rmdir("lock"), "rmdir");
    else if (is("spin") || is("poll")) taken = 0;
    else pthread_mutex_unlock(&state);
}

static void sync_dir(void) {
    int dir = open(".", O_RDONLY);
    must(dir >= 0 && !fsync(dir) && !close(dir), "sync .");
}

static void commit(char id) {
    lock();
    int own = log_fd;
    must(write(own, &id, 1) == 1, "write");
    ids[count++] = id, dirty = 1;
    unlock();
    /* Stands for the logging that a real program does between its calls. */
    must(!write(2, "", 0), "stderr");
    if (is("inflight")) {
        if (!bug) pthread_mutex_lock(&syncing);
        lock();
        int was_dirty = dirty;
        dirty = 0;
        unlock();
        if (was_dirty) must(!fdatasync(own), "sync");
        if (!bug) pthread_mutex_unlock(&syncing);
    } else {
        must(!fdatasync(is("rotate") && bug ? log_fd : own), "sync");
    }
    sem_post(&committed);
}

static void *sync_snapshot(void *unused) {
    int fd = open("snapshot.tmp", O_WRONLY);
    sem_post(&written);
    must(fd >= 0 && !fsync(fd), "sync the snapshot");
    return unused;
}

static void checkpoint(void) {
    int lets_go = bug && is("checkpoint"), is_early = bug && is("publish");
    lock();
    int known = count, fd = open("snapshot.tmp", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    must(fd >= 0 && write(fd, ids, known) == known && !close(fd), "snapshot");
    pthread_t helper;
    pthread_create(&helper, NULL, sync_snapshot, NULL);
    sem_wait(&written);
    if (!is_early) pthread_join(helper, NULL);
    must(!rename("snapshot.tmp", "snapshot"), "rename");
    sync_dir();
    if (lets_go) unlock();
    must(!ftruncate(log_fd, 0) && !fsync(log_fd), "truncate");
    if (!lets_go) unlock();
    if (is_early) pthread_join(helper, NULL);
}

static void rotate(int number) {
    char name[] = {'l', 'o', 'g', '0' + number, 0};
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND, 0600);
    must(fd >= 0, name);
    sync_dir();
    lock();
    log_fd = fd;
    unlock();
}

static void *upkeep(void *unused) {
    for (int round = 1; round <= 2; round++) {
        sem_wait(&committed);
        if (is("checkpoint") || is("publish")) checkpoint();
        if (is("rotate")) rotate(round);
    }
    return unused;
}

static void *write_all(void *own) {
    for (char *id = own; *id; id++) {
        dprintf(1, "BEGIN %c\n", *id);
        commit(*id);
        dprintf(1, "ACK %c\n", *id);
    }
    return NULL;
}

static void *answer(void *client) {
    for (char id; read((long)client, &id, 1) == 1; send((long)client, "+", 1, 0)) commit(id);
    return NULL;
}

/* A socket that `attach`, which is bind or connect, has given the run's address. */
static int attached(int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t)) {
    struct sockaddr_un path = {AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "%s/socket", getenv("LASTWRITE_SOCKETS"));
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    must(!attach(fd, &path, sizeof path), "socket");
    return fd;
}

static void list(void) {
    char has[256] = {0};
    for (char *names[] = {"snapshot", "log0", "log1", "log2", NULL}, **name = names; *name; name++) {
        FILE *file = fopen(*name, "r");
        for (int id; file && (id = getc(file)) != EOF;) has[id] = 1;
    }
    printf("HAVE");
    for (int id = 'a'; id <= 'z'; id++) if (has[id]) printf(" %c", id);
    puts("");
}

int main(int argc, char **words) {
    pthread_t threads[3];
    if (!strcmp(words[1], "list")) return list(), 0;
    if (!strcmp(words[1], "ping")) return attached(connect), 0;
    if (!strcmp(words[1], "put")) {
        int server = attached(connect);
        for (char reply, *id = words[2]; *id; id++) {
            dprintf(1, "BEGIN %c\n", *id);
            must(send(server, id, 1, 0) == 1 && read(server, &reply, 1) == 1, "put");
            dprintf(1, "ACK %c\n", *id);
        }
        return 0;
    }
    race = words[2], bug = getenv("BUG") != NULL;
    must((log_fd = open("log0", O_WRONLY | O_APPEND)) >= 0, "log0");
    sem_init(&written, 0, 0), sem_init(&committed, 0, 0);
    pthread_create(&threads[2], NULL, upkeep, NULL);
    if (!strcmp(words[1], "serve")) {
        int listener = attached(bind);
        must(!listen(listener, 8), "listen");
        for (;;) pthread_create(threads, NULL, answer, (void *)(long)accept(listener, NULL, NULL));
    }
    pthread_create(&threads[0], NULL, write_all, "abcd");
    pthread_create(&threads[1], NULL, write_all, "wxyz");
    for (int thread = 0; thread < 3; thread++) pthread_join(threads[thread], NULL);
}
