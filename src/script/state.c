/* Setting up the Lua state, and what every binding needs of it. */
#include "model/text.h"
#include "script/heap.h"
#include "script/private.h"
#include "script/script.h"

#include <config.h>
#include <lualib.h>
#include <stdio.h>

enum { YOUNG_PERCENT = 3, PAUSE_PERCENT = 110 };

int luaopen_lpeg(lua_State *lua);

void script_push_failure(lua_State *lua, const error *err)
{
    lua_newtable(lua);
    lua_pushstring(lua, error_kind_name(err->kind));
    lua_setfield(lua, -2, "kind");
    lua_pushstring(lua, err->message);
    lua_setfield(lua, -2, "message");
    lua_pushstring(lua, *err->hint ? err->hint : NULL);
    lua_setfield(lua, -2, "hint");
}

int script_raise(lua_State *lua, const error *err)
{
    script_push_failure(lua, err);
    return lua_error(lua);
}

status script_call(lua_State *lua, int arguments, int results, error *err)
{
    if (lua_pcall(lua, arguments, results, 0) == LUA_OK)
        return OK;
    if (lua_istable(lua, -1)) {
        arena texts = {0};
        error_set(err, error_kind_named(script_text_field(lua, -1, "kind", &texts)), "%s",
                  script_text_field(lua, -1, "message", &texts));
        error_hint(err, "%s", script_text_field(lua, -1, "hint", &texts));
        arena_free(&texts);
    } else {
        error_set(err, ERROR_OTHER, "%s", lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "a script failed");
    }
    lua_pop(lua, 1);
    return FAILED;
}

void *script_new_object(lua_State *lua, size_t size, const char *type, const luaL_Reg *methods)
{
    void *object = memset(lua_newuserdatauv(lua, size, 2), 0, size);
    if (luaL_newmetatable(lua, type)) {
        luaL_setfuncs(lua, methods, 0);
        lua_pushvalue(lua, -1);
        lua_setfield(lua, -2, "__index");
    }
    lua_setmetatable(lua, -2);
    return object;
}

static const char *pop_text(lua_State *lua, arena *storage)
{
    size_t size = 0;
    const char *text = lua_tolstring(lua, -1, &size);
    text = text ? arena_text(storage, text, size) : "";
    lua_pop(lua, 1);
    return text;
}

const char *script_text_field(lua_State *lua, int index, const char *name, arena *storage)
{
    lua_getfield(lua, index, name);
    return pop_text(lua, storage);
}

statements script_statements(lua_State *lua, int index, arena *storage)
{
    bool is_list = lua_istable(lua, index);
    size_t count = is_list ? lua_rawlen(lua, index) : !lua_isnil(lua, index);
    const char **texts = arena_array(storage, count, sizeof *texts);
    for (size_t i = 0; i < count; i++) {
        if (is_list)
            lua_rawgeti(lua, index, (lua_Integer)i + 1);
        else
            lua_pushvalue(lua, index);
        texts[i] = pop_text(lua, storage);
    }
    return (statements){texts, count};
}

void script_push_value(lua_State *lua, const value *cell)
{
    if (cell->kind == VALUE_NULL) {
        lua_pushnil(lua);
    } else if (cell->kind == VALUE_BOOLEAN) {
        lua_pushboolean(lua, (int)cell->integer);
    } else if (cell->kind == VALUE_INTEGER) {
        lua_pushinteger(lua, cell->integer);
    } else if (cell->kind == VALUE_FLOAT) {
        lua_pushnumber(lua, cell->real);
    } else {
        char scratch[TEXT_SCALAR_MAX];
        value text = text_of(cell, scratch);
        lua_pushlstring(lua, text.bytes, text.size);
    }
}

/* `builtin.NAME` is the compiled-in module even where a file on disk overrides NAME. */
static int search_modules(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 1);
    name += strncmp(name, "builtin.", 8) == 0 ? 8 : 0;
    for (const script_module *module = script_modules; module->name; module++)
        if (strcmp(module->name, name) == 0)
            return luaL_loadbuffer(lua, (const char *)module->text, module->size, module->path)
                       ? lua_error(lua)
                       : 1;
    return 0;
}

static int open_core(lua_State *lua)
{
    static const luaL_Reg *const parts[] = {script_connection_functions, script_flow_functions,
                                            script_comparison_functions, script_sieve_functions,
                                            script_thread_functions,     script_system_functions,
                                            script_log_functions,        script_netting_functions};
    lua_newtable(lua);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        luaL_setfuncs(lua, parts[i], 0);
    lua_pushliteral(lua, PACKAGE_VERSION);
    lua_setfield(lua, -2, "version");
    return 1;
}

static int run_main(lua_State *lua)
{
    /* A plan is large and lasts, while most else is garbage at once, and best collected while it is cached.
     * After a full collection that frees little, Lua stops doing so until the end of a pause. */
    lua_gc(lua, LUA_GCGEN, YOUNG_PERCENT, 0);
    lua_gc(lua, LUA_GCSETPAUSE, PAUSE_PERCENT);
    luaL_openlibs(lua);
    luaL_requiref(lua, "lpeg", luaopen_lpeg, 0);
    luaL_requiref(lua, "migrate.core", open_core, 0);
    /* Only these: a file that happens to lie in the working directory must not become code. */
    lua_getglobal(lua, "package");
    lua_newtable(lua);
    lua_pushcfunction(lua, search_modules);
    lua_rawseti(lua, -2, 1);
    lua_setfield(lua, -2, "searchers");
    if (luaL_loadstring(lua, "return require('migrate.cli').main(...)") != LUA_OK)
        return lua_error(lua);
    lua_pushvalue(lua, 1);
    lua_call(lua, 1, 1);
    return 1;
}

int script_main(int count, char **arguments)
{
    heap memory = {0};
    lua_State *lua = lua_newstate(heap_resize, &memory);
    script_lock();
    lua_pushcfunction(lua, run_main);
    lua_createtable(lua, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushstring(lua, arguments[i]);
        lua_rawseti(lua, -2, i + 1);
    }
    error err;
    int exit_status = 1;
    if (script_call(lua, 1, 1, &err) == OK)
        exit_status = (int)lua_tointeger(lua, -1);
    else
        (void)fprintf(stderr, "migrate: %s\n", err.message);
    lua_close(lua);
    arena_free(&memory.storage);
    script_unlock();
    return exit_status;
}
