/* Threads, forks, signals, and ways out of the sandbox. */
#include "common.h"
#include <semaphore.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

static int shared;
static volatile sig_atomic_t caught;

static void catch(int signal) { caught = signal; }

static void *race(void *letter) {
    for (int round = 0; round < 100; round++) {
        put(shared, letter);
        int fd = OK(open("contested", O_WRONLY | O_CREAT | O_TRUNC, 0644));
        put(fd, letter);
        OK(close(fd));
        if (round % 2) rename("contested", letter); else unlink("contested");
    }
    return NULL;
}

static void *churn(void *unused) {
    static char block[1 << 20];
    for (int round = 1;; round++) {
        memset(block, round, sizeof block);
        OK(pwrite(create("next"), block, sizeof block, 0));
        OK(rename("next", "current"));
    }
    return unused;
}

static void *replace_process(void *self) {
    execl(self, self, "touch", NULL);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[3];
    CASE("touch") { create("touched"); }
    CASE("race") {
        char *letters[] = {"a", "b", "c"};
        shared = OK(open("log", O_WRONLY | O_CREAT | O_APPEND, 0644));
        pid_t child = OK(fork());
        if (child == 0) _exit(race("d") != NULL);
        for (int index = 0; index < 3; index++) pthread_create(&threads[index], NULL, race, letters[index]);
        for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
        join(child);
    }
    CASE("exit-mid-call") {
        pthread_create(threads, NULL, churn, NULL);
        usleep(atoi(argv[2]));
    }
    CASE("exec-from-thread") {
        pid_t child = vfork();
        if (child == 0) _exit(mkdir("from-vfork", 0755));
        join(child);
        pthread_create(threads, NULL, replace_process, argv[0]);
        pause();
    }
    CASE("signals") {
        int status;
        signal(SIGRTMIN, catch);
        raise(SIGRTMIN);
        TRUE(caught == SIGRTMIN);
        pid_t child = OK(fork());
        if (child == 0) raise(SIGSTOP), create("second"), _exit(0);
        TRUE(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        usleep(30000);
        create("first");
        OK(kill(child, SIGCONT));
        join(child);
        abort();
    }
    CASE("daemon") {
        int ends[2];
        OK(pipe(ends));
        if (OK(fork()) == 0) {
            OK(setsid());
            if (OK(fork()) != 0) _exit(0);
            if (argc > 2) create("by-daemon");
            dprintf(1, "%d", getpid());
            put(ends[1], "!");
            for (;;) pause();
        }
        OK(read(ends[0], &(char){0}, 1));
    }
    /* The second argument is a directory that holds `file` and `dir`. */
    CASE("escape") {
        int out = OK(open(argv[2], O_RDONLY)), file = OK(openat(out, "file", O_RDONLY));
        OK(symlink(argv[2], "way"));
        OK(symlink("way/new", "dangling"));
        create("mine");
        FAILS(EACCES, open("way/file", O_WRONLY));
        FAILS(EACCES, openat(out, "file", O_RDONLY | O_TRUNC));
        FAILS(EACCES, open("dangling", O_WRONLY | O_CREAT, 0644));
        FAILS(EACCES, open("way", O_WRONLY | O_TMPFILE, 0644));
        FAILS(EACCES, truncate("way/file", 0));
        FAILS(EACCES, fchmod(file, 0));
        FAILS(EACCES, chown("way/file", getuid(), getgid()));
        FAILS(EACCES, futimens(file, NULL));
        FAILS(EACCES, setxattr("way/file", "user.x", "y", 1, 0));
        FAILS(EACCES, link("way/file", "hard"));
        FAILS(EACCES, rename("way/file", "taken"));
        FAILS(EACCES, rename("mine", "way/file"));
        FAILS(EACCES, unlink("way/file"));
        FAILS(EACCES, rmdir("way/dir"));
        FAILS(EACCES, mkdir("way/new", 0755));
        FAILS(EACCES, symlink("x", "way/new"));
        FAILS(EACCES, mkfifo("way/new", 0644));
        struct sockaddr_un address = {AF_UNIX, "way/new"};
        FAILS(EACCES, bind(OK(socket(AF_UNIX, SOCK_STREAM, 0)), (void *)&address, sizeof address));
        char again[32];
        sprintf(again, "/dev/fd/%d", file);
        FAILS(EACCES, open(again, O_RDWR));
        FAILS(EEXIST, mkdir("way/dir", 0755));
        put(OK(open("/dev/null", O_WRONLY | O_CREAT | O_TRUNC, 0644)), "harmless");
        put(OK(open("/dev/stdout", O_WRONLY)), "confined");
    }
    /* The second argument names shared memory that is not the run's, and the third some for it to make. */
    CASE("shared-memory") {
        FAILS(EACCES, shm_open(argv[2], O_RDWR, 0));
        FAILS(EACCES, shm_unlink(argv[2]));
        OK(shm_open(argv[3], O_RDWR | O_CREAT | O_EXCL, 0600));
        OK(ftruncate(OK(shm_open(argv[3], O_RDWR, 0)), 10));
        TRUE(sem_open(argv[3], O_CREAT | O_EXCL, 0600, 1) != SEM_FAILED);
        printf("%ld", OK(shmget(IPC_PRIVATE, 4096, 0600)));
    }
    return 0;
}
