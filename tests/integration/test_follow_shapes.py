"""follow: DDL in PostgreSQL, which its log does not show."""
import pytest

from test_follow import assert_followed, catch_up
from test_follow_logs import acceptance

pytestmark = [pytest.mark.logged, pytest.mark.routes(source="postgresql", target="sqlite")]

PLAIN = ["CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1)"]
PARTED = ["CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id)",
          "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5)", "INSERT INTO t VALUES (1, 1)"]
WIDENED = ["CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)", "ALTER TABLE t ADD v int DEFAULT 1"]
TYPED = ["CREATE TYPE mood AS ENUM ('low')", "CREATE DOMAIN moods AS mood[]", "CREATE TYPE pair AS (m moods, n int)",
         "CREATE TABLE t (id int PRIMARY KEY, v pair[])", "INSERT INTO t VALUES (1, ARRAY[('{low}', 1)::pair])"]
KEYLESS = ["CREATE TABLE t (id int, v int)", "INSERT INTO t VALUES (1, 1)", "ALTER TABLE t REPLICA IDENTITY FULL"]
HIGH = "FOR VALUES FROM (5) TO (10)"
USING = "ALTER TABLE t ALTER v TYPE int USING v * 100"


def publication(action):
    return f"DO $$ BEGIN EXECUTE 'ALTER PUBLICATION ' || (SELECT pubname FROM pg_publication) || ' {action}'; END $$"


UNSEEN = {
    "label": (TYPED, ["ALTER TYPE mood RENAME VALUE 'low' TO 'sad'"], "mood was altered"),
    "attribute": (TYPED, ["ALTER TYPE pair DROP ATTRIBUTE n"], "pair was altered"),
    "using": (PLAIN, [USING], "v was altered"),
    "using in partitions": (PARTED, [USING], "v was altered"),
    "using on an added column": (WIDENED, [USING], "v was altered"),
    "using without a default": ([*WIDENED, "ALTER TABLE t ALTER v DROP DEFAULT"], [USING], "v was altered"),
    "renamed and back": (PLAIN, ["ALTER TABLE t RENAME v TO w", "UPDATE t SET w = 9", "ALTER TABLE t RENAME w TO v"],
                         "v was altered"),
    "attached again": (PARTED, ["ALTER TABLE t DETACH PARTITION low", "UPDATE low SET v = 9",
                                "ALTER TABLE t ATTACH PARTITION low DEFAULT"], "low was detached and attached"),
    "filled and attached at once": (PARTED, ["BEGIN", "CREATE TABLE high (LIKE t)", "INSERT INTO high VALUES (6, 6)",
                                             f"ALTER TABLE t ATTACH PARTITION high {HIGH}", "COMMIT"],
                                    "high was attached"),
    "a branch": (PARTED, ["CREATE TABLE branch (LIKE t) PARTITION BY RANGE (id)",
                          "CREATE TABLE high PARTITION OF branch DEFAULT", "INSERT INTO branch VALUES (6, 6)",
                          f"ALTER TABLE t ATTACH PARTITION branch {HIGH}"], "high was attached"),
    "unlogged at first": (PARTED, [f"CREATE UNLOGGED TABLE high PARTITION OF t {HIGH}", "INSERT INTO t VALUES (6, 6)",
                                   "ALTER TABLE high SET LOGGED"], "high is new, and was rewritten"),
    "published again": (PLAIN, [publication("DROP TABLE t"), "UPDATE t SET v = 9", publication("ADD TABLE t")],
                        "publication was altered"),
    "fewer operations": (PLAIN, [publication("SET (publish = insert)"), "UPDATE t SET v = 9",
                                 publication("SET (publish = ''insert, update, delete, truncate'')")],
                         "publication was altered"),
}

HARMLESS = {
    "vacuum": (WIDENED, ["VACUUM FULL t"]),
    "vacuum of partitions": (PARTED, ["VACUUM FULL t", "TRUNCATE t", "INSERT INTO t VALUES (2, 2)"]),
    "attached, then filled": (PARTED, ["BEGIN", "CREATE TABLE high (LIKE t)",
                                       f"ALTER TABLE t ATTACH PARTITION high {HIGH}", "INSERT INTO t VALUES (6, 6)",
                                       "COMMIT"]),
    "under an old branch": ([*PARTED, "CREATE TABLE branch (LIKE t) PARTITION BY RANGE (id)",
                             f"ALTER TABLE t ATTACH PARTITION branch {HIGH}",
                             "CREATE TABLE five PARTITION OF branch FOR VALUES FROM (5) TO (6)"],
                            ["CREATE TABLE rest PARTITION OF branch DEFAULT", "INSERT INTO t VALUES (6, 6)"]),
    "added twice": (PLAIN, ["ALTER TABLE t ADD w int", "UPDATE t SET w = 3", "ALTER TABLE t DROP w",
                            "ALTER TABLE t ADD w int"]),
    "added and rewritten": (PLAIN, ["ALTER TABLE t ADD w int", "UPDATE t SET w = 3",
                                    "ALTER TABLE t ALTER w TYPE int USING NULLIF(w, 3)"]),
    "added without a key": (KEYLESS, ["""ALTER TABLE t ADD a int, ADD b text DEFAULT 'a "b"'""",
                                      "ALTER TABLE t ADD c bool DEFAULT true, ADD d varchar(9) NOT NULL DEFAULT ''"]),
    "a partition that is referred to": ([*PARTED, "CREATE TABLE c (id int PRIMARY KEY REFERENCES t)"],
                                        [f"CREATE TABLE high PARTITION OF t {HIGH}", "INSERT INTO t VALUES (6, 6)"]),
    "another table's type": ([*PLAIN, "CREATE TYPE mood AS ENUM ()"], ["ALTER TYPE mood ADD VALUE 'low'"]),
}


@pytest.mark.parametrize("case", UNSEEN)
def test_what_changes_rows_past_the_log_stops_the_run(migrate, source, target, case):
    before, change, cause = UNSEEN[case]
    source.execute(*before)
    catch_up(migrate, source, target)
    source.execute(*change)
    catch_up(migrate, source, target, status=1).says("t has changed", cause, "--restart")
    catch_up(migrate, source, target, "--restart")
    catch_up(migrate, source, target)
    migrate("verify", source, target)


@pytest.mark.parametrize("case", HARMLESS)
def test_what_hides_no_rows_does_not(migrate, source, target, case):
    before, change = HARMLESS[case]
    source.execute(*before)
    catch_up(migrate, source, target)
    source.execute(*change)
    catch_up(migrate, source, target)
    assert target.rows("SELECT * FROM t ORDER BY id") == source.rows("SELECT * FROM t ORDER BY id")


@pytest.mark.parametrize("changes", [
    ["ALTER TABLE t ADD w int", "ALTER TABLE t ALTER w SET DEFAULT 5"],
    ["ALTER TABLE t ADD w int DEFAULT 1", "ALTER TABLE t ALTER w SET DEFAULT 15"],
    ["ALTER TABLE t ADD w int DEFAULT 1", "ALTER TABLE t ALTER w DROP DEFAULT", "VACUUM FULL t"]])
def test_rows_without_a_key_do_not_get_a_later_default(migrate, source, target, changes):
    source.execute(*KEYLESS)
    catch_up(migrate, source, target)
    source.execute(*changes)
    catch_up(migrate, source, target, status=1).says("t.w was added", "--restart")


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_an_added_column_brings_its_types(migrate, source, target):
    source.execute(*PLAIN)
    catch_up(migrate, source, target)
    source.execute(*TYPED[:3], "ALTER TABLE t ADD m mood NOT NULL DEFAULT 'low', ADD p pair",
                   "INSERT INTO t (id, p) VALUES (2, ('{low}', 1))")
    assert_followed(migrate, source, target)


@pytest.mark.routes(source="postgresql", target="postgresql sqlite")
@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_generated_columns_in_a_replica_identity_break_no_update(migrate, source, target, key):
    source.execute(f"CREATE TABLE t (v int, twice int GENERATED ALWAYS AS (v * 2) STORED {key})",
                   "ALTER TABLE t REPLICA IDENTITY FULL", "INSERT INTO t VALUES (1), (2)")
    catch_up(migrate, source, target)
    source.execute("UPDATE t SET v = 7 WHERE v = 1", "DELETE FROM t WHERE v = 2")
    assert_followed(migrate, source, target)


def test_whole_rows_with_a_virtual_column_are_not_published(migrate, source, target):
    if not source.accepts("CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) VIRTUAL)"):
        pytest.skip("virtual columns came with PostgreSQL 18")
    source.execute("ALTER TABLE t REPLICA IDENTITY FULL", "INSERT INTO t VALUES (1)")
    catch_up(migrate, source, target, status=2).says("virtual column", "REPLICA IDENTITY DEFAULT")
    source.execute("UPDATE t SET id = 2", "ALTER TABLE t REPLICA IDENTITY DEFAULT")
    catch_up(migrate, source, target)
    source.execute("UPDATE t SET id = 3")
    assert_followed(migrate, source, target)


def test_a_followed_partition_cannot_leave_the_log(migrate, source, target):
    source.execute(*PARTED)
    catch_up(migrate, source, target)
    assert not source.accepts("ALTER TABLE low SET UNLOGGED")


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_each_new_label_is_accepted_by_itself(migrate, source, target):
    source.execute("CREATE TYPE mood AS ENUM ('low')", "CREATE TABLE t (id int PRIMARY KEY, v mood)")
    catch_up(migrate, source, target)
    accepted = ()
    for number, label in enumerate(["high", "higher"]):
        change = f"ALTER TYPE mood ADD VALUE '{label}'"
        source.execute(change, f"INSERT INTO t VALUES ({number}, '{label}')")
        catch_up(migrate, source, target, *accepted, status=1).says(label, "mood was altered")
        target.execute(change)
        accepted = acceptance(catch_up(migrate, source, target, *accepted, status=1))
        assert_followed(migrate, source, target, *accepted)


PARTITIONS = "SELECT relname, pg_get_expr(relpartbound, oid) FROM pg_class WHERE relpartbound IS NOT NULL ORDER BY 2, 1"


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_new_partitions_are_created_in_the_target(migrate, source, target):
    source.execute(*PARTED)
    catch_up(migrate, source, target)
    source.execute(f"CREATE TABLE branch PARTITION OF t {HIGH} PARTITION BY LIST (id)",
                   "CREATE TABLE six PARTITION OF branch FOR VALUES IN (6)", "INSERT INTO t VALUES (6, 6)",
                   "CREATE SCHEMA parts", "CREATE TABLE parts.later PARTITION OF t FOR VALUES FROM (10) TO (20)")
    catch_up(migrate, source, target).says("added the partition six")
    assert target.rows(PARTITIONS) == source.rows(PARTITIONS)
    assert target.rows("SELECT * FROM six") == [(6, 6)]


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_a_target_keeps_partitions_of_its_own(migrate, source, target):
    source.execute(*PARTED)
    target.execute(PARTED[0], "CREATE TABLE whole PARTITION OF t DEFAULT")
    catch_up(migrate, source, target, "--data-only")
    source.execute(f"CREATE TABLE high PARTITION OF t {HIGH}", "INSERT INTO t VALUES (6, 6)")
    catch_up(migrate, source, target, "--data-only")
    assert target.rows("SELECT * FROM whole ORDER BY id") == [(1, 1), (6, 6)]


def test_a_name_is_not_taken_for_a_placeholder(migrate, source, target):
    source.execute('CREATE TABLE "price ($)" (id int PRIMARY KEY)')
    catch_up(migrate, source, target)
    source.execute('INSERT INTO "price ($)" VALUES (1)')
    assert_followed(migrate, source, target)
