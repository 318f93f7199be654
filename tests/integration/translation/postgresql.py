from support.mysql import IS_MARIADB

from . import PORTABLE, PORTABLE_CHECKS, cases, person, selected, tables

PERSON = person("timestamptz(0)", "state", "jsonb")

TABLES = [
    "CREATE TYPE state AS ENUM ('new', 'open', 'closed')",
    *tables(PERSON),
    "CREATE FUNCTION initial(word text) RETURNS text LANGUAGE sql AS 'SELECT upper(left(word, 1))'",
    "CREATE FUNCTION looped(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN n; END'",
    """CREATE FUNCTION append(text, text) RETURNS text LANGUAGE sql
       AS $$ SELECT CASE WHEN $1 IS NULL THEN $2 WHEN $2 IS NULL THEN $1 ELSE $1 || '+' || $2 END $$""",
    "CREATE AGGREGATE listed(text) (SFUNC = append, STYPE = text)",
]

VIEWS = PORTABLE + selected(r"""
name || ' ' || age || '/' || salary || active
born || ' ' || seen || ' ' || created || status
concat(name, age, active, NULL)
concat_ws(', ', name, email)
age::bigint * 4
age::numeric / 3
age::float8 / 3
salary::int
score::int
score * 0.1::real
active::int + 1
id::boolean
email::varchar(4)
age << 8
(age & 255) << 24 | id << id * 9 - 10
id::smallint << 14
age::bigint << 40 >> id * 20
[mysql sqlite] coalesce(age, 0) << 1
length(name::char(4)) * 100 + length(name::char(20))
name::char(4) = 'Ann' OR name::bpchar = '  O''Neil\\'::bpchar
concat(name::char(9), '|') || name::char(9) || octet_length(email::char(9))
name::char(9) LIKE '%e' OR email::char(4) ~ 'b $'
(salary::money - 1.5::money)::numeric
salary::money > '$10.00'
[mysql sqlite] (sum(salary::money * 2) OVER ())::text
[mysql sqlite] (salary::money / 7)::numeric
'12'::text::int + id
seen::date
seen::timestamp(0)
born::timestamp
seen::time
seen::time(0)
seen::timestamptz(0)
age IS DISTINCT FROM 7
age IS NOT DISTINCT FROM NULL
name ILIKE 'ANN%'
name LIKE 'Bob\_%'
email LIKE '%' || left(name, 1) || '%'
email ILIKE left(name, 2) || '%'
name LIKE ANY (ARRAY['A%', 'B%'])
age = ANY ('{0,7}')
[sqlite] email ~ '^[^@\s]+@[a-z]+\.(com|org)$'
[sqlite] email ~* '^[a-z]+@example'
name ~ '^[A-Z][a-z]{2} '
name !~ '^[a-z ]+$'
greatest(age, 10, team_id)
least(born, '2000-01-01')
trunc(salary, 1) + floor(salary) + ceil(salary)
round(score::numeric, 1)
id ^ 2 + sqrt(id)
div(salary, 3) + mod(salary, 7)
left(name, -2) || right(email, 3)
lpad(id::text, 4, '0')
position('n' IN name) + strpos(email, '@')
substring(email FROM 2 FOR 3)
split_part(email, '@', 2)
btrim(email, 'am')
trim(BOTH 'a' FROM email)
starts_with(name, 'A')
octet_length(name)
num_nonnulls(name, age)
chr(65) || repeat('x', id)
extract(year FROM born) / 7
extract(dow FROM born) + extract(isodow FROM born) * 10 + extract(week FROM born) * 100
extract(second FROM seen)
date_part('quarter', created)
extract(epoch FROM seen)
extract(epoch FROM created - seen)
extract(day FROM created - seen)
extract(year FROM age(seen, born))
date_trunc('month', seen)
date_trunc('week', created)
date_trunc('quarter', seen)
date_trunc('year', seen)
date_trunc('minute', seen)
to_char(created, 'YYYY-MM')
to_char(seen, 'FMDay DD Mon YY "at" HH12:MI:SS.MS AM')
born + 30
born + (id || ' days')::interval
date_part('year', born) || '!'
born - DATE '2000-01-01'
born + interval '1 month'
seen - interval '1 year 2 days 03:00:00'
created + id * interval '1 day'
created - seen > interval '30 days'
created > now() - interval '100 years'
created AT TIME ZONE 'UTC'
created > '2024-01-31 09:00:00+02'
make_date(2020, id, 15)
to_timestamp(id * 100000)
to_timestamp(salary)
to_timestamp(score)
format('%s is 100%% %s', name, active)
doc @> '{"t": true}' OR doc @> '{"b": {"c": "x"}, "a": 1}'
[mysql sqlite] doc @> '{"l": [7]}'
[mysql sqlite] to_char(salary, '999.0')
doc ->> 'a'
doc -> 'b' ->> 'c'
doc #>> '{l,0}'
coalesce(doc ->> 0, doc -> 'b' ->> 0)
name || (doc ->> 'a')
doc ->> 'b' IS NULL
(doc ->> 'a')::int * 2
(doc ->> 't')::boolean
(doc -> 't')::boolean
doc ? 'b'
jsonb_build_array(status, 'x') ? 'open'
jsonb_build_object('k', status) ? 'open' OR jsonb_build_array(jsonb_build_array(status)) ? 'open'
[sqlite] email ~* '^[[:upper:]]+@'
extract(microseconds FROM seen)
[sqlite] ('é' || email) ~ '^\w+@'
[sqlite] ('é' || name) ~ '^[[:alpha:] ]+$'
[mysql sqlite] (doc -> 'l') - 0
jsonb_build_object('n', name, 'a', active, 'l', jsonb_build_array(id, status), 'd', doc -> 'b')
[sqlite] regexp_replace(email, '[^a-c]+', '-', 'g')
jsonb_typeof(doc -> 'a')
jsonb_array_length(doc -> 'l')
age > ALL (SELECT id FROM team)
id IN (SELECT id FROM team ORDER BY id LIMIT 2)
lag(age, 1, -1) OVER (ORDER BY id)
row_number() OVER (ORDER BY age NULLS FIRST) - 3
initial(name)
[mysql sqlite] looped(id)
[mysql sqlite] ARRAY[id, age]
[mysql sqlite] created - '2020-01-01'
[mysql sqlite] created AT TIME ZONE 'Asia/Tokyo'
""") + cases("""
SELECT team_id, string_agg(name, ', ' ORDER BY id DESC) AS v FROM person GROUP BY team_id
SELECT string_agg(DISTINCT status::text, '|') AS v FROM person
SELECT array_to_string(array_agg(name ORDER BY id), '/') AS v FROM person GROUP BY team_id
SELECT id FROM team WHERE EXISTS (SELECT FROM person WHERE team_id = team.id)
SELECT listed(DISTINCT title) AS v FROM team
SELECT count(*) FILTER (WHERE active) AS n, sum(age) FILTER (WHERE id < 4) AS s, bool_and(active) AS a,
    bool_or(age < 0) AS o, stddev(id) AS d FROM person
SELECT date_trunc('month', created) AS month, count(*) AS n FROM person GROUP BY 1
    HAVING date_trunc('month', created) > '2023-01-01'
SELECT jsonb_build_object('all', jsonb_agg(age)) AS v FROM person GROUP BY id
SELECT date_trunc('year', born)::date + 1 AS v FROM person GROUP BY date_trunc('year', born) ORDER BY 1
SELECT DISTINCT ON (team_id) team_id, name FROM person ORDER BY team_id, salary DESC
SELECT p.id, t.title FROM person p FULL JOIN team t ON t.id = p.team_id
SELECT id, age, title FROM (SELECT * FROM person WHERE id > 2) AS p FULL JOIN team USING (id)
SELECT * FROM (VALUES (1, 'a'), (2, NULL)) AS v (n, word)
SELECT id FROM person ORDER BY id OFFSET 4
SELECT id, sum(id) OVER w AS s FROM person WINDOW w AS (ORDER BY id)
WITH person AS (SELECT id FROM person WHERE id < 3) SELECT * FROM person
[sqlite] SELECT team_id, count(*) AS n FROM person GROUP BY ROLLUP (team_id)
WITH RECURSIVE paths AS (SELECT id, title::text AS path FROM team WHERE parent_id IS NULL
    UNION ALL SELECT t.id, path || '/' || t.title FROM team t JOIN paths p ON t.parent_id = p.id)
    SELECT * FROM paths
[mysql sqlite] SELECT n FROM generate_series(1, 3) AS n
""")

CHECKS = PORTABLE_CHECKS + cases(r"""
name ~ '^[A-Z]'
[mssql sqlite] email ~* '^[a-z0-9._%+-]+@[a-z0-9.-]+\.[a-z]{2,}$'
name NOT IN ('', 'ann lee')
num_nonnulls(name, age) = 2
extract(year FROM born) < 2000
created >= '2023-01-01 00:00:00+00'
seen - born < interval '9000 days'
(doc ->> 'a')::int > 0
[mssql] jsonb_typeof(doc -> 'b') = 'object'
[mysql sqlite] born < CURRENT_DATE - 9000
CASE WHEN active THEN salary > 50 ELSE salary < 1 END
""")

GENERATED = cases("""
int GENERATED ALWAYS AS (id / 2)
numeric(12,2) GENERATED ALWAYS AS (salary * 1.175)
numeric(12,4) GENERATED ALWAYS AS (salary / 7)
[mysql sqlite] numeric GENERATED ALWAYS AS (salary / 7)
float8 GENERATED ALWAYS AS (score * 2)
boolean GENERATED ALWAYS AS (age > 5 AND active)
text GENERATED ALWAYS AS (name || ' <' || coalesce(email, '') || '>' || id::text)
[sqlite] text GENERATED ALWAYS AS (lower(email))
date GENERATED ALWAYS AS (born + 30)
int GENERATED ALWAYS AS (extract(year FROM born))
text GENERATED ALWAYS AS (doc -> 'b' ->> 'c')
""")

DEFAULTS = cases(r"""
int DEFAULT -7
bigint DEFAULT -9223372036854775808
numeric(30,10) DEFAULT 12345678901234567890.0123456789
numeric(5,2) DEFAULT 4.9
float8 DEFAULT 1e-7
real DEFAULT 0.1
boolean DEFAULT true
boolean DEFAULT 'f'
bit(5) DEFAULT B'00101'
varchar(9) DEFAULT 'NULL'
varchar(9) DEFAULT NULL
text DEFAULT E'it''s a\\b\n%s é'
text DEFAULT 'now()'
bytea DEFAULT '\x00ff'
state DEFAULT 'open'
uuid DEFAULT 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'
date DEFAULT '2020-02-29'
timestamp(3) DEFAULT '2020-01-01 10:00:00.5'
timestamptz DEFAULT '2020-01-01 10:00:00+02'
time DEFAULT '08:30'
interval DEFAULT '1 day 2 hours'
inet DEFAULT '10.0.0.1'
text[] DEFAULT '{}'
int[] DEFAULT ARRAY[1, 2]
text[] DEFAULT ARRAY[]::text[]
jsonb DEFAULT '{"a": [1]}'
int DEFAULT 7 / 2
text DEFAULT 'a' || 1
[mssql mysql sqlite] text DEFAULT current_setting('datestyle')
""")

NOW = cases("""
timestamptz DEFAULT now()
timestamptz(0) DEFAULT CURRENT_TIMESTAMP
timestamp DEFAULT now()
timestamptz DEFAULT now()::timestamptz(0)
timestamp DEFAULT ('now'::text)::timestamp
timestamp(3) DEFAULT LOCALTIMESTAMP
timestamp DEFAULT (now() AT TIME ZONE 'utc')
timestamptz DEFAULT now() + interval '1 second'
timestamptz DEFAULT timezone('utc', now())
""")

RANDOM = cases("""
uuid DEFAULT gen_random_uuid()
text DEFAULT gen_random_uuid()::text
float8 DEFAULT random()
""")

# MySQL 9.6 has no MD5.
RANDOM += cases("[mssql sqlite] text DEFAULT md5(random()::text)") if IS_MARIADB else []

UNIQUE = cases("""
[mysql] (lower(name))
[mysql] (team_id) WHERE active
[mysql] (status) WHERE age > 0 OR born < '2022-01-01'
[mysql] ((age % 2), coalesce(active, false))
""")
