/* Connections as Lua objects. */
#include "script/private.h"

static const char type_name[] = "migrate.connection";

connection *script_connection(lua_State *lua, int index)
{
    connection **handle = luaL_checkudata(lua, index, type_name);
    if (!*handle)
        script_raise(lua, &(error){.kind = ERROR_CONNECTION, .message = "the connection is closed"});
    return *handle;
}

/* Adds each row to the list on top of the stack. */
typedef struct list_sink {
    row_sink base;
    lua_State *lua;
    lua_Integer count;
} list_sink;

static void take_row(row_sink *sink, const char *const *names, const value *cells, size_t width)
{
    list_sink *self = (list_sink *)sink;
    lua_State *lua = self->lua;
    script_lock();
    lua_createtable(lua, (int)width, (int)width);
    for (size_t i = 0; i < width; i++) {
        script_push_value(lua, &cells[i]);
        lua_pushvalue(lua, -1);
        lua_setfield(lua, -3, names[i]);
        lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
    lua_rawseti(lua, -2, ++self->count);
    script_unlock();
}

static int execute(lua_State *lua)
{
    connection *link = script_connection(lua, 1);
    luaL_argexpected(lua, lua_istable(lua, 2) || lua_isstring(lua, 2), 2, "statements");
    arena texts = {0};
    statements script = script_statements(lua, 2, &texts);
    list_sink rows = {.base.take = take_row, .lua = lua};
    lua_newtable(lua);
    error err;
    script_unlock();
    status outcome =
        script.count ? link->driver->execute(link, script.texts, script.count, &rows.base, &err) : OK;
    script_lock();
    arena_free(&texts);
    return outcome == OK ? 1 : script_raise(lua, &err);
}

static int ask(lua_State *lua)
{
    connection *link = script_connection(lua, 1);
    if (!link->driver->ask)
        return 0;
    arena texts = {0};
    statements queries = script_statements(lua, 2, &texts);
    error err;
    script_unlock();
    status outcome = link->driver->ask(link, queries.texts, queries.count, &err);
    script_lock();
    arena_free(&texts);
    return outcome == OK ? 0 : script_raise(lua, &err);
}

static int describe(lua_State *lua)
{
    connection *link = script_connection(lua, 1);
    const char *query = luaL_checkstring(lua, 2);
    luaL_argcheck(lua, link->driver->describe != NULL, 1, "it cannot run queries");
    list_sink rows = {.base.take = take_row, .lua = lua};
    lua_newtable(lua);
    error err;
    script_unlock();
    status outcome = link->driver->describe(link, query, &rows.base, &err);
    script_lock();
    return outcome == OK ? 1 : script_raise(lua, &err);
}

static int close_connection(lua_State *lua)
{
    connection **handle = luaL_checkudata(lua, 1, type_name), *link = *handle;
    *handle = NULL;
    if (link)
        link->driver->close(link);
    return 0;
}

const parameter *script_parameters(lua_State *lua, int index, arena *storage)
{
    size_t count = 0;
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1))
        count++;
    parameter *parameters = arena_array(storage, count + 1, sizeof *parameters), *next = parameters;
    for (lua_pushnil(lua); lua_next(lua, index); lua_pop(lua, 1)) {
        const char *name = lua_type(lua, -2) == LUA_TSTRING ? lua_tostring(lua, -2) : "";
        *next++ = (parameter){arena_text(storage, name, strlen(name)),
                              script_text_field(lua, index, name, storage)};
    }
    return parameters;
}

static int open_connection(lua_State *lua)
{
    static const luaL_Reg methods[] = {
        {"execute", execute},
        {"ask", ask},
        {"describe", describe},
        {"close", close_connection},
        {"__gc", close_connection},
        {"__close", close_connection},
        {NULL, NULL},
    };
    const driver *found = NULL;
    error err;
    luaL_checktype(lua, 2, LUA_TTABLE);
    if (driver_find(luaL_checkstring(lua, 1), &found, &err) != OK)
        return script_raise(lua, &err);
    connection **handle = script_new_object(lua, sizeof(connection *), type_name, methods);
    arena texts = {0};
    const parameter *parameters = script_parameters(lua, 2, &texts);
    script_unlock();
    status outcome = found->connect(parameters, handle, &err);
    script_lock();
    arena_free(&texts);
    return outcome == OK ? 1 : script_raise(lua, &err);
}

const luaL_Reg script_connection_functions[] = {{"connect", open_connection}, {NULL, NULL}};
