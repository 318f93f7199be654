/* Flows as Lua objects: reading a FlowSpec. The object's first user value is its hook. */
#include "script/private.h"

static const char type_name[] = "migrate.flow";

typedef struct flow_object {
    flow flow;
    arena storage;
} flow_object;

flow *script_flow(lua_State *lua, int index)
{
    return luaL_checkudata(lua, index, type_name);
}

int64_t script_integer_field(lua_State *lua, const char *name, int64_t absent)
{
    int64_t number = lua_getfield(lua, -1, name) == LUA_TNIL ? absent : lua_tointeger(lua, -1);
    lua_pop(lua, 1);
    return number;
}

bool script_flag_field(lua_State *lua, const char *name)
{
    lua_getfield(lua, -1, name);
    bool set = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return set;
}

static column read_column(lua_State *lua, arena *storage)
{
    column field = {
        .name = script_text_field(lua, -1, "name", storage),
        .type_name = script_text_field(lua, -1, "type_name", storage),
        .wire = script_text_field(lua, -1, "wire", storage),
        .kind = value_kind_named(script_text_field(lua, -1, "kind", storage)),
        .nullable = script_flag_field(lua, "nullable"),
        .min = script_integer_field(lua, "min", INT64_MIN),
        .max = script_integer_field(lua, "max", INT64_MAX),
        .precision = (int)script_integer_field(lua, "precision", -1),
        .scale = (int)script_integer_field(lua, "scale", -1),
        .max_length = script_integer_field(lua, "max_length", -1),
        .fixed = script_flag_field(lua, "fixed"),
        .holds_nul = script_flag_field(lua, "holds_nul"),
        .holds_nan = script_flag_field(lua, "holds_nan"),
        .holds_infinity = script_flag_field(lua, "holds_infinity"),
        .holds_bad_text = script_flag_field(lua, "holds_bad_text"),
        .holds_bad_dates = script_flag_field(lua, "holds_bad_dates"),
        .reads_numerals = script_flag_field(lua, "reads_numerals"),
        .normalized = script_flag_field(lua, "normalized"),
        .zero_date_is_null = script_flag_field(lua, "zero_date_is_null"),
        .assumed = script_flag_field(lua, "assumed"),
        .epoch_unit_micros = script_integer_field(lua, "epoch_unit_micros", 0),
    };
    if (field.kind == VALUE_NULL)
        luaL_error(lua, "column %s has no kind", field.name);
    return field;
}

/* Pushes a field of the FlowSpec, or an empty table, and gives its length. */
static size_t push_part(lua_State *lua, const char *name)
{
    if (lua_getfield(lua, 1, name) != LUA_TTABLE) {
        lua_pop(lua, 1);
        lua_newtable(lua);
    }
    return lua_rawlen(lua, -1);
}

static const column *read_columns(lua_State *lua, const char *name, size_t width, arena *storage)
{
    luaL_argcheck(lua, push_part(lua, name) == width, 1, "the sides have different widths");
    column *columns = arena_array(storage, width, sizeof *columns);
    for (size_t i = 0; i < width; i++, lua_pop(lua, 1)) {
        lua_rawgeti(lua, -1, (lua_Integer)i + 1);
        columns[i] = read_column(lua, storage);
    }
    return columns;
}

static void read_key(lua_State *lua, flow *way, arena *storage)
{
    way->key_width = push_part(lua, "key");
    size_t *key = arena_array(storage, way->key_width, sizeof *key);
    for (size_t i = 0; i < way->key_width; i++, lua_pop(lua, 1)) {
        lua_rawgeti(lua, -1, (lua_Integer)i + 1);
        key[i] = (size_t)lua_tointeger(lua, -1) - 1;
        luaL_argcheck(lua, key[i] < way->width, 1, "the key is not among the columns");
    }
    way->key = key;
}

static void read_load(lua_State *lua, flow *way, arena *storage)
{
    push_part(lua, "load");
    way->load = (load_spec){
        .columns = way->to,
        .width = way->width,
        .bulk = script_text_field(lua, -1, "bulk", storage),
        .format = script_text_field(lua, -1, "format", storage),
        .insert_head = script_text_field(lua, -1, "insert_head", storage),
        .insert_row = script_text_field(lua, -1, "insert_row", storage),
        .packet_bytes = (size_t)script_integer_field(lua, "packet_bytes", INT32_MAX),
        .replaces = script_flag_field(lua, "replaces"),
    };
    lua_getfield(lua, -1, "before");
    way->before_load = script_statements(lua, -1, storage);
    lua_getfield(lua, -2, "after");
    way->after_load = script_statements(lua, -1, storage);
}

static int move(lua_State *lua)
{
    return script_run_pass(lua, &(script_pass){.flow_index = 1,
                                               .source = script_connection(lua, 2),
                                               .query = luaL_checkstring(lua, 3),
                                               .target = script_connection(lua, 4),
                                               .options_index = 5});
}

static status skip_rows(script_pass *pass, stream *rows, error *err)
{
    (void)pass;
    return stream_skip(rows, err);
}

static int digest(lua_State *lua)
{
    return script_run_pass(lua, &(script_pass){.flow_index = 1,
                                               .source = script_connection(lua, 2),
                                               .query = luaL_checkstring(lua, 3),
                                               .consume = skip_rows,
                                               .options_index = 4});
}

static int progress(lua_State *lua)
{
    lua_pushinteger(lua, (lua_Integer)script_flow(lua, 1)->progress);
    return 1;
}

static int free_flow(lua_State *lua)
{
    arena_free(&((flow_object *)script_flow(lua, 1))->storage);
    return 0;
}

static int new_flow(lua_State *lua)
{
    static const luaL_Reg methods[] = {
        {"move", move}, {"digest", digest}, {"progress", progress}, {"__gc", free_flow}, {NULL, NULL}};
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 1);
    flow_object *self = script_new_object(lua, sizeof *self, type_name, methods);
    flow *way = &self->flow;
    lua_getfield(lua, 1, "hook");
    lua_setiuservalue(lua, 2, 1);
    way->width = push_part(lua, "from");
    way->from = read_columns(lua, "from", way->width, &self->storage);
    way->to = read_columns(lua, "to", way->width, &self->storage);
    read_key(lua, way, &self->storage);
    read_load(lua, way, &self->storage);
    push_part(lua, "coerce");
    for (coercion kind = COERCE_NUL; kind < COERCE_NONE; kind++)
        way->coercions |= (unsigned)script_flag_field(lua, coercion_name(kind)) << kind;
    lua_settop(lua, 2);
    return 1;
}

static int new_throttle(lua_State *lua)
{
    double rate = luaL_checknumber(lua, 1);
    luaL_argcheck(lua, rate > 0, 1, "the rate is not positive");
    throttle *self = script_new_object(lua, sizeof *self, "migrate.throttle", (luaL_Reg[]){{NULL, NULL}});
    self->rows_per_second = rate;
    return 1;
}

const luaL_Reg script_flow_functions[] = {{"flow", new_flow}, {"throttle", new_throttle}, {NULL, NULL}};
