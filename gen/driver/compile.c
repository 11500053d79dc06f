// The whole way of one job, as a worker takes it: plan, trace, optimize, emit, link.
#include "driver/compile.h"
#include "compiler/llvm/backend.h"
#include "job/workers.h"
#include "script/bind/core.h"
#include "script/script.h"

#include <lauxlib.h>
#include <string.h>
#include <strings.h>

static void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

static bool call_plan(lua_State *L, const lg_job *job, const lg_job_settings *settings) {
  if (!lg_script_push(L, "lanegen.jobs", "plan"))
    return false;
  lua_newtable(L);
  set_string(L, "target_file", job->target->path);
  set_string(L, "target", job->target->name);
  set_string(L, "format", job->format ? job->format->path : NULL);
  set_string(L, "second", job->second ? job->second->path : NULL);
  set_string(L, "op_file", job->op->path);
  set_string(L, "tuning", settings->tuning);
  lg_script_push_json(L, job->knobs);
  lua_setfield(L, -2, "knobs");
  return lg_script_call(L, 1, 2);
}

// Arguments: an object of the plan, and the back end.
static int trace_into_module(lua_State *L) {
  const lg_backend *backend = lua_touserdata(L, 2);
  lua_getfield(L, 1, "trace");
  lua_call(L, 0, 1);
  lg_emit_kernels(L, backend->module, backend->builder);
  return 0;
}

static lg_text *add_file(lg_job_output *output, const char *stem, const char *suffix) {
  return lg_job_output_add(output, lg_string("%s.%s", stem, suffix));
}

static bool emit_for_nvidia(lg_backend *backend, const char *name, lg_inputs *inputs, lg_job_output *output) {
  lg_text *ptx = add_file(output, name, "ptx");
  if (!lg_backend_emit(backend, LLVMAssemblyFile, ptx))
    return false;
  const lg_text text = *ptx;
  if (inputs->settings->only_ptx || !lg_inputs_tool(inputs, "ptxas"))
    return true;
  lg_text cubin = {0};
  if (lg_assemble_ptx(inputs, backend, &text, &cubin)) {
    *add_file(output, name, "cubin") = cubin;
    return true;
  }
  lg_text_free(&cubin);
  return !inputs->settings->ptxas; // one that nobody asked for may be older than the target, and the PTX still serves
}

// Whether the object on top of the stack has a function that mends LLVM's assembly.
static bool has_mend(lua_State *L) {
  bool found = lua_getfield(L, -1, "mend_assembly") == LUA_TFUNCTION;
  lua_pop(L, 1);
  return found;
}

static bool emit_amd_assembly(lua_State *L, lg_backend *backend, lg_text *assembly) {
  if (!lg_backend_emit(backend, LLVMAssemblyFile, assembly))
    return false;
  if (!has_mend(L))
    return true;
  lua_getfield(L, -1, "mend_assembly");
  lua_pushlstring(L, assembly->data, assembly->size);
  if (!lg_script_call(L, 1, 1))
    return false;
  lg_text_free(assembly);
  lg_text_printf(assembly, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "");
  lua_pop(L, 1);
  return true;
}

static bool emit_for_amd(lua_State *L, lg_backend *backend, const char *name, lg_inputs *inputs,
                         lg_job_output *output) {
  lg_text assembly = {0}, object = {0};
  bool ok = has_mend(L) ? emit_amd_assembly(L, backend, &assembly) && lg_backend_assemble(backend, &assembly, &object)
                        : lg_backend_emit(backend, LLVMObjectFile, &object);
  ok = ok && lg_link_code_object(inputs, &object, add_file(output, name, "hsaco"));
  lg_text_free(&assembly);
  lg_text_free(&object);
  return ok;
}

static bool compile_module(lua_State *L, lg_backend *backend, lg_stage stage, const char *name, lg_inputs *inputs,
                           lg_job_output *output) {
  if (stage != LG_STAGE_TRACED && !lg_backend_optimize(backend))
    return false;
  if (stage == LG_STAGE_TRACED || stage == LG_STAGE_OPTIMIZED) {
    lg_backend_print(backend, add_file(output, name, "ll"));
    return true;
  }
  if (lg_target_is_nvidia(backend->target))
    return emit_for_nvidia(backend, name, inputs, output);
  if (stage == LG_STAGE_ASSEMBLY)
    return emit_amd_assembly(L, backend, add_file(output, name, "s"));
  return emit_for_amd(L, backend, name, inputs, output);
}

// The object is on top of the stack.
static bool compile_object(lua_State *L, lg_backend *backend, const lg_job *job, const char *name, lg_inputs *inputs,
                           lg_job_output *output) {
  const char *title = lg_string("%s/%s", job->target->name, name);
  if (!lg_name_is_plain(name, "_.+-"))
    return lg_failure("'%s' cannot be the name of a code object", name);
  lg_worker_doing(title);
  lg_backend_begin(backend, name);
  lua_pushcfunction(L, trace_into_module);
  lua_pushvalue(L, -2);
  lua_pushlightuserdata(L, backend);
  if (!lg_script_call(L, 2, 0))
    return lg_failure("%s\n  while tracing %s", lg_failure_text(), title);
  if (!compile_module(L, backend, job->stage, name, inputs, output))
    return lg_failure_context("%s", title);
  json_object_set(json_object_get(output->summary, "objects"), name, backend->kernels);
  lg_backend_end(backend);
  return true;
}

// The object is on top of the stack.
static bool is_wanted(lua_State *L, const lg_job *job, const char *object) {
  if (job->choice) {
    luaL_getsubtable(L, -1, "choices");
    bool is_launched = lua_getfield(L, -1, job->choice) != LUA_TNIL;
    lua_pop(L, 2);
    return is_launched;
  }
  return !job->variant || strcasecmp(job->variant, lg_object_variant(job, object)) == 0 ||
         strcasecmp(job->variant, object) == 0;
}

// The list of objects is on top of the stack.
static bool compile_objects(lua_State *L, const lg_job *job, lg_inputs *inputs, lg_job_output *output) {
  lg_backend backend;
  lg_names variants = {0};
  if (!lg_backend_open(&backend, job->target))
    return false;
  LLVMSetTargetMachineAsmVerbosity(backend.machine, job->stage == LG_STAGE_ASSEMBLY); // it says where the loops are
  for (lua_Integer i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1)) {
    lua_getfield(L, -1, "name");
    const char *name = lg_string("%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "");
    lua_pop(L, 1);
    lg_names_add(&variants, lg_object_variant(job, name));
    if (is_wanted(L, job, name) && !compile_object(L, &backend, job, name, inputs, output))
      return false;
  }
  if (job->variant && !json_object_size(json_object_get(output->summary, "objects")))
    return lg_failure("%s has no variant '%s'; %s", lg_job_stem(job), job->variant,
                      lg_names_hint(&variants, job->variant));
  return true;
}

bool lg_job_perform(const void *subject, lg_inputs *inputs, lg_job_output *output) {
  const lg_job *job = subject;
  lua_State *L = lg_script_open(inputs);
  if (!call_plan(L, job, inputs->settings))
    return lg_failure("%s\n  while planning %s/%s", lg_failure_text(), job->target->name, lg_job_stem(job));
  if (!lua_istable(L, -2)) {
    json_object_set_new(output->summary, "absent", json_string(lua_isstring(L, -1) ? lua_tostring(L, -1) : "?"));
    return true;
  }
  lua_pop(L, 1);
  json_t *result = lg_script_to_json(L, -1);
  lg_text_printf(add_file(output, lg_job_stem(job), "plan"), "%s", lg_json_text(result, "plan"));
  json_object_set(output->summary, "knobs", json_object_get(result, "knobs"));
  json_object_set(output->summary, "tuned", json_object_get(result, "tuned"));
  json_object_set_new(output->summary, "objects", json_object());
  json_decref(result);
  if (job->stage == LG_STAGE_PLAN)
    return true;
  if (lua_getfield(L, -1, "objects") != LUA_TTABLE)
    return lg_failure("the plan of %s has no list of objects", lg_job_stem(job));
  return compile_objects(L, job, inputs, output);
}
