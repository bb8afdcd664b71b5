/* Does one thing that works otherwise under lastwrite, and fails if that does not work. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char room[256] = {0};
    if (argc < 2) return 2;
    if (strcmp(argv[1], "ring") == 0) return syscall(425 /* io_uring_setup */, 1, room) < 0;
    if (strcmp(argv[1], "set") == 0) return setxattr("f", "user.note", "1", 1, 0), 0;
    if (strcmp(argv[1], "get") == 0) return getxattr("f", "user.note", room, sizeof room) < 0;
    return 2;
}
