from . import cases, person, selected, tables

PERSON = person("datetime2(0)", "nvarchar(10)", "nvarchar(max)")
TABLES = tables(PERSON)

VIEWS = selected("""
age / 2
age % 3
salary * 3 + 0.1 - id
round(salary, 1)
round(salary, 1, 1)
cast(salary AS int)
name + ' <' + email + '>'
concat(name, ' ', age)
isnull(name, 'none')
isnull(age, 0) + active
convert(varchar(3), name)
convert(varchar(10), created, 120)
convert(varchar(8), born, 112)
convert(varchar(10), seen, 126) + convert(varchar(19), seen, 121)
choose(team_id, 'a', 'b')
convert(bit, age)
~active
power(id, -1) + power(id, 2) / 2
CASE WHEN age !< 7 THEN 1 WHEN age !> -1 THEN 2 END
cast(cast(salary AS money) * 3 AS int)
cast(salary AS money) / (id * 7)
cast(id AS varchar) + N'!'
iif(active = 1, 'yes', 'no')
CASE WHEN name = 'ANN LEE ' THEN 1 WHEN name LIKE '[a-c]o%' THEN 2 ELSE 0 END
len(name)
ltrim(rtrim(name))
left(email, charindex('@', email))
right('000' + cast(id AS varchar(9)), 4)
substring(email, 0, 3)
stuff(email, 2, 3, '*')
replace(email, '.', '-')
year(born) + datepart(quarter, born) + datepart(dw, born)
datename(month, born)
dateadd(month, 1, born)
dateadd(hour, -id, created)
datediff(day, born, seen)
datediff(year, born, seen) * 1000 + datediff(month, born, seen)
eomonth(born)
cast(seen AS date)
CASE WHEN created > dateadd(year, -100, getdate()) THEN 1 END
json_value(doc, '$.b.c')
row_number() OVER (ORDER BY age DESC)
[mysql postgresql sqlite] checksum(name)
""") + cases("""
SELECT * FROM person
SELECT who = p.name, [t].[title] FROM dbo.person AS p WITH (NOLOCK) LEFT JOIN dbo.team t ON t.id = p.team_id
SELECT TOP 2 id FROM person ORDER BY age
SELECT TOP (100) PERCENT id FROM person ORDER BY age
SELECT id FROM person ORDER BY id OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY
SELECT team_id, count_big(*) AS n, avg(id) AS a, sum(salary) AS s FROM person GROUP BY team_id
SELECT count(*) AS n FROM team GROUP BY title
[mariadb sqlite] SELECT t.id, p.name FROM team t
    OUTER APPLY (SELECT TOP 1 name FROM person WHERE team_id = t.id ORDER BY id) AS p
WITH up (id, depth) AS (SELECT id, 0 FROM team WHERE parent_id IS NULL
    UNION ALL SELECT t.id, depth + 1 FROM team t JOIN up ON t.parent_id = up.id) SELECT * FROM up
""")

CHECKS = cases("""
age > 0
age BETWEEN 0 AND 150 AND salary >= 0
len(name) > 6
status IN ('NEW', 'open')
status <> 'closed' OR active = 1
born >= '1990-01-31'
datediff(day, created, seen) >= 0
""")

DEFAULTS = cases("""
int DEFAULT -7
decimal(5,2) DEFAULT 4.9
bit DEFAULT 1
nvarchar(9) DEFAULT 'NULL'
nvarchar(20) DEFAULT N'it''s é'
date DEFAULT '2020-02-29'
int DEFAULT 7 / 2
""")

NOW = cases("""
datetime DEFAULT getdate()
datetime2(6) DEFAULT sysutcdatetime()
""")

RANDOM = cases("""
uniqueidentifier DEFAULT newid()
""")
