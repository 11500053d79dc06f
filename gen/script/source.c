// Loads Lua files and turns their errors into messages.
#include "script/host.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

// Lua cuts a chunk's name to 60 bytes, so chunks are numbered, and messages get their paths afterwards.
#define CHUNK_PREFIX "<source "
enum { MOST_SOURCES = 4096, LONGEST_QUOTE = 160 };
// Lua's parser takes 200 levels, and the guards that rewrite.c adds take up to half of them.
enum { DEEPEST_NESTING = 100 };
static lg_source sources[MOST_SOURCES];
static int source_count;

static int compile(lua_State *L, const lg_source *source, const char *text, size_t size) {
  const char *name = lg_string("=" CHUNK_PREFIX "%d>", (int)(source - sources));
  int status = luaL_loadbufferx(L, text, size, name, "t"); // a syntax error speaks of the text as written
  if (status != LUA_OK || source->in_language)
    return status;
  lg_text code = {0};
  lg_source_rewrite(&code, text, text + size, source->guarding);
  lua_pop(L, 1);
  status = luaL_loadbufferx(L, code.data, code.size, name, "t");
  lg_text_free(&code);
  return status;
}

int lg_raise(lua_State *L, const char *message) {
  lua_pushstring(L, message);
  return lua_error(L);
}

// Asks the environment on top of the stack.
static bool has_guard(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  bool found = lua_rawget(L, -2) != LUA_TNIL;
  lua_pop(L, 1);
  return found;
}

void lg_source_load(lua_State *L, lg_inputs *inputs, const char *path) {
  if (source_count == MOST_SOURCES)
    luaL_error(L, "more than %d files were loaded", MOST_SOURCES);
  lg_text file = {0};
  bool found = lg_inputs_read(inputs, path, &file);
  size_t mark = lg_byte_order_mark(file.data, file.size), size = file.size - mark;
  char *text = lg_keep(size + 1, 1);
  if (size)
    memcpy(text, file.data + mark, size);
  lg_text_free(&file);
  if (!found)
    lg_raise(L, lg_failure_text());
  if (strlen(text) != size || text[0] == LUA_SIGNATURE[0])
    lg_raise(L, lg_string("%s:1: this is not Lua source in UTF-8", lg_path_shown(path)));

  lg_guarding guarding = has_guard(L, "==") ? LG_ALL_GUARDED : has_guard(L, "if") ? LG_TESTS_GUARDED : LG_UNGUARDED;
  lg_source *source = &sources[source_count++];
  *source = (lg_source){.path = path,
                        .shown_path = lg_path_shown(path),
                        .text = text,
                        .in_language = lg_path_below(path, lg_built_in_folder("lua")) != NULL,
                        .guarding = guarding,
                        .environment = luaL_ref(L, LUA_REGISTRYINDEX)};
  int status = compile(L, source, text, size);
  if (status != LUA_OK && strstr(lua_tostring(L, -1), "C stack overflow")) // Lua names neither the file nor the limit
    lg_raise(L, lg_string("%s: blocks, expressions and `require` are nested more deeply than the limit of about %d",
                          source->shown_path, DEEPEST_NESTING));
  if (status != LUA_OK)
    lua_error(L);
  lua_rawgeti(L, LUA_REGISTRYINDEX, source->environment);
  lua_setupvalue(L, -2, 1);
}

// The source whose chunk name starts `text`, which is then moved past it.
static const lg_source *take_chunk_name(const char **text) {
  if (strncmp(*text, CHUNK_PREFIX, strlen(CHUNK_PREFIX)) != 0)
    return NULL;
  char *end = NULL;
  long index = strtol(*text + strlen(CHUNK_PREFIX), &end, 10);
  if (*end != '>' || index < 0 || index >= source_count)
    return NULL;
  *text = end + 1;
  return &sources[index];
}

static lg_place innermost_place(lua_State *L, bool (*suits)(const lg_source *)) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame) && lua_getinfo(L, "Sl", &frame); level++) {
    const char *name = frame.source + 1;
    const lg_source *source = take_chunk_name(&name);
    if (source && (!suits || suits(source)))
      return (lg_place){source, frame.currentline};
  }
  return (lg_place){0};
}

static bool is_template(const lg_source *source) {
  return source->guarding == LG_ALL_GUARDED;
}
static bool is_outside_language(const lg_source *source) {
  return !source->in_language;
}

lg_place lg_place_of_caller(lua_State *L) {
  return innermost_place(L, NULL);
}

// A formula is to blame for what it asks of a skeleton.
lg_place lg_place_to_blame(lua_State *L) {
  lg_place template = innermost_place(L, is_template);
  return template.source ? template : innermost_place(L, is_outside_language);
}

static lg_place leading_place(const char *message) {
  for (int i = 0; i < source_count; i++) {
    size_t size = strlen(sources[i].shown_path);
    if (!sources[i].in_language && strncmp(message, sources[i].shown_path, size) == 0 && message[size] == ':')
      return (lg_place){&sources[i], (int)strtol(message + size + 1, NULL, 10)};
  }
  return (lg_place){0};
}

static const char *quotation(lg_place place) {
  const char *line = place.source->text, *end = line + strlen(line);
  for (int number = 1; line < end && number < place.line; number++)
    line = lg_next_line(line, end);
  if (place.line < 1)
    return "";
  line += strspn(line, " \t");
  size_t size = strcspn(line, "\r\n");
  return size ? lg_string("\n%5d | %.*s", place.line, size < LONGEST_QUOTE ? (int)size : LONGEST_QUOTE, line) : "";
}

const char *lg_error_explain(const char *message, lg_place blamed) {
  lg_text text = {0};
  lg_text_append(&text, "", 0);
  while (*message && text.size < 6000) {
    const lg_source *source = take_chunk_name(&message);
    if (source)
      lg_text_printf(&text, "%s", source->shown_path);
    else
      lg_text_append(&text, message++, 1);
  }
  lg_place leading = leading_place(text.data);
  const char *explained = NULL;
  if (leading.source)
    explained = lg_string("%s%s", text.data, quotation(leading));
  else if (blamed.source)
    explained = lg_string("%s:%d: %s%s", blamed.source->shown_path, blamed.line, text.data, quotation(blamed));
  else
    explained = lg_string("%s", text.data);
  lg_text_free(&text);
  return explained;
}
