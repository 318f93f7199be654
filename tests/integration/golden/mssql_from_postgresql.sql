-- Run with: sqlcmd -b -x -f 65001 -i FILE
SET QUOTED_IDENTIFIER ON
GO

-- Schema
CREATE SCHEMA [sales]
GO
CREATE SEQUENCE [dbo].[transfer_other_seq_2] AS bigint START WITH 1 INCREMENT BY 1
GO
CREATE SEQUENCE [dbo].[transfer_ticket_seq] AS bigint START WITH 5 INCREMENT BY 2
GO

-- Tables
CREATE TABLE [dbo]."odd]name" (
    [it's] bit NULL DEFAULT 1,
    [m] nvarchar(6) COLLATE Latin1_General_100_BIN2 NULL,
    [u] uniqueidentifier NULL,
    [j] nvarchar(max) COLLATE Latin1_General_100_BIN2 NULL,
    [x] nvarchar(max) COLLATE Latin1_General_100_BIN2 NULL,
    [b] varbinary(max) NULL,
    [r] real NULL,
    [d] date NULL,
    [t] time(3) NULL,
    [at] datetime2(6) NULL,
    [instant] datetimeoffset(0) NULL,
    [loose] decimal(38,10) NULL,
    [huge] varchar(max) NULL,
    [c] nvarchar(3) COLLATE Latin1_General_100_BIN2 NULL
)
GO
CREATE TABLE [dbo].[transfer] (
    [id] int IDENTITY(1, 1) NOT NULL,
    [other] int NOT NULL DEFAULT NEXT VALUE FOR [dbo].[transfer_other_seq_2],
    [payer] nvarchar(450) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [payee] nvarchar(450) COLLATE Latin1_General_100_BIN2 NULL,
    [branch] bigint NULL,
    [amount] decimal(12,2) NOT NULL DEFAULT 0,
    [twice] AS (CAST([amount] * 2 AS decimal(13,2))) PERSISTED,
    [ticket] bigint NULL DEFAULT NEXT VALUE FOR [dbo].[transfer_ticket_seq],
    CONSTRAINT [transfer_pkey] PRIMARY KEY ([id])
)
GO
CREATE TABLE [sales].[account] (
    [code] nvarchar(450) COLLATE Latin1_General_100_BIN2 NOT NULL,
    [email] nvarchar(80) COLLATE Latin1_General_100_BIN2 NULL,
    [branch] bigint NULL,
    [boss] nvarchar(450) COLLATE Latin1_General_100_BIN2 NULL,
    [note] nvarchar(max) COLLATE Latin1_General_100_BIN2 NULL,
    CONSTRAINT [account_pkey] PRIMARY KEY ([code])
)
GO

-- The rows are copied here.

-- Indexes
CREATE INDEX [large] ON [dbo].[transfer] ([amount] DESC) INCLUDE ([payer]) WHERE [amount] > 100
GO
ALTER TABLE [dbo].[transfer] ADD CONSTRAINT [transfer_amount_check] CHECK ([amount] >= 0)
GO
CREATE UNIQUE INDEX [account_branch_key] ON [sales].[account] ([branch])
GO
CREATE UNIQUE INDEX [account_email_key] ON [sales].[account] ([email]) WHERE [email] IS NOT NULL
GO

-- Foreign keys
ALTER TABLE [dbo].[transfer] ADD CONSTRAINT [transfer_branch_fkey] FOREIGN KEY ([branch]) REFERENCES [sales].[account] ([branch])
GO
ALTER TABLE [dbo].[transfer] ADD CONSTRAINT [transfer_payee_fkey] FOREIGN KEY ([payee]) REFERENCES [sales].[account] ([code]) ON DELETE CASCADE
GO
ALTER TABLE [dbo].[transfer] ADD CONSTRAINT [transfer_payer_fkey] FOREIGN KEY ([payer]) REFERENCES [sales].[account] ([code])
GO
ALTER TABLE [sales].[account] ADD CONSTRAINT [account_boss_fkey] FOREIGN KEY ([boss]) REFERENCES [sales].[account] ([code])
GO

-- Counters
DECLARE @held decimal(38, 0) = (SELECT MAX([id]) FROM [dbo].[transfer]);
DECLARE @last decimal(38, 0) = @held;
DECLARE @seed decimal(38, 0) = (SELECT MAX(n) - CASE WHEN @last IS NULL THEN 0 ELSE (1) END
  FROM (VALUES (CAST(100 AS decimal(38, 0))), (@last + (1)), (@held + (1))) AS candidates (n));
DECLARE @sql nvarchar(max) = N'DBCC CHECKIDENT (''[dbo].[transfer]'', RESEED, ' + CAST(@seed AS nvarchar(40)) + N') WITH NO_INFOMSGS';
IF @seed IS NOT NULL EXEC (@sql)
GO
ALTER SEQUENCE [dbo].[transfer_other_seq_2] RESTART WITH 1
GO
ALTER SEQUENCE [dbo].[transfer_ticket_seq] RESTART WITH 5
GO

-- Views and routines
DECLARE @text nvarchar(4000) = N'in the payer''s currency';
EXEC sp_addextendedproperty N'MS_Description', @text, N'SCHEMA', N'dbo', N'TABLE', N'transfer', N'COLUMN', N'amount'
GO
CREATE VIEW [dbo].[payers] ([payer], [transfers]) AS
SELECT [transfer].[payer], COUNT(*) AS [transfers]
FROM [dbo].[transfer] AS [transfer]
GROUP BY [transfer].[payer]
GO

-- Statistics
UPDATE STATISTICS [dbo]."odd]name"
GO
UPDATE STATISTICS [dbo].[transfer]
GO
UPDATE STATISTICS [sales].[account]
GO
