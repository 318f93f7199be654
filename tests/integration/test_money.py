"""PostgreSQL's money, whose text and decimals depend on lc_monetary."""
import contextlib
import decimal

import pytest

from support import following, postgresql, server

# Other separators, no decimals, and parentheses for a debt.
LOCALES = ["de_DE", "ja_JP", "en_HK"]

SCHEMA = """
CREATE DOMAIN fees AS money[]; CREATE TYPE item AS (note text, price money, fees fees);
CREATE TYPE band AS RANGE (SUBTYPE = money);
CREATE TABLE t (id int PRIMARY KEY, price money DEFAULT '12' CHECK (price > '-2000'), prices money[], lines item[],
    band band);
CREATE MATERIALIZED VIEW total AS SELECT sum(price)::numeric AS total FROM t;
"""
ROW = """INSERT INTO t SELECT {}, m, ARRAY[[m], [NULL::money]], ARRAY[('$1.00', m, ARRAY[m])::item], band(m, NULL)
         FROM (SELECT (-1234.56)::money) AS given (m)"""


@pytest.fixture(scope="module")
def local_server(tmp_path_factory):
    started = postgresql.Server(**following.SETTINGS["postgresql"])
    for name in LOCALES:
        server.run_checked(["localedef", "-i", name, "-f", "UTF-8", started.directory / f"{name}.UTF-8"])
    started.wrapper = ["env", f"LOCPATH={started.directory}:/usr/lib/locale"]
    with started:
        yield started


@pytest.fixture
def local_database(local_server):
    with contextlib.ExitStack() as stack:
        def create(locale):
            database = local_server.create_database()
            stack.callback(database.drop)
            stack.callback(following.release_slots, database)
            local_server.administer(f"ALTER DATABASE {database.name} SET lc_monetary = '{locale}.UTF-8'")
            return database
        yield create


def shown(database):
    return database.rows("SELECT id, prices::text, lines::text, band::text FROM t ORDER BY id")


@pytest.mark.parametrize("locale", LOCALES)
def test_money_at_any_depth_arrives_in_postgresql(migrate, local_database, locale):
    source, target = local_database(locale), local_database(locale)
    source.run_script(SCHEMA + ROW.format(1) + "; REFRESH MATERIALIZED VIEW total")
    migrate("follow", source, target, "--until-caught-up", "--strict")
    assert target.rows("TABLE total") == source.rows("TABLE total")
    source.execute(ROW.format(2))
    migrate("follow", source, target, "--until-caught-up")
    migrate("verify", source, target)
    for end in (source, target):
        end.execute("INSERT INTO t (id) VALUES (3)")
    assert target.rows("SELECT t::text FROM t ORDER BY id") == source.rows("SELECT t::text FROM t ORDER BY id")


@pytest.mark.parametrize("locale", LOCALES)
def test_another_engine_gets_the_amount_or_the_text_as_shown(migrate, local_database, new_database, locale):
    source, target = local_database(locale), new_database("sqlite")
    source.run_script(SCHEMA + ROW.format(1))
    migrate("follow", source, target, "--until-caught-up")
    source.execute(ROW.format(2))
    migrate("follow", source, target, "--until-caught-up")
    for end in (source, target):
        end.execute("INSERT INTO t (id) VALUES (3)")
    assert target.rows("SELECT id, prices, lines, band FROM t ORDER BY id") == shown(source)
    amounts = [decimal.Decimal(text) for text in target.values("SELECT price FROM t ORDER BY id")]
    assert amounts == source.values("SELECT price::numeric FROM t ORDER BY id")


def test_coins_of_another_worth_are_announced_or_refused(migrate, local_database, new_database):
    source, target, numbers = local_database("de_DE"), local_database("ja_JP"), new_database("sqlite")
    source.run_script(SCHEMA + ROW.format(1))
    migrate("copy", source, target, "--verify").says("0 decimals, not 2", "t.prices")
    numbers.execute("CREATE TABLE t (id int, price int)", "INSERT INTO t VALUES (2, 100)")
    migrate("copy", numbers, target, "--if-exists", "append", status=2).says("t.price", "numeric")
    migrate("verify", numbers, target, "--repair", status=2).says("t.price", "numeric")
