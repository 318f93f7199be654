-- The command's options for files, checked and put as the driver takes them.
local failure = require "migrate.failure"
local list = require "migrate.list"
local location = require "dialects.files.location"

local settings = {}

local DEFAULT_PART_BYTES, LEAST_PART_BYTES = 256 << 20, 4 << 10

-- Each format's words for --codec, with the driver's. The first is the default.
local CODECS = {
  avro = { "snappy", "deflate", "zstd", "null" },
  parquet = { "snappy", "gzip", "zstd", "null" },
  csv = { "null", "gzip", "zstd" },
  jsonl = { "null", "gzip", "zstd" },
}

local DELIMITERS = { tab = "\t", ["\\t"] = "\t", comma = ",", semicolon = ";", pipe = "|" }

local DECIMAL_MARKS = { comma = ",", point = "." }

local DATE_ORDERS = { dmy = "%d?%m?%Y", mdy = "%m?%d?%Y", ymd = "%Y?%m?%d" }

local DATE_FIELDS = { YYYY = "%Y", YY = "%y", MMMM = "%b", MMM = "%b", MM = "%m", M = "%m", DD = "%d", D = "%d" }

local function choice(option, given, choices)
  if given == nil or list.set(choices)[given] then return given end
  failure.refuse(("--%s cannot be %s here"):format(option, given), "it takes " .. table.concat(choices, ", "))
end

---@param options table
---@return string?
function settings.profile(options)
  return choice("profile", options.profile, { "hive", "hive-strings" })
end

---@param options table
---@return integer
function settings.part_bytes(options)
  local number, unit = tostring(options.part_size or DEFAULT_PART_BYTES):upper():match "^([%d.]+) ?([KMGT]?)I?B?$"
  local bytes = tonumber(number)
    and math.tointeger(tonumber(number) * 1024 ^ (unit == "" and 0 or ("KMGT"):find(unit)) // 1)
  return bytes and bytes >= LEAST_PART_BYTES and bytes
    or failure.refuse("--part-size is not a size of at least 4K", "write it as 64M or 1G")
end

---@param options table
---@return string? mode in octal
function settings.mode(options)
  local mode = options.file_mode and tostring(options.file_mode)
  return mode
    and (mode:match "^0?[0-7][0-7][0-7]$" or failure.refuse("--file-mode is not an octal mode", "write it as 0640"))
end

---The codec of new files, and the extension of parts.
---@param options table
---@param format string
---@param file? string a single file's name, which may say how it is compressed
---@return string codec
---@return string extension
function settings.codec(options, format, file)
  local is_text = CODECS[format][1] == "null"
  local named = is_text and file and (select(3, location.split_name(file, format)) or "null")
  if named == "bzip2" or named == "xz" then
    failure.refuse(("%s is read, but not written"):format(named), "end the name in .gz or .zst")
  end
  local word = options.codec or named or CODECS[format][1]
  local codec = choice("codec", ({ none = "null", zstandard = "zstd" })[word] or word, CODECS[format])
  local suffix = is_text and ({ gzip = ".gz", zstd = ".zst" })[codec] or ""
  codec = codec == "zstd" and "zstandard" or codec
  if named and named ~= codec then
    failure.refuse(
      ("--codec %s does not go with the name %s"):format(word, file),
      "end it in .gz or .zst to compress it"
    )
  end
  return codec, format .. suffix
end

local function delimiter(given)
  local byte = DELIMITERS[given] or given
  if byte and (#byte ~= 1 or byte:find '[%w"\r\n.:+ \\\128-\255-]') then
    failure.refuse("--delimiter must be one ASCII character that no number or date holds", "try , ; | or tab")
  end
  return byte
end

local function null_marker(given, separator)
  if given and (given:find '["\r\n]' or given:find(separator or ",", 1, true) or given:find "^\\x") then
    failure.refuse("--null cannot hold a quote, a line end or the delimiter, or start with \\x")
  end
  return given
end

---A pattern such as DD/MM/YYYY, or Java's yyyy-MM-dd'T'HH:mm:ss, as strptime's. The time of day needs none,
---but only an ISO date may have a zone after it.
local function from_letters(given)
  local day, time = given:upper():match "^(.-)[ ,'T]+(H.*)$"
  if time and not time:find "^HH?:MM[:.S]* ?A?$" and day ~= "YYYY-MM-DD" then return nil end
  local pattern = (day or given:upper()):gsub("Y+", DATE_FIELDS):gsub("M+", DATE_FIELDS):gsub("D+", DATE_FIELDS)
  return not pattern:gsub("%%%a", ""):find "%a" and pattern or nil
end

local function date_format(given)
  if not given then return nil end
  local pattern = DATE_ORDERS[given:lower()] or given:find "%%" and given or from_letters(given)
  if not pattern or not pattern:find "%%[YyFD]" or pattern:find "%%[sZ]" then
    failure.refuse(
      "--date-format is no pattern of a date with a year",
      "write it as DD/MM/YYYY, or as %d/%m/%Y %H:%M"
    )
  end
  return pattern
end

---How CSV is written, which the manifest keeps.
---@param options table
---@param file? string a single file's name
---@return {delimiter: string, null: string, header: boolean}
function settings.csv(options, file)
  local extension = file and select(2, location.split_name(file, "csv"))
  local separator = delimiter(options.delimiter) or (extension == "tsv" or extension == "tab") and "\t" or ","
  return { delimiter = separator, null = null_marker(options.null, separator) or "", header = not options.no_header }
end

---How files without a manifest are read; see scanner_open in src/drivers/files/scanner.h.
---@param options table
---@param format string
---@return table
function settings.foreign(options, format)
  local separator, mark = delimiter(options.delimiter), DECIMAL_MARKS[options.decimal_mark] or options.decimal_mark
  return {
    format = format,
    encoding = options.encoding,
    delimiter = separator,
    null = null_marker(options.null, separator),
    no_header = options.no_header,
    skip_lines = options.skip_lines,
    names = options.no_header and options.columns or nil,
    date_format = date_format(options.date_format),
    decimal_mark = choice("decimal-mark", mark, { ".", "," }),
  }
end

---Refuses the options that a user might expect to change what is written, and that would not.
---@param options table
---@param format string
---@param from_files boolean the source may need them
function settings.check_for_writing(options, format, from_files)
  for _, name in ipairs(from_files and {} or { "encoding", "skip-lines", "date-format", "decimal-mark" }) do
    if options[name:gsub("-", "_")] then
      failure.refuse(
        ("--%s is for files that are read"):format(name),
        "text is written in UTF-8, with ISO dates and a decimal point"
      )
    end
  end
  if options.profile and (format == "csv" or format == "jsonl") then
    failure.refuse("--profile is for Avro and Parquet", "Hive reads no other format exactly")
  end
end

return settings
