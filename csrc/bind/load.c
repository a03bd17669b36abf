/* lt.load and lt.from_file. A module of lua/luatensor/ reads the header. Nothing is allocated for a
 * tensor until the file is known to hold it. */
#include "bind/allocation.h"
#include "bind/api.h"
#include "bind/file_call.h"
#include "bind/pacer.h"
#include "bind/tracking.h"
#include "core/tensor_file.h"

#include <inttypes.h>

/* Enough for any format to tell how long its header is. */
#define PREFIX_BYTES 12

/* What the pacer counts for a mapping. Its pages are the system's to reclaim, but a process has
 * room for only some 65,000 mappings. */
#define MAPPING_WEIGHT (64 * LT_KIB)

typedef struct loading {
  int format, made; /* stack indices: the option, and the list of tensors that a failure frees */
  lt_device device;
  bool maps, is_shared, is_readonly;
  lt_tensor raw; /* the layout for from_file */
  int64_t raw_offset;

  bool is_open;
  lt_file file;
  lt_span to_map;
  lt_mapping *mapping;
} loading;

static void open_file(lua_State *L, loading *job, int64_t size_if_new) {
  const char *path = lua_tostring(L, LTL_PATH);
  job->is_open = job->is_shared && !job->is_readonly
                     ? lt_os_open_or_make_file(path, size_if_new, &job->file)
                     : lt_os_open_file(path, false, &job->file);
  if (!job->is_open) ltl_check_status(L, lt_file_failure(ltl_context(L), "open"));
}

static void map_file(lua_State *L, loading *job) {
  ltl_pacer_expect(L, &ltl_state_of(L)->pacer, MAPPING_WEIGHT);
  lt_status status;
  LTL_RETRYING (L, status) {
    status = lt_mapping_new(ltl_context(L), &job->file, job->to_map, job->is_shared,
                            job->is_readonly, &job->mapping);
  }
  ltl_check_status(L, status);
}

static void note_made(lua_State *L, const loading *job) {
  lua_pushvalue(L, -1);
  lua_rawseti(L, job->made, (int)ltl_rawlen(L, job->made) + 1);
}

static ltl_handle *push_mapped(lua_State *L, loading *job, const lt_tensor *t, lt_span span) {
  ltl_state *state = ltl_state_of(L);
  int64_t weight = job->mapping ? 0 : MAPPING_WEIGHT;
  if (!job->mapping) map_file(L, job);
  ltl_handle *h = ltl_push_handle(L, state, LTL_TENSOR, t->ndim, false);
  note_made(L, job);
  ltl_link *link = ltl_check_new_link(L, state);
  lt_status status = lt_mapping_storage(&state->ctx, job->mapping, span, &link->storage);
  ltl_attach_or_raise(L, h, link, status);
  ltl_track(L, h);
  ltl_pacer_weigh(&state->pacer, link, weight + LTL_STORAGE_OVERHEAD);
  return h;
}

static ltl_handle *push_copy(lua_State *L, const loading *job, const lt_tensor *layout,
                             int64_t offset, bool is_big_endian) {
  lt_tensor t;
  ltl_placement placement = {.dtype = layout->dtype, .device = job->device};
  ltl_handle *h = ltl_push_new_tensor(L, &placement, layout->ndim, layout->shape, false, &t);
  note_made(L, job);
  lt_status status;
  LTL_RETRYING (L, status) {
    ltl_check_usable(L, h);
    status = lt_file_read(ltl_context(L), &job->file, offset, is_big_endian, &t);
  }
  ltl_check_status(L, status);
  return h;
}

/* `t` is a contiguous layout. The caller gives it to the handle, or a view of it. */
static ltl_handle *push_stored(lua_State *L, loading *job, const lt_tensor *t, int64_t offset,
                               bool is_big_endian) {
  lt_span span = {offset, offset + lt_tensor_nbytes(t)};
  if (span.end > job->file.size) {
    ltl_raise(L, "shape %s of %s needs bytes %" PRId64 " to %" PRId64 ", but the file has %" PRId64,
              lt_shape_text(t).chars, lt_dtype_name(t->dtype), span.begin, span.end,
              job->file.size);
  }
  bool maps = job->maps && job->device == LT_CPU && span.end > span.begin && !is_big_endian &&
              offset % lt_dtype_size(t->dtype) == 0;
  return maps ? push_mapped(L, job, t, span) : push_copy(L, job, t, offset, is_big_endian);
}

static void push_entry_tensor(lua_State *L, loading *job, int entry) {
  lt_tensor t;
  bool is_fortran = ltl_read_entry(L, entry, &t);
  lua_getfield(L, entry, "offset");
  lua_getfield(L, entry, "is_big_endian");
  int64_t offset = ltl_check_count(L, lua_gettop(L) - 1, "the offset");
  bool is_big_endian = lua_toboolean(L, -1);
  lua_pop(L, 2);
  ltl_handle *h = push_stored(L, job, &t, offset, is_big_endian);
  if (is_fortran) ltl_reverse_dims(&t);
  ltl_set_layout(h, &t);
}

/* Calls a function of the format on the file's leading bytes and its size. */
static void examine(lua_State *L, const loading *job, const char *format, const char *function,
                    int64_t nbytes) {
  size_t size = (size_t)lt_min(nbytes, job->file.size);
  char *data = lua_newuserdata(L, size);
  if (!lt_os_read_at(&job->file, 0, (lt_bytes){data, size})) {
    ltl_check_status(L, lt_file_failure(ltl_context(L), "read"));
  }
  lua_pushlstring(L, data, size);
  lua_remove(L, -2);
  ltl_push_integer(L, job->file.size);
  ltl_call_format(L, format, function, 2);
}

static int load(lua_State *L) {
  loading *job = lua_touserdata(L, -1);
  const char *format = ltl_check_format(L, job->format);
  open_file(L, job, 0);
  job->to_map = (lt_span){0, job->file.size};
  examine(L, job, format, "measure", PREFIX_BYTES);
  examine(L, job, format, "decode", ltl_check_count(L, lua_gettop(L) - 1, "the header's length"));
  int metadata = lua_gettop(L), list = metadata - 1, named = metadata + 1, entry = named + 1;
  lua_newtable(L);
  for (int i = 1, count = (int)ltl_rawlen(L, list); i <= count; i++) {
    lua_rawgeti(L, list, i);
    lua_getfield(L, entry, "name");
    push_entry_tensor(L, job, entry);
    if (lua_isnil(L, -2)) return 1;
    lua_rawset(L, named);
    lua_pop(L, 1);
  }
  lua_pushvalue(L, metadata);
  return 2;
}

static int map_raw(lua_State *L) {
  loading *job = lua_touserdata(L, -1);
  job->to_map = (lt_span){job->raw_offset, job->raw_offset + lt_tensor_nbytes(&job->raw)};
  open_file(L, job, job->to_map.end);
  ltl_handle *h = push_stored(L, job, &job->raw, job->raw_offset, false);
  ltl_set_layout(h, &job->raw);
  h->link->storage->is_readonly = job->is_readonly;
  h->is_writable = false;
  return 1;
}

static int run(lua_State *L, lua_CFunction work, loading *job) {
  ltl_check_open(L, ltl_state_of(L));
  lua_newtable(L);
  job->made = lua_gettop(L);
  bool succeeded = ltl_try_file_work(L, work, job);
  if (job->is_open) lt_os_close_file(&job->file);
  if (job->mapping) lt_mapping_release(job->mapping);
  if (succeeded && lua_isnil(L, -1)) lua_pop(L, 1);
  if (succeeded) return lua_gettop(L) - job->made;
  for (int i = (int)ltl_rawlen(L, job->made); i > 0; i--) {
    lua_rawgeti(L, job->made, i);
    ltl_release(L, lua_gettop(L), lua_touserdata(L, -1));
    lua_pop(L, 1);
  }
  ltl_raise_file_error(L);
}

static int l_load(lua_State *L) {
  ltl_check_path(L);
  ltl_options options =
      ltl_check_options(L, 2, LTL_ALLOW(device) | LTL_ALLOW(format) | LTL_ALLOW(mmap));
  loading job = {.format = options.format,
                 .device = options.device ? ltl_check_device(L, options.device) : LT_CPU,
                 .maps = ltl_check_flag(L, options.mmap, "mmap")};
  return run(L, load, &job);
}

static int l_from_file(lua_State *L) {
  ltl_check_path(L);
  lt_dims shape;
  ltl_check_dims(L, 2, "the shape", &shape);
  ltl_options options = ltl_check_options(
      L, 3, LTL_ALLOW(byte_offset) | LTL_ALLOW(dtype) | LTL_ALLOW(readonly) | LTL_ALLOW(shared));
  loading job = {.device = LT_CPU,
                 .maps = true,
                 .is_shared = ltl_check_flag(L, options.shared, "shared"),
                 .is_readonly = ltl_check_flag(L, options.readonly, "readonly")};
  lt_dtype dtype = job.raw.dtype = options.dtype ? ltl_check_dtype(L, options.dtype) : LT_FLOAT32;
  ltl_check_status(L, lt_tensor_set_shape(ltl_context(L), &job.raw, shape.count, shape.at));
  if (options.byte_offset) job.raw_offset = ltl_check_count(L, options.byte_offset, "byte_offset");
  if (job.is_shared && job.raw_offset % lt_dtype_size(dtype) != 0) {
    ltl_raise(L, "byte_offset %" PRId64 " is misaligned: shared %s needs a multiple of %" PRId64,
              job.raw_offset, lt_dtype_name(dtype), lt_dtype_size(dtype));
  }
  return run(L, map_raw, &job);
}

const luaL_Reg ltl_file_functions[] = {
    {"save", ltl_save}, {"load", l_load}, {"from_file", l_from_file}, {NULL, NULL}};
