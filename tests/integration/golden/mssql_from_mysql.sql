-- Run with: sqlcmd -b -x -f 65001 -i FILE
SET QUOTED_IDENTIFIER ON
GO

-- Tables
CREATE TABLE [dbo].[place] (
    [id] bigint IDENTITY(1, 1) NOT NULL,
    [small] smallint NULL,
    [byte] tinyint NULL,
    [name] nvarchar(20) COLLATE Latin1_General_100_CI_AS_SC NOT NULL DEFAULT (CAST(N'' AS nvarchar(max))+N'a\'+N'
b'),
    [flags] char(3) NULL,
    [tags] nvarchar(5) COLLATE Latin1_General_100_CI_AS_SC NULL,
    [span] time(0) NULL,
    [shape] geometry NULL,
    [changed] datetime2(0) NULL,
    CONSTRAINT [place_pkey] PRIMARY KEY ([id])
)
GO

-- The rows are copied here.

-- Indexes
CREATE INDEX [k] ON [dbo].[place] ([small])
GO

-- Counters
DECLARE @held decimal(38, 0) = (SELECT MAX([id]) FROM [dbo].[place]);
DECLARE @last decimal(38, 0) = @held;
DECLARE @seed decimal(38, 0) = (SELECT MAX(n) - CASE WHEN @last IS NULL THEN 0 ELSE (1) END
  FROM (VALUES (CAST(7 AS decimal(38, 0))), (@last + (1)), (@held + (1))) AS candidates (n));
DECLARE @sql nvarchar(max) = N'DBCC CHECKIDENT (''[dbo].[place]'', RESEED, ' + CAST(@seed AS nvarchar(40)) + N') WITH NO_INFOMSGS';
IF @seed IS NOT NULL EXEC (@sql)
GO

-- Views and routines
CREATE TRIGGER [dbo].[place_on_update] ON [dbo].[place] AFTER UPDATE AS
BEGIN
  SET NOCOUNT ON;
  DECLARE @given1 bit = 0; IF UPDATE([changed]) SET @given1 = 1;
  IF @given1 = 0 UPDATE t SET [changed] = CASE @given1 WHEN 1 THEN t.[changed] ELSE CAST(SYSDATETIME() AS datetime2(0)) END
  FROM [dbo].[place] AS t JOIN (SELECT [id], [small], [byte], [name], [flags], [tags], [span], CAST([shape] AS varbinary(max)) AS [shape], [changed] FROM inserted EXCEPT SELECT [id], [small], [byte], [name], [flags], [tags], [span], CAST([shape] AS varbinary(max)) AS [shape], [changed] FROM deleted) AS s ON t.[id] = s.[id];
END
GO

-- Statistics
UPDATE STATISTICS [dbo].[place]
GO
