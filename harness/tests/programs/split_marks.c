// Two threads print their marks at once, piece by piece, with write and writev. With "early", 1 is not yet synced.
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static pthread_barrier_t turn;

static void *second(void *unused) {
    struct iovec start[] = {{"AC", 2}, {"K ", 2}};
    writev(1, start, 2);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    write(1, "2\n", 2);
    return unused;
}

int main(int count, char **words) {
    int dir = open("d", O_RDONLY), is_early = count > 1 && !strcmp(words[1], "early");
    pthread_t thread;
    write(1, "BEGIN 1\nBEGIN 2\n", 16);
    creat("d/2", 0644);
    fsync(dir);
    creat("d/1", 0644);
    if (!is_early) fsync(dir);
    pthread_barrier_init(&turn, 0, 2);
    write(1, "ACK ", 4);
    pthread_create(&thread, 0, second, 0);
    pthread_barrier_wait(&turn);
    write(1, "1\n", 2);
    pthread_barrier_wait(&turn);
    pthread_join(thread, 0);
    return fsync(dir);
}
