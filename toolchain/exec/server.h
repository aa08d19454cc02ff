// The way to the `npu-build exec` process.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const char *socket_path(void) {
  const char *path = getenv("NPU_BUILD_EXEC_SOCKET");
  return path && strlen(path) < sizeof((struct sockaddr_un *)0)->sun_path && strchr(path, '/') ? path : NULL;
}

static bool send_all(int fd, const char *bytes, size_t size) {
  while (size) {
    ssize_t sent = send(fd, bytes, size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes += sent, size -= sent;
  }
  return true;
}

// A connection that has said what `kind` of client it is, or -1.
static int connect_as(char kind, int flags) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const char *path = socket_path();
  if (!path) return -1;
  strcpy(address.sun_path, path);
  int fd = socket(AF_UNIX, SOCK_STREAM | flags, 0);
  if (fd < 0) return -1;
  if (TEMP_FAILURE_RETRY(connect(fd, (void *)&address, sizeof address)) == 0 && send_all(fd, &kind, 1)) return fd;
  close(fd);
  return -1;
}
