---@meta
-- What the C program offers to Lua as `migrate.core`; this file only describes it. A function that fails
-- raises a Failure. Threads take turns to run Lua, and give way only inside the calls marked "waits".

local core = {}

---@type string
core.version = ""

---@alias Row table<string|integer, any> each value under its column's name and its position; NULL is nil

---@class Connection one thread uses it at a time; it closes with a to-be-closed variable
local Connection = {}

---Runs statements in as few round trips as the protocol allows, until one fails. Waits.
---@param statements string|string[]
---@return Row[] rows of all the statements; servers give every value as text
function Connection:execute(statements) end

---Sends queries ahead where the driver can, in place of any that are unread. Flows must then read just these,
---in order, before anything else is run. Waits.
---@param queries string[]
function Connection:ask(queries) end

---One row for each result column of a query that is not run. Waits.
---@param query string
---@return Row[]
function Connection:describe(query) end

function Connection:close() end

---Waits.
---@param driver string
---@param parameters table<string, string>
---@return Connection
function core.connect(driver, parameters) end

---A column as C sees it. The fields are those of src/model/column.h; a limit that is absent is no limit.
---@class Transfer
---@field kind "boolean"|"integer"|"float"|"decimal"|"text"|"binary"|"uuid"|"date"|"time"|"datetime"|"instant"|"any"

---How rows get into a table; see `load_spec` in src/drivers/driver.h.
---@class Load
---@field bulk? string
---@field format? string
---@field insert_head? string
---@field insert_row? string
---@field packet_bytes? integer the most that the server takes in one request
---@field replaces? boolean
---@field spelling? string[] its rows may go as literals; these statements then give a row if one was altered
---@field before? string[] statements to run before each load, inside its transaction
---@field after? string[] and after it

---@class FlowSpec
---@field from Transfer[] the columns that are read
---@field to Transfer[] what each becomes
---@field key? integer[] the positions of the columns that identify a row
---@field load? Load
---@field coerce? table<string, boolean>
---@field hook? fun(row: table<string, any>): boolean? may change the row; false drops it

---@class Moved
---@field read integer rows that the source gave
---@field rows integer rows that were loaded
---@field digest string of the rows as they were read, in any order
---@field altered table<string, integer>[] by column position, how many values each coercion changed
---@field spelled string[] the INSERTs that `spell` has left to the caller

---@class MoveOptions
---@field reject? fun(row: string, reason: string, hint: string) takes an unfit row as JSON, or raises
---@field savepoint? {set: string, undo: string, keep: string?} load in pieces, to find the rows that are refused
---@field throttle? Throttle
---@field spell? boolean spare the round trips of a load with few rows, which must have `spelling`
---@field before_bulk? fun() under `spell`, called if the rows prove too many, before any is loaded
---@field read_ahead? boolean read on a second thread, which pays when no other page is being moved

---@class Flow the way of one table's rows: read, hook, convert, load
local Flow = {}

---Loads a query's rows inside the target's open transaction. Waits. A failure has `from_target` set if the
---target raised it; the source's connection is then still usable.
---@param source Connection
---@param query string
---@param target Connection
---@param options MoveOptions
---@return Moved
function Flow:move(source, query, target, options) end

---Only reads. Waits.
---@param source Connection
---@param query string
---@param options MoveOptions
---@return Moved
function Flow:digest(source, query, options) end

---@return integer rows read so far by all threads
function Flow:progress() end

---@param spec FlowSpec
---@return Flow
function core.flow(spec) end

---@class Throttle

---@param rows_per_second number shared by all who use it
---@return Throttle
function core.throttle(rows_per_second) end

---@class Comparison of one table's two sides, in two passes: `add` all rows, and if it `differs`, `collect` them
local Comparison = {}

---Waits.
---@param side "source"|"target"
---@param connection Connection
---@param query string
---@param options MoveOptions
---@return Moved
function Comparison:add(side, connection, query, options) end

---@return boolean
function Comparison:differs() end

Comparison.collect = Comparison.add

---Waits. `differences` is the JSON that src/engine/compare.h describes.
---@param limit integer how many differences to describe
---@return {missing: integer, extra: integer, changed: integer, differences: string}
function Comparison:resolve(limit) end

---Loads the rows of one kind that `resolve` found, through a flow whose `from` is the sides' `to`. Waits.
---@param kind "missing"|"extra"|"changed"
---@param flow Flow
---@param target Connection
---@param options MoveOptions
---@return Moved
function Comparison:load(kind, flow, target, options) end

function Comparison:close() end

---@param source Flow
---@param target Flow with the same `to` and `key`
---@param rows integer an estimate
---@return Comparison
function core.comparison(source, target, rows) end

---@class Sieve tells known rows from fresh ones; see src/engine/sieve.h. It closes with a to-be-closed variable
local Sieve = {}

---Learns which rows are known.
---@param text string what `seen` gave
function Sieve:recall(text) end

---Sees a query's rows. Waits.
---@param source Connection
---@param query string
---@param options MoveOptions
---@return Moved
function Sieve:scan(source, query, options) end

---@return string text of the rows that were seen since the last `sift` or `seen`, 32 digits for each
function Sieve:seen() end

---Finds the fresh ones among those rows.
---@param changes boolean whether a row that has only taken the place of a known one is fresh
---@return integer fresh how many there are by now
function Sieve:sift(changes) end

---As `Flow:move`, for the fresh rows of a query that selects the flow's columns and then the sieve's. Waits.
---@param flow Flow
---@param source Connection
---@param query string
---@param target Connection
---@param options MoveOptions
---@return Moved
function Sieve:move(flow, source, query, target, options) end

---@param flow Flow whose `key` is a row's place
---@return Sieve
function core.sieve(flow) end

---@class Journal changes in the order of the log; it closes with a to-be-closed variable
---@field size fun(self): integer also the place of the next change
---@field rewind fun(self, place: integer) forgets the changes from there on
---@field append fun(self, other: Journal, place: integer) adds another's changes from there on
---@field add_truncate fun(self, table: integer, position: integer)
---@field close fun(self)

---@return Journal
function core.journal() end

---Where a log is between transactions. An event also has the values that its driver names.
---@class Place
---@field position integer
---@field stamp integer see src/drivers/log.h
---@field time integer
---@field settled integer the journal's size at that position
---@field idle? boolean
---@field full? boolean the journal has as much as is netted at a time

---@class Log it closes, with its connection, with a to-be-closed variable
local Log = {}

---Adds whole transactions to a journal until the time is up, the goal is reached, or it is idle or full.
---Waits.
---@param journal Journal
---@param listen fun(event: Place): Binding?
---@param seconds number
---@param goal? integer
---@return Place
---@return Failure? failed the log is then fit only for closing
function Log:read(journal, listen, seconds, goal) end

---@param position integer the source may discard what precedes it
function Log:confirm(position) end

---Waits.
---@param connection Connection
---@param parameters table<string, string>
---@param position integer
---@return Log
function core.log(connection, parameters, position) end

---Rows of one table that go the same way; see src/engine/netting.h, also for picks.
---@class Group
---@field index integer
---@field table integer
---@field kind "emptied"|"removed"|"added"|"amended"|"updated"|"delete_cascades"|"update_cascades"|"records"
---@field rows integer
---@field bytes integer
---@field absent table<integer, true> the slots whose values they lack

---@class Netting it closes with a to-be-closed variable
---@field start fun(self, journal: Journal, how: table) with the settings of `netting`
---@field next fun(self): Group[]? the next round; a failure has the `table` at fault. Waits
---@field load fun(self, index: integer, picks: integer[], flow: Flow, to: Connection, how: MoveOptions): Moved waits
---@field row fun(self, index: integer, picks: integer[], position: integer): any[]
---@field counts fun(self, table: integer): integer, integer, integer, integer inserts, updates, deletes, truncates
---@field totals fun(self): integer, integer the changes since `start`, and the number of the last record

---@param rules table[] by table, the fields of `netting_rule`, with positions from 1
---@return Netting
function core.netting(rules) end

---Calls `work(1)` to `work(count)`, each on a thread of its own, and `tick` ten times a second meanwhile.
---Waits. The first failure stops the others' flows, and is raised once all have ended.
---@param count integer
---@param work fun(worker: integer)
---@param tick? fun()
function core.parallel(count, work, tick) end

---@return boolean stopping whether another worker of the caller's `parallel` has failed
function core.stopping() end

---Waits, but not once a stop has been asked for.
---@param seconds number
function core.sleep(seconds) end

---From now on the first SIGINT or SIGTERM only asks for a stop.
function core.stop_gently() end

---@return boolean
function core.stop_asked() end

---@return number seconds on a clock that never steps back
function core.clock() end

---@return integer
function core.cores() end

---@return integer? columns of the terminal on standard error, if it is one
function core.terminal_width() end

---@param path string
---@return {kind: "file"|"directory"|"other", size: integer, identity: string, changed: string, path: string}?
function core.stat(path) end

---Flushes a file and waits until it is on the disk.
---@param file file*
function core.sync(file) end

---Opens a file to append to, which only its owner can read if it is new.
---@param path string
---@return file*
function core.append(path) end

---@param text string
---@return string hash sixteen hexadecimal digits
function core.hash(text) end

---@param text string
---@return string quoted
function core.json_string(text) end

---@param text string
---@return any value null is nil
function core.json_decode(text) end

return core
