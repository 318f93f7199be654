/* The process itself: its signals and its exit. The commands start in lua/migrate/cli. */
#include "script/script.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* Nothing needs tidying: whatever was not committed is rolled back, as after a kill. */
static void interrupt(int number)
{
    static const char message[] = "\nmigrate: interrupted; the same command resumes\n";
    (void)number;
    if (script_ask_stop())
        return;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(1);
}

/* A comparison holds several temporary files for each table that differs. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int count, char **arguments)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    action.sa_handler = SIG_IGN; /* a closed socket and a full quota are errors like any other */
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
#ifdef M_ARENA_MAX /* what Lua frees on one thread should serve it on the next */
    (void)mallopt(M_ARENA_MAX, (int)(sysconf(_SC_NPROCESSORS_ONLN) + 1) / 2);
#endif
    allow_many_files();
    return script_main(count - 1, arguments + 1);
}
