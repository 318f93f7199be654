/* Nettings as Lua objects. The object's first user value is the journal that it works through. */
#include "script/changes.h"

static const char type_name[] = "migrate.netting";

typedef struct netting_object {
    netting netting;
    const group *groups;
    size_t group_count;
    arena rules;
} netting_object;

static netting_object *check_netting(lua_State *lua)
{
    netting_object *self = luaL_checkudata(lua, 1, type_name);
    luaL_argcheck(lua, self->netting.tables != NULL, 1, "it is closed");
    return self;
}

static int start(lua_State *lua)
{
    netting_object *self = check_netting(lua);
    luaL_checktype(lua, 3, LUA_TTABLE);
    lua_settop(lua, 3);
    self->netting.strict = script_flag_field(lua, "strict");
    self->netting.replaces = script_flag_field(lua, "replaces");
    self->netting.records = script_flag_field(lua, "records");
    self->netting.sequence = (uint64_t)script_integer_field(lua, "sequence", 0);
    netting_start(&self->netting, script_journal(lua, 2));
    lua_settop(lua, 2);
    lua_setiuservalue(lua, 1, 1);
    return 0;
}

static void push_group(lua_State *lua, const group *rows, size_t index)
{
    static const char *const kinds[] = {"emptied", "removed",         "added",           "amended",
                                        "updated", "delete_cascades", "update_cascades", "records"};
    const char *const names[] = {"index", "table", "rows", "width", "bytes"};
    size_t numbers[] = {index, rows->table, rows->pairs.size / sizeof(row_pair), rows->width, rows->bytes};
    lua_createtable(lua, 0, 6);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        lua_pushinteger(lua, (lua_Integer)numbers[i]);
        lua_setfield(lua, -2, names[i]);
    }
    lua_pushstring(lua, kinds[rows->kind]);
    lua_setfield(lua, -2, "kind");
    lua_newtable(lua);
    for (size_t i = 0; i < rows->width; i++) {
        if (value_is_absent(&rows->model[i])) {
            lua_pushboolean(lua, true);
            lua_rawseti(lua, -2, (lua_Integer)i + 1);
        }
    }
    lua_setfield(lua, -2, "absent");
}

static int next_round(lua_State *lua)
{
    netting_object *self = check_netting(lua);
    luaL_argcheck(lua, self->netting.source != NULL, 1, "it has not been started");
    uint32_t table;
    error err;
    self->group_count = 0;
    script_unlock();
    status outcome = netting_next(&self->netting, &self->groups, &self->group_count, &table, &err);
    script_lock();
    if (outcome != OK) {
        script_push_failure(lua, &err);
        lua_pushinteger(lua, table);
        lua_setfield(lua, -2, "table");
        return lua_error(lua);
    }
    lua_newtable(lua);
    for (size_t i = 0; i < self->group_count; i++) {
        push_group(lua, &self->groups[i], i);
        lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
    return self->group_count > 0;
}

/* The group that is the second argument, and the picks that are the third, in a new userdata. */
static const group *check_group(lua_State *lua, const int64_t **chosen)
{
    netting_object *self = check_netting(lua);
    size_t index = (size_t)luaL_checkinteger(lua, 2), count = (size_t)luaL_len(lua, 3);
    luaL_argcheck(lua, index < self->group_count, 2, "the round has no such group");
    const group *rows = &self->groups[index];
    const row_pair *first = (const void *)rows->pairs.bytes;
    bool has_before = first->before && rows->kind != GROUP_ADDED;
    int64_t most = first->after ? (int64_t)rows->width : 0;
    int64_t least = rows->kind == GROUP_RECORDS ? -RECORD_WIDTH : has_before ? -(int64_t)rows->width : 0;
    int64_t *picks = lua_newuserdatauv(lua, count * sizeof *picks, 0);
    for (size_t i = 0; i < count; i++, lua_pop(lua, 1)) {
        lua_rawgeti(lua, 3, (lua_Integer)i + 1);
        picks[i] = lua_tointeger(lua, -1);
        luaL_argcheck(lua, picks[i] != 0 && picks[i] >= least && picks[i] <= most, 3,
                      "the rows have no such value");
    }
    *chosen = picks;
    return rows;
}

static int load(lua_State *lua)
{
    const int64_t *picks;
    const group *rows = check_group(lua, &picks);
    luaL_argcheck(lua, lua_rawlen(lua, 3) == script_flow(lua, 4)->width, 3, "the flow has other columns");
    group_source source;
    return script_run_pass(lua, &(script_pass){.source = group_source_init(&source, rows, picks),
                                               .query = "",
                                               .flow_index = 4,
                                               .target = script_connection(lua, 5),
                                               .options_index = 6});
}

static int row(lua_State *lua)
{
    const int64_t *picks;
    const group *rows = check_group(lua, &picks);
    const row_pair *pairs = (const void *)rows->pairs.bytes;
    size_t index = (size_t)luaL_checkinteger(lua, 4) - 1;
    luaL_argcheck(lua, index < rows->pairs.size / sizeof *pairs, 4, "the group has no such row");
    lua_newtable(lua);
    for (size_t i = 0; i < lua_rawlen(lua, 3); i++) {
        value cell = group_pick(&pairs[index], picks[i]);
        script_push_value(lua, &cell);
        lua_rawseti(lua, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int totals(lua_State *lua)
{
    const netting *self = &check_netting(lua)->netting;
    uint64_t changes = 0;
    for (size_t table = 0; table < self->table_count; table++)
        for (change_kind kind = CHANGE_INSERT; kind <= CHANGE_TRUNCATE; kind++)
            changes += self->tables[table].counts[kind];
    lua_pushinteger(lua, (lua_Integer)changes);
    lua_pushinteger(lua, (lua_Integer)self->sequence);
    return 2;
}

static int counts(lua_State *lua)
{
    netting_object *self = check_netting(lua);
    size_t table = (size_t)luaL_checkinteger(lua, 2);
    luaL_argcheck(lua, table < self->netting.table_count, 2, "there is no such table");
    for (change_kind kind = CHANGE_INSERT; kind <= CHANGE_TRUNCATE; kind++)
        lua_pushinteger(lua, (lua_Integer)self->netting.tables[table].counts[kind]);
    return CHANGE_TRUNCATE + 1;
}

static int close_netting(lua_State *lua)
{
    netting_object *self = luaL_checkudata(lua, 1, type_name);
    netting_free(&self->netting);
    arena_free(&self->rules);
    return 0;
}

static positions read_positions(lua_State *lua, const char *name, size_t width, arena *storage)
{
    size_t count = lua_getfield(lua, -1, name) == LUA_TTABLE ? lua_rawlen(lua, -1) : 0;
    size_t *columns = arena_array(storage, count, sizeof *columns);
    for (size_t i = 0; i < count; i++, lua_pop(lua, 1)) {
        lua_rawgeti(lua, -1, (lua_Integer)i + 1);
        columns[i] = (size_t)lua_tointeger(lua, -1) - 1;
        luaL_argcheck(lua, columns[i] < width, 1, "a position is not among the columns");
    }
    lua_pop(lua, 1);
    return (positions){columns, count};
}

static int new_netting(lua_State *lua)
{
    static const luaL_Reg methods[] = {
        {"start", start},
        {"next", next_round},
        {"load", load},
        {"counts", counts},
        {"row", row},
        {"totals", totals},
        {"__close", close_netting},
        {"__gc", close_netting},
        {NULL, NULL},
    };
    size_t count = (size_t)luaL_len(lua, 1) + 1;
    netting_object *self = script_new_object(lua, sizeof *self, type_name, methods);
    self->netting.tables = arena_array(&self->rules, count, sizeof(netted_table));
    self->netting.table_count = count;
    for (size_t i = 1; i < count; i++, lua_pop(lua, 1)) {
        netting_rule *rule = &self->netting.tables[i].rule;
        lua_geti(lua, 1, (lua_Integer)i);
        lua_getfield(lua, -1, "names");
        statements names = script_statements(lua, -1, &self->rules);
        lua_pop(lua, 1);
        rule->names = names.texts;
        size_t width = rule->width = names.count;
        rule->referenced = read_positions(lua, "referenced", width, &self->rules);
        rule->key = read_positions(lua, "key", width, &self->rules);
        rule->watched = read_positions(lua, "watched", width, &self->rules);
        rule->cascades = script_flag_field(lua, "cascades");
        rule->dependent = script_flag_field(lua, "dependent");
        rule->updatable = script_flag_field(lua, "updatable");
    }
    return 1;
}

const luaL_Reg script_netting_functions[] = {{"netting", new_netting}, {NULL, NULL}};
