/* A Lua module that takes and returns tensors. It needs luatensor's headers, but not its library:
 *
 *   cc -shared -fPIC outline.c $(pkg-config --cflags luatensor) -o outline.so */
#include <luatensor_lua.h>

#include <stdlib.h>

static const luatensor_api *api_of(lua_State *L) {
  return *(const luatensor_api **)lua_touserdata(L, lua_upvalueindex(1));
}

static void find_edges(const uint8_t *image, const luatensor_layout *layout, uint8_t *edges) {
  int64_t height = layout->shape[0], width = layout->shape[1];
  int64_t down = layout->strides[0], right = layout->strides[1];
  for (int64_t y = 0; y + 1 < height; y++) {
    for (int64_t x = 0; x + 1 < width; x++) {
      const uint8_t *pixel = image + y * down + x * right;
      int across = abs(pixel[right] - *pixel), along = abs(pixel[down] - *pixel);
      edges[y * width + x] = (uint8_t)(across > along ? across : along);
    }
  }
}

/* outline.edges(image) gives how much each pixel of a grey image differs from its neighbours. */
static int edges(lua_State *L) {
  static const luatensor_constraints grey_image = {
      .dtypes = LUATENSOR_ONLY(LT_UINT8), .devices = LUATENSOR_ONLY(LUATENSOR_CPU), .ndim = 2};
  const luatensor_api *lt = api_of(L);
  luatensor_context *ctx = NULL;
  luatensor_tensor *image = NULL, *result = NULL;
  luatensor_layout layout;
  void *from, *to;
  /* LT_OK is 0, so this stops at the first failure. None of these raises. */
  bool has_failed =
      lt->get_context(L, &ctx) || lt->check(L, 1, &grey_image, &image) ||
      lt->describe(image, &layout) ||
      lt->zeros(ctx, &(luatensor_layout){.dtype = LT_UINT8, .ndim = 2, .shape = layout.shape},
                &result) ||
      lt->data(ctx, image, &from) || lt->data(ctx, result, &to);
  if (!has_failed) find_edges(from, &layout, to);
  has_failed = has_failed || lt->push(L, result);
  lt->release(ctx, image);
  lt->release(ctx, result);
  return has_failed ? luaL_error(L, "edges: %s", lt->message()) : 1;
}

int luaopen_outline(lua_State *L) {
  const luatensor_api *lt = luatensor_import(L);
  lua_newtable(L);
  *(const luatensor_api **)lua_newuserdata(L, sizeof(void *)) = lt;
  lua_pushcclosure(L, edges, 1);
  lua_setfield(L, -2, "edges");
  return 1;
}
