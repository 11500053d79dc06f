// core.book: a Lua list of numbers as a codebook of ints or of floats.
#include "script/bind/bind.h"

#include <math.h>
#include <string.h>

enum { MOST_VALUES = 1 << 21 };

// A Lua integer may spell an int's bits, as 0x80000000 does. A float of that size means its value.
static bool fits_an_int(lua_State *L, int index) {
  double number = lua_tonumber(L, index), most = lua_isinteger(L, index) ? (double)UINT32_MAX : INT32_MAX;
  return number == floor(number) && number >= INT32_MIN && number <= most;
}

static int32_t bits_of(lua_State *L, int index, bool as_float) {
  if (!as_float)
    return (int32_t)(uint32_t)lua_tointeger(L, index);
  float level = (float)lua_tonumber(L, index);
  int32_t bits;
  memcpy(&bits, &level, sizeof bits);
  return bits;
}

int lg_bind_book(lua_State *L) {
  lg_trace *g = lg_bind_graph(L);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_Integer count = (lua_Integer)lua_rawlen(L, 1), width = luaL_checkinteger(L, 2);
  if (count < 1 || count > MOST_VALUES)
    lg_trace_fail(g, "a codebook has 1 to %d numbers, not %lld", MOST_VALUES, count);
  if (width < 1 || count % width)
    lg_trace_fail(g, "a codebook of %lld numbers cannot have entries of %lld", count, width);
  int32_t *values = lg_trace_alloc(g, (size_t)count, sizeof *values);
  lg_book *book = lg_trace_alloc(g, 1, sizeof *book);
  *book = (lg_book){(int)width, (int)(count / width), false, values, INT32_MAX, INT32_MIN};
  for (lua_Integer i = 0; i < count; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, 1, i + 1) != LUA_TNUMBER)
      lg_trace_fail(g, "item %lld of the codebook is a %s, not a number", i + 1, luaL_typename(L, -1));
    book->is_float |= !fits_an_int(L, -1);
  }
  for (lua_Integer i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, i + 1);
    values[i] = bits_of(L, -1, book->is_float);
    book->low = values[i] < book->low ? values[i] : book->low;
    book->high = values[i] > book->high ? values[i] : book->high;
  }
  lua_pushlightuserdata(L, book);
  lua_pushstring(L, lg_type_names[book->is_float ? LG_FLOAT : LG_INT]);
  return 2;
}

int lg_bind_book_words(lua_State *L) {
  luaL_checktype(L, 1, LUA_TLIGHTUSERDATA);
  const lg_book *book = lua_touserdata(L, 1);
  lua_createtable(L, 0, 3);
  lua_pushinteger(L, book->width);
  lua_setfield(L, -2, "width");
  lua_pushboolean(L, book->is_float);
  lua_setfield(L, -2, "is_float");
  lua_createtable(L, book->entries * book->width, 0);
  for (int i = 0; i < book->entries * book->width; i++) {
    lua_pushinteger(L, book->values[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "words");
  return 1;
}
