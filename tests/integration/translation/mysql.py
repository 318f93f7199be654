from support.mysql import IS_MARIADB

from . import PORTABLE, PORTABLE_CHECKS, cases, person, selected, tables

PERSON = person("datetime", "enum('new', 'open', 'closed')", "json")

TABLES = tables(PERSON)

VIEWS = PORTABLE + selected(r"""
concat(name, ' ', age, '/', salary)
concat(born, ' ', created, ' ', seen, status)
concat_ws('-', name, age, NULL, email)
ifnull(age, 'none')
ifnull(status, 'none')
if(active, 'yes', 'no')
if(age, salary, NULL)
age * 2 + age
age DIV 2
salary DIV 3
age / 0
mod(salary, 7)
(age > 5) + (active = 1)
age <=> NULL
age > 0 XOR active
NOT age
age = '7'
if(id > 2, 'A', 'b') = 'a'
concat(id, 'A') LIKE '%a'
json_unquote(json_extract(doc, '$.b.c')) = 'X'
json_extract(doc, '$.t') = true
json_value(doc, '$.t')
concat(ifnull(salary, 0))
status = 2
status IN (1, 3)
status > 1
status + 0
locate('e', email, id - 2)
locate('', email, id + 1) * 100 + locate('', email, 4)
locate(left(name, 0), name, id * 2 - 7) * 100 + locate('', name)
time_to_sec(seen)
cast(seen AS time)
concat(time_to_sec(seen), ' ', time_to_sec(created))
time_to_sec(timediff(created, seen))
(id << id * 12 - 13) + (id >> id * 15 - 20)
lpad(name, id - 3, '*')
find_in_set('', name)
[sqlite] concat('é', email) REGEXP '^\\w+@'
email + 1
cast(salary AS signed)
cast(age AS char)
cast(name AS char(3))
cast(salary AS decimal(8,1))
cast(seen AS date)
cast(born AS datetime)
convert(name USING utf8mb4)
BINARY name = 'ann lee'
name COLLATE utf8mb4_bin = 'ann lee'
name = 'ann lee  '
name LIKE BINARY 'ann%'
name LIKE 'Bob\\_%'
email LIKE concat('%', left(name, 3), '%')
[sqlite] email REGEXP '^[a-z.]+@[a-z]+\\.(com|org)$'
name REGEXP '^[a-z ]+$'
email NOT REGEXP 'example'
greatest(age, 10, id)
least(born, '2000-01-01')
truncate(salary, 1)
floor(salary) + ceiling(score)
round(age, -1)
round(score, 1)
round(salary / 7, 2)
sqrt(age)
pow(id, 2) + sign(age)
(id << 2) + (id >> 1)
left(name, 3)
right(email, 4)
lpad(id, 4, '0')
rpad(name, 9, 'xy')
repeat('ab', id)
locate('LEE', name) + locate('e', email, 7)
[sqlite] regexp_replace(email, '[^a-c]+', '-')
yearweek(born) + yearweek(seen, 3)
json_object('n', name, 'b', born, 'l', json_array(id, salary), 'd', json_extract(doc, '$.b'))
instr(email, '@')
char_length(name)
substring_index(email, '@', 1)
substring_index(email, '.', 2)
substring_index(email, '.', -1)
trim(LEADING 'a' FROM email)
find_in_set(status, 'closed,open')
field(status, 'open', 'new')
elt(id, 'a', 'b')
hex(name)
year(born) * 100 + month(born) + day(born) + quarter(born)
hour(seen) * 3600 + minute(seen) * 60 + second(seen)
concat(dayofweek(born), weekday(born), dayofyear(born), '/', week(born), '/', weekofyear(born))
extract(year_month FROM created)
concat(monthname(born), dayname(born))
date_format(created, '%Y-%m')
date_format(seen, '%d/%m/%y %H:%i:%s.%f, %W %b %e at %l %p')
born + INTERVAL 1 MONTH
date_add(seen, INTERVAL id DAY)
date_sub(seen, INTERVAL 1 YEAR)
created - INTERVAL 90 MINUTE
born + INTERVAL 1 HOUR
last_day(born)
datediff(seen, born)
timestampdiff(YEAR, born, seen)
timestampdiff(MONTH, seen, created)
timestampdiff(HOUR, created, seen)
timestampdiff(DAY, created, seen)
unix_timestamp(created)
time_to_sec(timediff(created, cast(seen AS datetime))) + time_to_sec(created)
strcmp(name, 'ANN LEE')
from_unixtime(id * 100000)
from_unixtime(id * 99999900 / 1000)
created > now() - INTERVAL 100 YEAR
born <> '0000-00-00' OR id = 5
json_unquote(json_extract(doc, '$.b.c'))
json_unquote(json_extract(doc, '$.l[0]'))
json_value(doc, '$.a')
json_extract(doc, '$.a') > 0
json_valid(doc)
age > ALL (SELECT id FROM team)
age < ANY (SELECT parent_id FROM team)
[postgresql sqlite] soundex(name)
[postgresql sqlite] concat(score)
""") + cases("""
SELECT team_id, group_concat(id ORDER BY id DESC SEPARATOR '; ') AS v FROM person GROUP BY team_id
SELECT group_concat(DISTINCT status ORDER BY status) AS v, sum(age > 0) AS n FROM person
SELECT lower(group_concat(DISTINCT title)) AS v FROM team
SELECT team_id, group_concat(DISTINCT team_id, ':', active ORDER BY active) AS v FROM person GROUP BY team_id
    HAVING count(*) > 1
SELECT t.title, sum(p.salary) AS total FROM person p JOIN team t ON t.id = p.team_id GROUP BY p.team_id
    HAVING total > 0 ORDER BY total
SELECT id, age + 1 AS next FROM person HAVING next > 5
SELECT json_object('all', json_arrayagg(age)) AS v FROM person GROUP BY id
SELECT std(id) AS a, var_samp(score) AS b FROM person
SELECT id FROM person ORDER BY id LIMIT 2, 3
(SELECT id FROM person ORDER BY id DESC LIMIT 1) UNION ALL (SELECT id FROM team ORDER BY id LIMIT 1)
[sqlite] SELECT team_id, status, count(*) AS n FROM person GROUP BY team_id, status WITH ROLLUP
WITH RECURSIVE paths AS (SELECT id, cast(title AS char(200)) AS path FROM team WHERE parent_id IS NULL
    UNION ALL SELECT t.id, concat(path, '/', t.title) FROM team t JOIN paths p ON t.parent_id = p.id)
    SELECT * FROM paths
""")

# MySQL 9.6 has no MD5.
VIEWS += selected("[sqlite] md5(email)") if IS_MARIADB else []

CHECKS = PORTABLE_CHECKS + cases(r"""
active IN (0, 1) AND age
char_length(name) BETWEEN 1 AND 7
name REGEXP '^[a-z ]+$'
year(born) < 2000
datediff(seen, created) >= 0
seen < created + INTERVAL 1 MONTH
[mssql] json_value(doc, '$.a') > 0
[mssql postgresql sqlite] crc32(name) > 0 AND age > 0
""")

GENERATED = cases("""
int AS (id + team_id)
bigint AS (age * 4)
int AS (id / 2)
int AS (c2_ * 10 + c0_)
decimal(12,2) AS (salary * 1.175)
decimal(12,4) AS (salary / 7)
double AS (score * 2)
tinyint(1) AS (age > 5)
varchar(120) AS (concat(name, ' <', email, '>'))
varchar(120) AS (concat_ws(' ', name, age))
tinyint(1) AS (c8_ LIKE 'ANN%')
varchar(20) AS (concat(status, '-', id))
varchar(20) AS (concat(born, '!'))
[sqlite] varchar(40) AS (upper(name))
enum('low', 'high') AS (if(age > 5, 'high', 'low'))
date AS (date(seen))
date AS (born + INTERVAL 1 MONTH)
int AS (year(born))
int AS (timestampdiff(DAY, created, seen))
varchar(20) AS (json_unquote(json_extract(doc, '$.b.c')))
""")

DEFAULTS = cases(r"""
int DEFAULT -7
bigint unsigned DEFAULT 18446744073709551615
decimal(30,10) DEFAULT 12345678901234567890.0123456789
decimal(5,2) DEFAULT '4.9'
double DEFAULT 1e-7
tinyint(1) DEFAULT TRUE
bit(1) DEFAULT b'1'
bit(5) DEFAULT b'101'
varchar(9) DEFAULT 'NULL'
varchar(9) DEFAULT NULL
varchar(20) DEFAULT 'it''s a\\b\n%s é'
varchar(20) DEFAULT 'CURRENT_TIMESTAMP'
varchar(9) DEFAULT 0
varbinary(4) DEFAULT 'ab'
enum('a', 'B') DEFAULT 'b'
set('x', 'y') DEFAULT 'y,x'
year DEFAULT 2006
date DEFAULT '2020-02-29'
datetime(3) DEFAULT '2020-01-01 10:00:00.5'
timestamp NULL DEFAULT '2020-01-01 10:00:00'
time DEFAULT '08:30'
int DEFAULT (1 + 2 * 3)
text DEFAULT (concat('a', 1))
json DEFAULT (json_array())
""")

NOW = cases("""
datetime DEFAULT CURRENT_TIMESTAMP
datetime(6) DEFAULT CURRENT_TIMESTAMP(6)
timestamp(3) NULL DEFAULT CURRENT_TIMESTAMP(3)
datetime DEFAULT (utc_timestamp())
datetime DEFAULT (now() + INTERVAL 0 DAY)
""")

RANDOM = cases("""
char(36) DEFAULT (uuid())
double DEFAULT (rand())
""")

UNIQUE = []
