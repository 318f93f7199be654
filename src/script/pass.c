/* Runs a stream for Lua, and calls back into Lua for hooks and rejected rows. */
#include "script/private.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct lua_supervisor {
    supervisor base;
    lua_State *lua;
    const flow *flow;
    int hook_index, reject_index, before_bulk_index;
} lua_supervisor;

static status hook(supervisor *over, batch *rows, error *err)
{
    lua_supervisor *self = (lua_supervisor *)over;
    script_lock();
    status outcome = script_hook_rows(self->lua, self->hook_index, self->flow, rows, err);
    script_unlock();
    return outcome;
}

static status reject(supervisor *over, const char *row, const error *why, error *err)
{
    lua_supervisor *self = (lua_supervisor *)over;
    script_lock();
    lua_pushvalue(self->lua, self->reject_index);
    lua_pushstring(self->lua, row);
    lua_pushstring(self->lua, why->message);
    lua_pushstring(self->lua, why->hint);
    status outcome = script_call(self->lua, 3, 0, err);
    script_unlock();
    return outcome;
}

static status before_bulk(supervisor *over, error *err)
{
    lua_supervisor *self = (lua_supervisor *)over;
    script_lock();
    lua_pushvalue(self->lua, self->before_bulk_index);
    status outcome = script_call(self->lua, 0, 0, err);
    script_unlock();
    return outcome;
}

static lua_supervisor read_supervisor(lua_State *lua, const script_pass *pass)
{
    lua_supervisor self = {
        .base.stop = script_stop_flag(), .lua = lua, .flow = script_flow(lua, pass->flow_index)};
    luaL_checktype(lua, pass->options_index, LUA_TTABLE);
    self.base.hook = lua_getiuservalue(lua, pass->flow_index, 1) == LUA_TFUNCTION ? hook : NULL;
    self.hook_index = lua_gettop(lua);
    self.base.reject = lua_getfield(lua, pass->options_index, "reject") == LUA_TFUNCTION ? reject : NULL;
    self.reject_index = lua_gettop(lua);
    self.base.before_bulk =
        lua_getfield(lua, pass->options_index, "before_bulk") == LUA_TFUNCTION ? before_bulk : NULL;
    self.before_bulk_index = lua_gettop(lua);
    lua_getfield(lua, pass->options_index, "throttle");
    self.base.throttle = luaL_testudata(lua, -1, "migrate.throttle");
    lua_getfield(lua, pass->options_index, "read_ahead");
    self.base.reads_ahead = lua_toboolean(lua, -1);
    luaL_argcheck(lua, self.base.reject || !pass->target, pass->options_index, "a load needs `reject`");
    return self;
}

static void push_altered(lua_State *lua, const stream *rows)
{
    lua_newtable(lua);
    for (size_t i = 0; i < rows->flow->width; i++) {
        for (coercion kind = COERCE_NUL; kind < COERCE_NONE; kind++) {
            if (rows->converters[i].altered[kind] == 0)
                continue;
            if (lua_rawgeti(lua, -1, (lua_Integer)i + 1) == LUA_TNIL) {
                lua_pop(lua, 1);
                lua_newtable(lua);
            }
            lua_pushinteger(lua, (lua_Integer)rows->converters[i].altered[kind]);
            lua_setfield(lua, -2, coercion_name(kind));
            lua_rawseti(lua, -2, (lua_Integer)i + 1);
        }
    }
}

static void push_moved(lua_State *lua, const stream *rows)
{
    char digest[17];
    (void)snprintf(digest, sizeof digest, "%016" PRIx64, rows->digest);
    lua_createtable(lua, 0, 4);
    lua_pushinteger(lua, (lua_Integer)rows->rows_read);
    lua_setfield(lua, -2, "read");
    lua_pushinteger(lua, (lua_Integer)rows->rows_given);
    lua_setfield(lua, -2, "rows");
    lua_pushstring(lua, digest);
    lua_setfield(lua, -2, "digest");
    push_altered(lua, rows);
    lua_setfield(lua, -2, "altered");
}

static void set_spelled(lua_State *lua, const buffer *spelled)
{
    lua_newtable(lua);
    for (size_t at = 0; at < spelled->size; at += strlen(spelled->bytes + at) + 1) {
        lua_pushstring(lua, spelled->bytes + at);
        lua_rawseti(lua, -2, (lua_Integer)lua_rawlen(lua, -2) + 1);
    }
    lua_setfield(lua, -2, "spelled");
}

int script_run_pass(lua_State *lua, script_pass *pass)
{
    lua_supervisor over = read_supervisor(lua, pass);
    arena texts = {0};
    savepoint careful = {0};
    if (lua_getfield(lua, pass->options_index, "savepoint") == LUA_TTABLE)
        careful =
            (savepoint){script_text_field(lua, -1, "set", &texts), script_text_field(lua, -1, "undo", &texts),
                        script_text_field(lua, -1, "keep", &texts)};
    flow *way = script_flow(lua, pass->flow_index);
    lua_getfield(lua, pass->options_index, "spell");
    bool spells = lua_toboolean(lua, -1) && pass->target && pass->target->driver->spell && !careful.set;
    buffer spelled = {0};
    stream rows;
    error err;

    script_unlock();
    status outcome = stream_open(&rows, way, &over.base, pass->source, pass->query, &err);
    if (outcome == OK && !pass->target)
        outcome = pass->consume(pass, &rows, &err);
    else if (outcome == OK)
        outcome = spells ? move_or_spell(&rows, pass->target, &spelled, &err)
                         : move_rows(&rows, pass->target, careful.set ? &careful : NULL, &err);
    bool from_target = outcome != OK && pass->target && !rows.failed;
    script_lock();
    if (outcome == OK) {
        push_moved(lua, &rows);
        set_spelled(lua, &spelled);
    } else {
        way->progress -= rows.rows_read;
        script_push_failure(lua, &err);
        lua_pushboolean(lua, from_target);
        lua_setfield(lua, -2, "from_target");
    }
    script_unlock();
    /* Only after these is the page tried again, in the same snapshot. */
    stream_close(&rows,
                 outcome == OK || (from_target && (err.kind == ERROR_UNFIT || err.kind == ERROR_CONFLICT)));
    arena_free(&texts);
    buffer_free(&spelled);
    script_lock();
    return outcome == OK ? 1 : lua_error(lua);
}
