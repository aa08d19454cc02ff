// Contexts, submission and waiting.
//
// A command runs only when something waits for it, so a client that fails to wait sees old data.
#include "mock.h"
#include <time.h>

#define CONTEXT_HEAP (4 * HEAP_GRAIN)
#define WAIT_FOR_SUBMIT 2

static struct context *find_context(struct file *file, u32 id) {
  return id < MAX_CONTEXTS && file->contexts[id] && file->contexts[id]->live ? file->contexts[id] : NULL;
}

u32 context_limit(void) { return settings.npu1 ? 6 : 16; }

u32 live_contexts(void) {
  u32 count = settings.foreign;
  for (int i = 0; i < MAX_FILES; i++)
    for (u32 id = 0; files[i] && id < MAX_CONTEXTS; id++) count += find_context(files[i], id) != NULL;
  return count;
}

bool in_use(struct file *file, u32 handle) {
  for (u32 id = 1; id < MAX_CONTEXTS; id++) {
    struct context *context = find_context(file, id);
    if (!context) continue;
    if (file->bos[handle].type == HEAP || awaits_output(context, &file->bos[handle])) return true;
    for (u32 i = 0; i < context->unit_count; i++)
      if (context->units[i] == handle) return true;
    for (u64 point = context->finished; point < context->submitted; point++) {
      struct job *job = &context->ring[point % RING];
      if (job->command == handle) return true;
      for (u32 i = 0; i < job->pinned_count; i++)
        if (job->pinned[i] == handle) return true;
    }
  }
  return false;
}

int create_context(struct file *file, void *argument) {
  struct {
    u64 ext, ext_flags;
    struct { u32 gops, fps, bandwidth, latency, frame_time, priority; } *qos;
    u32 umq_bo, log_bo, max_opc, tiles, mem_size, doorbell, handle, syncobj;
  } *it = argument;
  u32 columns = it->tiles / 4;
  u64 reserved;
  if (it->ext || it->ext_flags) return EINVAL;
  if (!it->qos) return EFAULT;
  if (settings.legacy && ((u32 *)it->qos)[6] | ((u32 *)it->qos)[7]) violation("the legacy driver reads 32 bytes of QoS");
  if (!file->chunk_count) return ENOENT;
  if (!columns || columns > (settings.npu1 ? 5 : 8)) return EINVAL;
  if (2ull * it->qos->gops * it->qos->fps > 60000) return EINVAL;
  if (live_contexts() >= context_limit()) return settings.early ? EINVAL : ENOSPC;
  int error = heap_take(file, CONTEXT_HEAP, &reserved);
  if (error) return error;
  u32 id = file->last_context;
  do id = id % 255 + 1; while (file->syncobjs[id] || find_context(file, id));
  free(file->contexts[id]);
  struct context *context = file->contexts[id] = calloc(1, sizeof *context);
  context->live = true, context->columns = columns, context->reserved = reserved;
  file->syncobjs[id] = true;
  it->handle = it->syncobj = file->last_context = id;
  trace("CREATE_HWCTX tiles=%u max_opc=%u mem_size=%u gops=%u fps=%u latency=%u priority=%#x\n", it->tiles,
        it->max_opc, it->mem_size, it->qos->gops, it->qos->fps, it->qos->latency, it->qos->priority);
  return 0;
}

static void destroy(struct file *file, struct context *context) {
  heap_give(file, context->reserved, CONTEXT_HEAP);
  context->live = false;
  context->finished = context->submitted;
}

void destroy_contexts(struct file *file) {
  for (u32 id = 0; id < MAX_CONTEXTS; id++)
    if (find_context(file, id)) destroy(file, file->contexts[id]);
}

void drain_contexts(void) {
  for (int i = 0; i < MAX_FILES; i++)
    for (u32 id = 0; files[i] && id < MAX_CONTEXTS; id++)
      if (find_context(files[i], id)) drain_outputs(files[i], files[i]->contexts[id]);
}

int destroy_context(struct file *file, void *argument) {
  struct { u32 handle, pad; } *it = argument;
  struct context *context = find_context(file, it->handle);
  if (it->pad || !context) return EINVAL;
  if (context->finished < context->submitted && !settings.lenient) violation("a busy context is destroyed");
  trace("DESTROY_HWCTX\n");
  destroy(file, context);
  return 0;
}

int destroy_syncobj(struct file *file, void *argument) {
  struct { u32 handle, pad; } *it = argument;
  if (it->pad || it->handle >= MAX_CONTEXTS || !file->syncobjs[it->handle]) return EINVAL;
  trace("SYNCOBJ_DESTROY\n");
  file->syncobjs[it->handle] = false;
  return 0;
}

int configure_context(struct file *file, void *argument) {
  struct {
    u32 handle, type;
    struct { uint16_t count, pad[3]; struct { u32 bo; uint8_t function, pad[3]; } units[]; } *table;
    u32 size, pad;
  } *it = argument;
  struct context *context = find_context(file, it->handle);
  if (it->size > 4096) return E2BIG;
  if (it->pad || !context || it->type || context->unit_count || it->size < 8) return EINVAL;
  u32 count = it->table->count;
  if (!count || count > 32 || it->size < 8 + 8 * count) return EINVAL;
  if (it->table->pad[0] || it->table->pad[1] || it->table->pad[2]) return EINVAL;
  for (u32 i = 0; i < count; i++) {
    struct bo *bo = find_bo(file, context->units[i] = it->table->units[i].bo);
    if (!bo || bo->type != DEV || memcmp(it->table->units[i].pad, "\0\0", 3)) return EINVAL;
  }
  context->unit_count = count;
  trace("CONFIG_HWCTX size=%u", it->size);
  for (u32 i = 0; trace_file && i < count; i++) {
    struct bo *bo = find_bo(file, context->units[i]);
    u32 digest = 0;
    for (u64 at = 0; at < bo->size; at++) digest = digest * 31 + (uint8_t)bo_bytes(file, bo)[at];
    trace(" %s:function=%u,digest=%08x", bo_name(bo), it->table->units[i].function, digest);
  }
  trace("\n");
  return 0;
}

// Runs commands until `count` have finished, or the deadline passes while they are held.
static int advance(struct file *file, struct context *context, u64 count, int64_t deadline) {
  while (context->finished < count) {
    if (settings.held) {
      struct timespec until = {deadline / 1000000000, deadline % 1000000000};
      if (pthread_cond_clockwait(&released, &big_lock, CLOCK_MONOTONIC, &until)) return ETIME;
    } else {
      run_job(file, context, &context->ring[context->finished++ % RING]);
    }
  }
  return 0;
}

int execute(struct file *file, void *argument) {
  struct { u64 ext, ext_flags; u32 context, type; u64 command; u32 *pinned, command_count, pinned_count; u64 point; }
      *it = argument;
  struct context *context = find_context(file, it->context);
  struct bo *command = find_bo(file, it->command);
  if (it->ext || it->ext_flags || it->type || it->command_count != 1 || it->pinned_count > 4095) return EINVAL;
  if (!context || !command || (command->type != CMD && (settings.early || command->type != SHARE))) return EINVAL;
  if (settings.early && (!it->pinned_count || !context->unit_count)) return EINVAL;
  if (it->pinned_count && !it->pinned) return EFAULT;
  if (it->pinned_count > MAX_PINNED) violation("the mock pins at most %d buffers", MAX_PINNED);
  for (u32 i = 0; i < it->pinned_count; i++) {
    if (!find_bo(file, it->pinned[i])) return ENOENT;
    for (u32 j = 0; j < i; j++)
      if (it->pinned[j] == it->pinned[i]) return EALREADY;
  }
  while (context->submitted - context->finished == RING) advance(file, context, context->finished + 1, INT64_MAX);
  struct job *job = &context->ring[context->submitted % RING];
  job->command = it->command;
  job->pinned_count = it->pinned_count;
  memcpy(job->pinned, it->pinned, 4 * it->pinned_count);
  it->point = context->submitted++;
  if (trace_file) {
    trace("EXEC_CMD pinning");
    for (u32 i = 0; i < it->pinned_count; i++) trace(" %s", bo_name(find_bo(file, it->pinned[i])));
    trace("\n");
  }
  accept_job(file, job);
  return 0;
}

int timeline_wait(struct file *file, void *argument) {
  struct { u32 *handles; u64 *points; int64_t deadline; u32 count, flags, first, pad; } *it = argument;
  if (it->count != 1 || it->flags > 15 || it->pad) return EINVAL;
  if (*it->handles >= MAX_CONTEXTS || !file->syncobjs[*it->handles]) return ENOENT;
  struct context *context = file->contexts[*it->handles];
  if (*it->points >= context->submitted) {
    if (it->flags & WAIT_FOR_SUBMIT) violation("waiting for a command that was never submitted");
    return EINVAL;
  }
  trace("TIMELINE_WAIT point=%lu flags=%u%s\n", *it->points, it->flags, it->deadline == INT64_MAX ? "" : " limited");
  // Point 0 stands for the newest fence.
  return advance(file, context, *it->points ? *it->points + 1 : context->submitted, it->deadline);
}
