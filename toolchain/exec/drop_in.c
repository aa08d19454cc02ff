// Stands where aiecc and Peano's clang would. `npu-build exec` does the work.
//
// Both messages are lists of strings. It sends its working directory and its words. It receives an
// exit status, text for stderr, and perhaps a command to go on with.
#include "server.h"

static int fail(const char *program, const char *what) {
  fprintf(stderr, "%s: %s\n", program, what);
  return 1;
}

int main(int count, char **words) {
  int server = connect_as('T', SOCK_CLOEXEC);
  if (server < 0) return fail(words[0], "this drop-in works only under the `npu-build exec` that made it");
  char *folder = getcwd(NULL, 0);
  if (!folder) return fail(words[0], "the working directory is gone");
  send_all(server, folder, strlen(folder) + 1);
  for (int i = 0; i < count; i++) send_all(server, words[i], strlen(words[i]) + 1);
  shutdown(server, SHUT_WR);

  FILE *stream = fdopen(server, "r");
  char **reply = NULL;
  size_t length = 0;
  for (;; length++) {
    size_t capacity = 0;
    if (!stream || !(reply = realloc(reply, (length + 1) * sizeof *reply))) return fail(words[0], strerror(errno));
    reply[length] = NULL;
    if (getdelim(&reply[length], &capacity, 0, stream) < 0) break;
  }
  reply[length] = NULL;
  if (length < 2) return fail(words[0], "`npu-build exec` has ended");
  fputs(reply[1], stderr);
  if (length == 2) return atoi(reply[0]);
  execvp(reply[2], reply + 2);
  return fail(reply[2], strerror(errno));
}
