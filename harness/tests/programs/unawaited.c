/* A child saves. Its parent acknowledges that once some time has passed, and only then waits for it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    pid_t child = fork();
    if (child == 0) {
        int log = open("log", O_WRONLY | O_APPEND);
        _exit(write(log, "HAVE 1\n", 7) != 7 || fsync(log));
    }
    usleep(10000);
    puts("ACK 1");
    fflush(stdout);
    return waitpid(child, NULL, 0) != child;
}
