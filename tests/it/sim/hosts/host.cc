// Loads ./library.so, then does what each argument says.

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void carry_on(int) {}

static void reap_all(int) {
  while (waitpid(-1, NULL, WNOHANG) > 0) {
  }
}

int main(int, char **words) {
  void *library = dlopen("./library.so", RTLD_NOW);
  if (!library)
    return puts(dlerror()), 2;
  const auto load = (void (*)(size_t))dlsym(library, "load");
  const auto run = (void (*)())dlsym(library, "run");
  const auto unload = (void (*)())dlsym(library, "unload");

  while (const char *word = *++words) {
    const auto is = [&](const char *name) { return strcmp(word, name) == 0; };
    int failed = 0;
    if (is("load")) {
      load(0);
    } else if (is("run")) {
      run();
    } else if (is("hoard")) {
      const rlimit limit = {1024, 1024};
      failed = setrlimit(RLIMIT_NOFILE, &limit);
      load(5000);
    } else if (is("chdir")) {
      failed = chdir("/");
    } else if (is("uninstall")) {
      failed = unlink("library.so");
    } else if (is("replace")) {
      failed = rename("kernel.cc", "library.so");
    } else if (is("ignore-children")) {
      signal(SIGCHLD, SIG_IGN);
    } else if (is("reap-children")) {
      signal(SIGCHLD, reap_all);
    } else if (is("new-group")) {
      failed = setpgid(0, 0);
    } else if (is("ctrl-c")) {
      signal(SIGINT, carry_on);
      failed = kill(-getpid(), SIGINT);
    } else if (is("unload-in-child")) {
      if (fork() == 0) {
        alarm(60);
        unload();
        _exit(0);
      }
      wait(&failed);
    } else {
      failed = 1;
    }
    if (failed)
      return printf("`%s` failed\n", word), 2;
  }
}
