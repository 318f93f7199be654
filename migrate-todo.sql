-- What was not carried from mssql://tester@localhost:14330/master, in the source's own SQL.

-- procedure xp_qv: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure xp_instance_regread: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure xp_instance_regread: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure sp_addlinkedserver: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure sp_addlinkedsrvlogin: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure sp_droplinkedsrvlogin: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure sp_dropserver: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure sp_testlinkedserver: its text is encrypted, or the login lacks VIEW DEFINITION
;

-- procedure sp_enum_oledb_providers: its text is encrypted, or the login lacks VIEW DEFINITION
;
