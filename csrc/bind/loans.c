/* Memory that a host lends to one state. A loan counts as a handle on the link, and not as a
 * reference to the storage, so the state stays its sole owner and keeps its fast paths. */
#include "bind/host_api.h"

#include "bind/fuse.h"

#include <inttypes.h>

/* A loan's number is a serial, which no other state uses, above its place in the array. */
#define PLACE_BITS 20
#define MOST_LOANS (1 << PLACE_BITS)

typedef struct entry {
  luatensor_loan number; /* 0 for a free place */
  union {
    ltl_link *link;
    int next_free; /* the capacity, at the last one */
  };
} entry;

typedef struct ltl_loans {
  int capacity, first_free;
  entry at[];
} ltl_loans;

static lt_status reserve_place(ltl_state *state) {
  int before = state->loans ? state->loans->capacity : 0, capacity = before ? 2 * before : 8;
  if (before > 0 && state->loans->first_free < before) return LT_OK;
  if (before == MOST_LOANS) {
    return lt_fail(&state->ctx, LT_ERROR_MEMORY, "a state has at most %d open loans", MOST_LOANS);
  }
  ltl_loans *loans = realloc(state->loans, sizeof *loans + (size_t)capacity * sizeof(entry));
  if (!loans) {
    return lt_fail(&state->ctx, LT_ERROR_MEMORY, "out of memory on cpu: cannot allocate a loan");
  }
  for (int i = before; i < capacity; i++) loans->at[i] = (entry){.next_free = i + 1};
  loans->capacity = capacity;
  loans->first_free = before;
  state->loans = loans;
  return LT_OK;
}

static luatensor_loan open_loan(ltl_loans *loans, ltl_link *link) {
  static _Atomic uint64_t serial;
  int place = loans->first_free;
  loans->first_free = loans->at[place].next_free;
  loans->at[place] = (entry){++serial << PLACE_BITS | (uint64_t)place, .link = link};
  link->handles++;
  return loans->at[place].number;
}

static bool end_loan(ltl_state *state, int place) {
  ltl_loans *loans = state->loans;
  ltl_link *link = loans->at[place].link;
  loans->at[place] = (entry){.next_free = loans->first_free};
  loans->first_free = place;
  ltl_settle_ending(link);
  bool is_released = lt_storage_revoke(link->storage, false);
  if (--link->handles == 0) ltl_discard_link(state, link);
  return is_released;
}

lt_status luatensor_lend(lua_State *L, const luatensor_layout *layout, void *data,
                         luatensor_deleter *deleter, void *user, luatensor_loan *out) {
  LTA_NEED_RESULT(out);
  LTA_NEED(layout);
  ltl_state *state;
  LT_TRY(ltl_find_state(L, __func__, &state));
  lt_context *ctx = &state->ctx;
  lt_tensor t;
  ltl_link *link;
  LTA_TRY(ctx, lta_read_layout(ctx, layout, &t));
  /* The bytes weigh nothing, since no collection could end the loan. */
  LT_TRY(ltl_push_blank(L, __func__, state, t.ndim, 0, &link));
  ltl_select_streams(L, state);
  lt_status status = reserve_place(state);
  if (status == LT_OK) status = lta_wrap(ctx, layout, data, deleter, user, &t);
  if (status != LT_OK) {
    ltl_discard_link(state, link);
    lua_pop(L, 1);
    return lta_fail(status, "%s", ctx->message);
  }
  ltl_fill_blank(L, link, &t, 0);
  *out = open_loan(state->loans, link);
  return LT_OK;
}

lt_status luatensor_revoke_loan(lua_State *L, luatensor_loan loan, bool *is_released) {
  LTA_NEED_RESULT(is_released);
  ltl_state *state;
  LT_TRY(ltl_find_state(L, __func__, &state));
  const ltl_loans *loans = state->loans;
  int place = (int)(loan % MOST_LOANS);
  if (!loan || !loans || place >= loans->capacity || loans->at[place].number != loan) {
    return lta_fail(LT_ERROR_ARGUMENT,
                    "loan %" PRIu64 " was already revoked, or is not one of this state's", loan);
  }
  ltl_select_streams(L, state);
  *is_released = end_loan(state, place);
  return LT_OK;
}

void ltl_loans_close(ltl_state *state) {
  for (int place = 0; state->loans && place < state->loans->capacity; place++) {
    if (state->loans->at[place].number) end_loan(state, place);
  }
  free(state->loans);
  state->loans = NULL;
}
