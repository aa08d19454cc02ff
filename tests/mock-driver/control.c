// The test's orders, and the verdict at exit.
#include "mock.h"
#include <fcntl.h>
#include <stdarg.h>

struct settings settings = {.minor = 10};
struct file *files[MAX_FILES];
pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t released = PTHREAD_COND_INITIALIZER;
const char *trace_file;

static struct {
  char call[32];
  int error, skip, times;
} fault;

void violation(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("mock driver: violation: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  _exit(70);
}

// The file is opened each time, since the calling thread may have a descriptor table of its own.
void append_to_trace(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int fd = open(trace_file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  vdprintf(fd, format, arguments);
  close(fd);
  va_end(arguments);
}

int injected_fault(const char *call) {
  if (!fault.times || strcmp(call, fault.call) != 0 || fault.skip-- > 0) return 0;
  fault.times--;
  trace("%s fails with %s\n", call, strerrorname_np(fault.error));
  return fault.error;
}

static void obey(const char *order) {
  static const struct { const char *name; bool *flag, value; } switches[] = {
      {"6.14", &settings.early, true},      {"npu1", &settings.npu1, true},
      {"iova", &settings.iova, true},       {"idle", &settings.idle, true},
      {"lenient", &settings.lenient, true}, {"admin", &settings.admin, true},
      {"hold", &settings.held, true},       {"release", &settings.held, false},
      {"legacy", &settings.legacy, true},   {"stays-open", &settings.stays_open, true},
      {"old-firmware", &settings.dated, true},
  };
  for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
    if (strcmp(order, switches[i].name) == 0) {
      *switches[i].flag = switches[i].value;
      return;
    }
  }
  char error[16];
  if (strcmp(order, "untraced") == 0) {
    trace_file = NULL;
    return;
  } else if (strcmp(order, "drain") == 0) {
    return drain_contexts();
  } else if (strncmp(order, "fail ", 5) == 0) {
    fault.times = 1, fault.skip = 0;
    sscanf(order, "fail %31s %15s times %d after %d", fault.call, error, &fault.times, &fault.skip);
    for (fault.error = 1; fault.error < 134; fault.error++) {
      const char *name = strerrorname_np(fault.error);
      if (name && strcmp(name, error) == 0) return;
    }
  } else if (strncmp(order, "end ", 4) == 0) {
    settings.ending_step = 0;
    if (sscanf(order, "end %15s at %u", settings.ending, &settings.ending_step) > 0) return;
  } else if (sscanf(order, "foreign %u", &settings.foreign) == 1 || sscanf(order, "minor %u", &settings.minor) == 1 ||
             sscanf(order, "heap-used %lu", &settings.heap_used) == 1) {
    return;
  }
  violation("unknown order `%s`", order);
}

// Takes orders separated by semicolons, as NPU_MOCK does.
EXPORT void npu_mock_control(const char *orders) {
  char *copy = strdup(orders), *rest = copy;
  pthread_mutex_lock(&big_lock);
  for (char *order; (order = strsep(&rest, ";"));)
    if (*order) obey(order);
  pthread_cond_broadcast(&released);
  pthread_mutex_unlock(&big_lock);
  free(copy);
}

__attribute__((constructor)) static void start(void) {
  const char *orders = getenv("NPU_MOCK");
  trace_file = getenv("NPU_MOCK_TRACE");
  if (orders) npu_mock_control(orders);
}

__attribute__((destructor)) static void finish(void) {
  for (int i = 0; i < MAX_FILES; i++)
    if (files[i] && !settings.lenient && !settings.stays_open) violation("the device was never closed");
}
