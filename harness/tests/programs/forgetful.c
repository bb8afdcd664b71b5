/* Replaces the file `f`, and never syncs its directory. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int save(const char *text) {
    FILE *file = fopen("t", "w");
    if (!file || fputs(text, file) < 0 || fflush(file) || fsync(fileno(file)) || fclose(file))
        return 1;
    if (rename("t", "f")) /* the line at fault */
        return 1;
    return 0;
}

int main(void) { return save("new"); }
