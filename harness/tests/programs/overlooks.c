/* overlooks CALL ERRNO: replaces f by a copy with "new" added, and takes that one error of that call for success. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *overlooked;
static int overlooked_errno;

static int is(const char *call) { return !strcmp(call, overlooked); }

static long must(const char *call, long result) {
    if (result < 0 && !(is(call) && errno == overlooked_errno)) exit(1);
    return result;
}

int main(int count, char **words) {
    if (count != 3) return 2;
    overlooked = words[1];
    overlooked_errno = atoi(words[2]);
    char text[64] = "";
    int old = must("open", open("f", O_RDONLY));
    for (size_t size = 0; old >= 0 && must("read", read(old, text + size, 1)) > 0;) size++;
    strcat(text, "new");

    int file = must("create", open("t", O_WRONLY | O_CREAT | (is("write") ? O_SYNC : 0), 0644));
    long written = must("write", write(file, text, strlen(text)));
    if (written >= 0 && written != (long)strlen(text)) return 1;
    if (is("fsync") && must("fsync", fsync(file)) < 0) return 0;
    must("close", close(file));
    must("rename", rename("t", "f"));
    must("sync", fsync(must("open .", open(".", O_RDONLY))));
    return 0;
}
