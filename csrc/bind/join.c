/* lt.cat and lt.stack, which are copies and so work on any device. */
#include "bind/api.h"
#include "bind/call.h"
#include "bind/convert.h"
#include "core/view.h"

#include <inttypes.h>

typedef struct joining {
  int list, count; /* the stack index of a private copy, which no finalizer can change */
  int dim;
  bool stacks;
} joining;

static void push_private_list(lua_State *L, joining *j) {
  j->count = (int)ltl_check_list(L, 1, "the list of tensors");
  if (j->count == 0) ltl_raise(L, "the list of tensors is empty");
  lua_createtable(L, j->count, 0);
  j->list = lua_gettop(L);
  for (int i = 1; i <= j->count; i++) {
    lua_rawgeti(L, 1, i);
    lua_rawseti(L, j->list, i);
  }
}

/* For stack, with its new dimension. */
static const ltl_handle *read_piece(lua_State *L, const joining *j, int number, lt_tensor *piece) {
  lua_rawgeti(L, j->list, number);
  const ltl_handle *h = ltl_check_tensor(L, lua_gettop(L), piece);
  lua_pop(L, 1);
  if (j->stacks && j->dim <= piece->ndim) {
    ltl_check_status(L, lt_view_unsqueeze(&h->state->ctx, piece, j->dim));
  }
  return h;
}

static bool fits_beside(const lt_tensor *piece, const lt_dims *shape, int dim) {
  bool fits = piece->ndim == shape->count;
  for (int d = 0; fits && d < piece->ndim; d++) fits = d == dim || piece->shape[d] == shape->at[d];
  return fits;
}

static lt_text own_shape_text(lua_State *L, const joining *j, int number) {
  lt_tensor piece;
  read_piece(L, &(joining){.list = j->list}, number, &piece);
  return lt_shape_text(&piece);
}

static lt_form measure(lua_State *L, const joining *j) {
  lt_tensor piece;
  read_piece(L, j, 1, &piece);
  lt_form form = lt_form_of(&piece);
  for (int i = 2; i <= j->count; i++) {
    read_piece(L, j, i, &piece);
    ltl_check_status(L,
                     lt_check_same_device(ltl_context(L), form.device, lt_tensor_device(&piece)));
    if (!fits_beside(&piece, &form.shape, j->dim)) {
      ltl_raise(L, "tensor %d has shape %s, which does not fit beside %s along dimension %d", i,
                own_shape_text(L, j, i).chars, own_shape_text(L, j, 1).chars, j->dim + 1);
    }
    form.dtype = lt_promote(form.dtype, piece.dtype);
    form.shape.at[j->dim] += piece.shape[j->dim];
    ltl_check_status(L,
                     lt_shape_check(ltl_context(L), form.dtype, form.shape.count, form.shape.at));
  }
  return form;
}

static bool overlaps_any(lua_State *L, const joining *j, const lt_tensor *target) {
  for (int i = 1; i <= j->count; i++) {
    lt_tensor piece;
    read_piece(L, j, i, &piece);
    if (lt_find_overlap(target, &piece) != LT_DISJOINT) return true;
  }
  return false;
}

static void copy_pieces(ltl_call *call, const joining *j, const lt_form *form,
                        const lt_tensor *target) {
  const ltl_handle *h = call->handles[call->count - 1];
  int64_t first = 0;
  for (int i = 1; i <= j->count; i++) {
    lt_tensor piece, place = *target;
    const ltl_handle *from = read_piece(call->L, j, i, &piece);
    int64_t left = target->shape[j->dim] - first - piece.shape[j->dim];
    if (!fits_beside(&piece, &form->shape, j->dim) || left < 0 || (i == j->count && left > 0)) {
      ltl_call_check_status(call, lt_refuse(call->ctx, "a finalizer resized one of the tensors"));
    }
    lt_view_slice(&place, j->dim, first, piece.shape[j->dim], 1);
    first += piece.shape[j->dim];
    ltl_call_check_status(call, ltl_copy(call->L, h, &place, from, &piece, true));
  }
}

static int join(lua_State *L, bool stacks) {
  bool has_dim = !lua_istable(L, 2);
  int64_t dim = has_dim ? ltl_optional_integer(L, 2, "the dimension", 1) : 1;
  ltl_options options = ltl_check_options(L, 2 + has_dim, LTL_ALLOW(out));
  joining j = {0};
  push_private_list(L, &j);
  lt_tensor first;
  read_piece(L, &j, 1, &first);
  j.dim = ltl_resolve_dim(L, dim, first.ndim + stacks);
  j.stacks = stacks;
  lt_form form = measure(L, &j);

  ltl_call call;
  ltl_call_begin(&call, L);
  const lt_tensor *target = ltl_call_result(&call, &form, options.out);
  if (options.out) ltl_check_status(L, lt_tensor_check_writable(call.ctx, target));
  if (!options.out || !overlaps_any(L, &j, target)) {
    copy_pieces(&call, &j, &form, target);
    return 1;
  }
  const lt_tensor *joined = ltl_call_result(&call, &form, 0);
  copy_pieces(&call, &j, &form, joined);
  ltl_call_check_status(&call, ltl_copy(L, call.handles[0], target, call.handles[1], joined, true));
  ltl_release(L, lua_gettop(L), lua_touserdata(L, -1));
  lua_pop(L, 1);
  return 1;
}

static int l_cat(lua_State *L) { return join(L, false); }
static int l_stack(lua_State *L) { return join(L, true); }

const luaL_Reg ltl_join_functions[] = {{"cat", l_cat}, {"stack", l_stack}, {NULL, NULL}};
