/* A server that keeps one-byte ids in the file `log`, and its clients. It listens in $LASTWRITE_SOCKETS or, if TCP is
 * set, on $LASTWRITE_PORT.
 *
 *     server safe | eager | eager-dsync | lazy | forking      when it syncs, relative to its answer
 *     server ping | put IDS | list
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/un.h>
#include <unistd.h>

static void must(int holds, const char *what) {
    if (!holds) perror(what), exit(1);
}

/* A socket that `attach`, which is bind or connect, has given the run's address. */
static int attached(int (*attach)(int, const struct sockaddr *, socklen_t)) {
    struct sockaddr_in port = {AF_INET, htons(atoi(getenv("LASTWRITE_PORT"))), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un path = {AF_UNIX};
    snprintf(path.sun_path, sizeof path.sun_path, "%s/a-socket-with-a-name-that-takes-40-bytes", getenv("LASTWRITE_SOCKETS"));
    int fd = socket(getenv("TCP") ? AF_INET : AF_UNIX, SOCK_STREAM, 0);
    must(!(getenv("TCP") ? attach(fd, (void *)&port, sizeof port) : attach(fd, (void *)&path, sizeof path)), "socket");
    return fd;
}

/* Leaves what a large server would: a detached process and shared memory. It says what they are in $LEFT. */
static void leave_things(void) {
    char name[40];
    snprintf(name, sizeof name, "/lastwrite-test-%d", getpid());
    int segment = shmget(IPC_PRIVATE, 4096, 0600);
    must(segment >= 0 && shm_open(name, O_CREAT | O_RDWR, 0600) >= 0, "shared memory");
    pid_t child = fork();
    if (!child) for (setsid();;) pause();
    must(dprintf(open(getenv("LEFT"), O_WRONLY | O_APPEND), "%d %d %s\n", child, segment, name) > 0, "LEFT");
}

static void serve(const char *mode) {
    int dsync = !strcmp(mode, "eager-dsync"), eager = dsync || !strcmp(mode, "eager"), lazy = !strcmp(mode, "lazy");
    int log = open("log", O_RDWR | O_APPEND | (dsync ? O_DSYNC : 0));
    must(log >= 0, "log");
    if (!strcmp(mode, "forking")) leave_things();
    int listener = attached(bind);
    must(!listen(listener, 8), "listen");
    for (char id, ids[256];;) {
        int client = accept(listener, NULL, NULL);
        while (read(client, &id, 1) == 1) {
            if (id == '?') {
                write(client, ids, pread(log, ids, sizeof ids, 0));
                break;
            }
            if (dsync) write(client, "+", 1);
            must(write(log, &id, 1) == 1, "write");
            if (eager && !dsync) write(client, "+", 1);
            if (!lazy && !dsync) must(!fdatasync(log), "fdatasync");
            if (!eager) write(client, "+", 1);
        }
        close(client);
    }
}

int main(int count, char **words) {
    char reply;
    if (!strcmp(words[1], "ping")) {
        attached(connect);
    } else if (!strcmp(words[1], "put")) {
        int server = attached(connect);
        for (char *id = words[2]; *id; id++) {
            must(write(server, id, 1) == 1 && read(server, &reply, 1) == 1, "put");
            /* A client takes a moment to pass an answer on, which is longer than a sync in memory takes. */
            usleep(1000);
            printf("ACK %c class=ids\n", *id);
        }
    } else if (!strcmp(words[1], "list")) {
        int server = attached(connect);
        write(server, "?", 1);
        printf("HAVE");
        while (read(server, &reply, 1) == 1) if (reply >= '1' && reply <= '9') printf(" %c", reply);
        puts("");
    } else {
        serve(words[1]);
    }
}
