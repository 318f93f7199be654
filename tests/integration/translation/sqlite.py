from . import PORTABLE, PORTABLE_CHECKS, cases, person, selected, tables

PERSON = person("datetime", "text COLLATE NOCASE", "text")

TABLES = tables(PERSON)

VIEWS = PORTABLE + selected(r"""
name || ' ' || age || born || created || seen
name || ' $' || salary
ifnull(name, "none")
iif(active, 'yes', 'no')
age * 2 + age
age / 0
age / 2.0
salary % 7
(age > 5) + active
age IS 7
age NOTNULL
age == '7'
age <> ''
status = 'OPEN'
status || '' = 'OPEN'
name = 'ANN LEE' COLLATE NOCASE
name LIKE 'Bob\_%'
email LIKE '%' || substr(name, 1, 3) || '%'
name GLOB '[A-Z]*'
email NOT GLOB '*.???'
cast(salary AS integer)
cast(age AS real) / 3
cast(age AS text)
cast(email AS integer)
max(age, 10) + min(id, 3)
round(score / 3, 2)
round(id) / 2
cast(id AS numeric) / 2
row_number() OVER (ORDER BY json_extract(json_array(id * 3), '$[0]') DESC)
rank() OVER (ORDER BY json_extract(doc, '$.b.c'))
[mysql postgresql] max(json_extract(doc, '$.a')) OVER ()
instr(name, 'n')
trim(email, 'am')
hex(name)
printf('%s has %.2f and %03d%%', name, salary, age)
typeof(age) = 'integer'
strftime('%Y-%m', created)
strftime('%Y', born) = '2000'
strftime('%Y', seen) - strftime('%Y', born)
cast(strftime('%w', born) AS integer)
strftime('%W %j %H:%M', created)
strftime('%s', created)
date(born, '+1 month')
date(created, 'start of month', '+1 month', '-1 day')
date(born, 'weekday 0')
date(born, '+' || id || ' days')
datetime(created, '-90 minutes')
datetime(id * 100000, 'unixepoch')
time(created)
julianday(created) - julianday(born)
created > datetime('now', '-100 years')
created <= '2024-03-01'
born >= '2000-02'
[mysql postgresql] born >= '2000'
born LIKE '2000-%'
json_extract(doc, '$.b.c')
doc ->> '$.a' > 0
json_array_length(doc) * 10 + json_array_length(doc, '$.a')
mod(salary, 7) + mod(age, 4)
substr(email, 5, -2) || '|' || substr(email, -2, -3) || '|' || substr(email, 0, -1) || '|' || substr(email, 2, -9)
substr(email, id * 2 - 5, 3 - id) || '|' || substr(email, 6, id - 4) || '|' || substr(email, -9, -id)
(id << id * 25 - 52) || ' ' || (age >> id * 25 - 52) || ' ' || (age << 64) || ' ' || (age >> -2)
json_extract(doc, '$.t') = 1
json_array_length(doc, '$.l')
json_object('n', name, 'a', active, 'l', json_array(id, age))
date(email) IS NULL
(SELECT title FROM team ORDER BY id)
lead(age, 2, 0) OVER (ORDER BY id)
[mysql postgresql] quote(name)
""") + cases("""
SELECT team_id, length(group_concat(name, ', ')) AS v, total(age) AS t FROM person GROUP BY team_id
[mysql] SELECT team_id, name, max(salary) AS best FROM person GROUP BY team_id
SELECT id, age + 1 AS next FROM person WHERE next > 5
SELECT [id], `Name` FROM Person /* of all */ WHERE AGE > 0 -- adults
SELECT p.id, t.title FROM person p FULL JOIN team t ON t.id = p.team_id
SELECT count(*) FILTER (WHERE active) AS n FROM person
SELECT id FROM person ORDER BY id LIMIT -1 OFFSET 4
WITH counter (n) AS (VALUES (1) UNION ALL SELECT n * 1000 FROM counter WHERE n < 1e12) SELECT n FROM counter
""")

CHECKS = PORTABLE_CHECKS + cases("""
active IN (0, 1) AND age
name GLOB '[A-Z]*'
status != "OPEN"
date(created) > '2023-01-01'
[mssql] json_valid(coalesce(doc, '1')) AND json_extract(doc, '$.a') > 0
typeof(age) = 'integer'
CASE WHEN active THEN salary > 50 ELSE salary < 1 END
""")

GENERATED = cases("""
integer AS (id / 2)
integer AS (c0_ * 2)
real AS (salary * 1.175)
real AS (score / 3)
boolean AS (age > 5)
text AS (name || ' <' || ifnull(email, '') || '>' || id)
[mysql] text AS (upper(name))
text AS (strftime('%Y-%m', created))
date AS (date(born, '+1 month'))
text AS (json_extract(doc, '$.b.c'))
""")

DEFAULTS = cases(r"""
integer DEFAULT -7
integer DEFAULT '7'
integer DEFAULT 0x10
decimal(5,2) DEFAULT 4.9
real DEFAULT 1e-7
real DEFAULT 3
boolean DEFAULT TRUE
boolean DEFAULT 0
text DEFAULT 'NULL'
text DEFAULT NULL
text DEFAULT 'it''s a\b%s é'
text DEFAULT "quoted"
text DEFAULT bare
text DEFAULT 0
blob DEFAULT x'00ff'
date DEFAULT '2020-02-29'
datetime DEFAULT '2020-01-01 10:00:00'
integer DEFAULT (7 / 2)
text DEFAULT ('a' || 1)
""")

NOW = cases("""
datetime DEFAULT CURRENT_TIMESTAMP
text DEFAULT CURRENT_TIMESTAMP
text DEFAULT (datetime('now'))
datetime DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now'))
text DEFAULT (strftime('%Y-%m-%dT%H:%M:%f', 'now'))
integer DEFAULT (strftime('%s', 'now'))
integer DEFAULT (unixepoch())
""")

RANDOM = cases("""
text DEFAULT (lower(hex(randomblob(16))))
""")

UNIQUE = cases("""
[mysql] (lower(name))
[mysql] (team_id) WHERE active
[mysql] (team_id) WHERE active = 1 AND born IS NOT NULL
""")
