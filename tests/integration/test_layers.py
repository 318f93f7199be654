"""The layers of docs/architecture.md: each uses only those below it."""
import pathlib
import re

ROOT = pathlib.Path(__file__).absolute().parents[2]
LUA_LAYERS = [["cli"], ["commands"], ["sync", "follow"], ["run"], ["plan"], ["dialects"], ["dialect"], ["sql"]]
C_LAYERS = [["cli"], ["script"], ["engine"], ["drivers"], ["model"], ["base"]]
VENDORS = {"libpq-fe.h": "postgresql", "mysql.h": "mysql", "sqlite3.h": "sqlite", "sybdb.h": "mssql", "sql.h": "odbc"}


def upward(layers, uses):
    """Those of the (file, its layer, the layer that it uses) that reach up or sideways."""
    depth = {name: number for number, names in enumerate(layers) for name in names}
    assert uses
    return [use for use in uses if use[1] != use[2] and depth.get(use[2], len(layers)) <= depth[use[1]]]


def test_lua_requires_point_down():
    files = [(path, path.relative_to(ROOT / "lua/migrate").parts[0]) for path in ROOT.glob("lua/migrate/*/**/*.lua")]
    files += [(path, "dialects") for path in ROOT.glob("dialects/**/*.lua")]
    assert upward(LUA_LAYERS, [(str(path), layer, used) for path, layer in files
                               for used in re.findall(r'require[ (]"(?:migrate\.)?(\w+)', path.read_text())]) == []


def test_c_includes_point_down():
    assert upward(C_LAYERS, [(str(path), path.relative_to(ROOT / "src").parts[0], used)
                             for path in ROOT.glob("src/**/*.[ch]")
                             for used in re.findall(r'#include "(\w+)/', path.read_text())]) == []


def test_a_vendor_s_header_is_included_only_by_its_driver():
    found = {(header, path.parent.name) for path in ROOT.glob("src/**/*.[ch]")
             for header in re.findall(r"#include <(.*)>", path.read_text()) if header in VENDORS}
    assert found == set(VENDORS.items())
