// `require` and the module lanegen.host: the only ways in which Lua reaches a file.
#include "script/codebook.h"
#include "script/host.h"

#include <lauxlib.h>
#include <string.h>
#include <unistd.h>

static const char modules_by_environment[] = "lanegen modules";

static lg_inputs *inputs_of(lua_State *L) {
  return lua_touserdata(L, lua_upvalueindex(1));
}

static const char *beside(lua_State *L, lg_place place, const char *name) {
  if (!place.source) {
    luaL_error(L, "'%s' is looked for beside a template, but no template is running", name);
    return name;
  }
  return lg_string("%s/%s", lg_path_folder(place.source->path), name);
}

// The names of a folder's files without their suffix, as a hint for one that is not among them.
static const char *hint_from_folder(const char *path, const char *suffix) {
  lg_names stems = {0};
  lg_folder_stems(lg_path_folder(path), suffix, &stems);
  const char *name = lg_path_name(path);
  return lg_names_hint(&stems, lg_string("%.*s", (int)(strlen(name) - strlen(suffix)), name));
}

// Built-in modules, by the first word of their names.
static const struct home {
  const char *prefix, *folder, *subfolder;
  bool is_public; // templates may require it, and it runs with their globals
} homes[] = {{"lanegen.", "lua", "/lanegen", false},
             {"kernels.", "templates", "/kernels", false},
             {"targets.", "targets", "", false},
             {"helpers.", "templates", "/helpers", true},
             {"ops.", "templates", "/ops", true}};

static const struct home *home_of(const char *name) {
  for (size_t i = 0; i < LG_COUNT_OF(homes); i++)
    if (strncmp(name, homes[i].prefix, strlen(homes[i].prefix)) == 0)
      return &homes[i];
  return NULL;
}

// Gives the module's path and pushes its _ENV.
static const char *find_module(lua_State *L, const char *name, const struct home *home, lg_place caller) {
  if (!name[0] || name[0] == '.' || strstr(name, "..") || strchr(name, '/'))
    luaL_error(L, "'%s' is not a module's name: write words joined by dots", name);
  const char *file = lg_string("%s.lua", luaL_gsub(L, name + (home ? strlen(home->prefix) : 0), ".", "/"));
  lua_pop(L, 1);
  if ((!home || home->is_public) && caller.source)
    lua_rawgeti(L, LUA_REGISTRYINDEX, caller.source->environment);
  else
    lua_pushglobaltable(L);
  return home ? lg_string("%s%s/%s", lg_built_in_folder(home->folder), home->subfolder, file) : beside(L, caller, file);
}

// Pushes the table of the modules that were loaded with the _ENV at `environment`.
static void push_loaded(lua_State *L, int environment) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, modules_by_environment);
  lua_pushvalue(L, environment);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, environment);
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
  }
  lua_remove(L, -2);
}

// A file's absence is an input, as its contents are.
static bool exists(lua_State *L, const char *path) {
  return access(path, F_OK) == 0 || lg_inputs_read(inputs_of(L), path, &(lg_text){0});
}

static int require(lua_State *L) {
  enum { NAME = 1, ENVIRONMENT, LOADED };
  const char *name = luaL_checkstring(L, NAME);
  lua_settop(L, NAME);
  const struct home *home = home_of(name);
  lg_place caller = lg_place_of_caller(L);
  if (home && !home->is_public && caller.source && caller.source->guarding == LG_ALL_GUARDED)
    return luaL_error(L, "'%s' is internal: a template may require helpers and files beside it", name);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, name) != LUA_TNIL)
    return 1;
  lua_settop(L, NAME);

  const char *path = find_module(L, name, home, caller);
  push_loaded(L, ENVIRONMENT);
  int type = lua_getfield(L, LOADED, path);
  if (type == LUA_TLIGHTUSERDATA)
    return luaL_error(L, "the module '%s' requires itself, or failed before", name);
  if (type != LUA_TNIL)
    return 1;
  if (!exists(L, path))
    return luaL_error(L, "there is no module '%s' (%s); %s", name, lg_path_shown(path), hint_from_folder(path, ".lua"));
  lua_pushlightuserdata(L, NULL);
  lua_setfield(L, LOADED, path);
  lua_pushvalue(L, ENVIRONMENT);
  lg_source_load(L, inputs_of(L), path);
  lua_pushvalue(L, NAME);
  lua_call(L, 1, 1);
  if (lua_isnil(L, -1))
    lua_pushboolean(L, true);
  lua_pushvalue(L, -1);
  lua_setfield(L, LOADED, path);
  return 1;
}

static int host_has_module(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  lua_pushboolean(L, exists(L, find_module(L, name, home_of(name), lg_place_of_caller(L))));
  return 1;
}

static int host_run(lua_State *L) {
  const char *path = lg_string("%s", luaL_checkstring(L, 1));
  luaL_argcheck(L, path[0] == '/', 1, "the path must be absolute");
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_settop(L, 2);
  lg_source_load(L, inputs_of(L), path);
  lua_call(L, 0, 2);
  lua_pushstring(L, lg_path_shown(path));
  lua_insert(L, -2);
  return 3;
}

static int return_json(lua_State *L, json_t *value) {
  if (!value)
    return lg_raise(L, lg_failure_text());
  lg_script_push_json(L, value);
  json_decref(value);
  return 1;
}

static int host_codebook(lua_State *L) {
  const char *name = luaL_checkstring(L, 1);
  bool built_in = !lg_ends_with(lg_lower_case(name), ".txt");
  const char *path = name;
  if (built_in)
    path = lg_string("%s/codebooks/%s.txt", lg_built_in_folder("templates"), lg_lower_case(name));
  else if (name[0] != '/')
    path = beside(L, lg_place_to_blame(L), name);

  lg_text text = {0};
  json_t *book = NULL;
  if (lg_inputs_read(inputs_of(L), path, &text))
    book = lg_codebook_parse(lg_path_shown(path), text.data, text.size);
  else if (built_in)
    lg_failure("there is no built-in codebook '%s'; %s", name, hint_from_folder(path, ".txt"));
  lg_text_free(&text);
  if (book && !json_object_get(book, "name"))
    json_object_set_new(book, "name", json_string(lg_valid_utf8(lg_path_name(name))));
  return return_json(L, book);
}

static int host_header_table(lua_State *L) {
  return return_json(L, lg_inputs_header_table(inputs_of(L), luaL_checkstring(L, 1)));
}

static int host_where(lua_State *L) {
  lg_place place = lg_place_to_blame(L);
  lua_pushfstring(L, "%s:%d", place.source ? place.source->shown_path : "?", place.line);
  return 1;
}

void lg_modules_open(lua_State *L, lg_inputs *inputs) {
  static const luaL_Reg host[] = {{"run", host_run},           {"has_module", host_has_module},
                                  {"codebook", host_codebook}, {"header_table", host_header_table},
                                  {"where", host_where},       {0}};
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_newtable(L);
  lua_pushlightuserdata(L, inputs);
  luaL_setfuncs(L, host, 1);
  lua_setfield(L, -2, "lanegen.host");
  lua_pop(L, 1);
  lua_pushlightuserdata(L, inputs);
  lua_pushcclosure(L, require, 1);
  lua_setglobal(L, "require");
}
