-- Codebooks as templates see them: book[index] is the list of an entry's values, or its only one.
local check = require "lanegen.check"
local core = require "lanegen.core"
local guards = require "lanegen.format.guards"
local host = require "lanegen.host"
local list = require "lanegen.format.list"
local surface = require "lanegen.format.surface"

local codebook = {}

---@class lg.CodebookData
---@field name string
---@field table? string its name in ggml-common.h
---@field width integer
---@field entries integer
---@field values number[]

---The books that the format being checked has looked into.
---@type lg.CodebookData[]
codebook.in_use = {}

---ggml keeps an entry of several small integers in one wide integer, lowest byte first.
---@param name string
---@param width integer
---@return number[]
local function header_values(name, width)
  local found = host.header_table(name)
  if found.element_bytes ~= width or width == 1 or math.type(found.values[1]) ~= "integer" then
    return found.values
  end
  local values = {}
  for _, entry in ipairs(found.values) do
    for byte = 0, width - 1 do
      values[#values + 1] = ((entry >> 8 * byte & 255) ~ 128) - 128
    end
  end
  return values
end

---@param name any
---@param key string
---@return string?
local function table_name(name, key)
  check.that(name == nil or type(name) == "string", "'%s' must be the name of a table, not a %s", key, type(name))
  return name
end

---@param source any
---@param options any
---@return lg.CodebookData
local function load(source, options)
  if type(source) == "string" then
    check.options(options or {}, "lg.codebook's second argument", surface.codebook_options)
    local data = host.codebook(source) --[[@as lg.CodebookData]]
    data.table = table_name(options and options.table, "table")
    return data
  end
  check.options(source, "lg.codebook", surface.codebook)
  check.that((source.values == nil) ~= (source.header == nil), "lg.codebook needs either 'values' or 'header'")
  local width = check.integer(source.width or 1, "a codebook's width", 1, 32)
  local name = table_name(source.header, "header") or table_name(source.table, "table")
  local values = source.values or header_values(source.header, width)
  check.that(type(values) == "table", "a codebook's values are a list of numbers")
  return { name = name or "the codebook", table = name, width = width, entries = #values // width, values = values }
end

---@param data lg.CodebookData
---@param index lg.Operand
local function note_use(data, index)
  local used, low, high = codebook.in_use, core.range(index)
  check.that(low >= 0 and high < data.entries, "the index can be %d, and %s has %d entries",
    low < 0 and low or high, data.name, data.entries)
  for _, other in ipairs(used) do
    if other == data then
      return
    end
  end
  used[#used + 1] = data
end

---@param source string|{ values?: number[], header?: string, width?: integer, table?: string }
---@param options? { table?: string }
---@return table<any, any>
function codebook.new(source, options)
  local data = load(source, options)
  local book, kind = core.book(data.values, data.width)

  ---@param index lg.Operand
  ---@return lg.List|lg.Value
  local function entry(index)
    check.that(type(index) ~= "string", "a codebook has only [index], not '%s'", index)
    check.that(core.type(index) == "int", "a codebook is indexed by an int, not by a %s", core.type(index))
    if check.strict then
      note_use(data, index)
    end
    local numbers = list.map(data.width, function(element)
      return core.make("lookup", kind, 1, { index }, element, 0, book)
    end)
    return data.width == 1 and numbers[1] or numbers
  end
  return setmetatable({}, {
    __name = "codebook",
    __len = function()
      return data.entries
    end,
    __index = function(_, index)
      guards.claim_key()
      return list.each(entry, index)
    end,
  })
end

return codebook
