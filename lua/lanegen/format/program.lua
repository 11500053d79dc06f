-- A format's traced graph as plain lists of steps, before any lowering. Portable C is written from these, and the
-- checks evaluate them for their reference (gen/driver/reference.c).
local core = require "lanegen.core"
local list = require "lanegen.format.list"

local program = {}

---gen/compiler/graph/graph.h says what `a` and `b` mean, except that an input's `a` is its place among the inputs.
---@class lg.Step
---@field op string
---@field type lg.Type
---@field args integer[] earlier steps
---@field a integer
---@field b integer
---@field book? integer of a lookup

---@class lg.Program
---@field steps lg.Step[]
---@field places integer[] the steps that say where each result goes
---@field results integer[]

---@class lg.BookWords
---@field width integer
---@field is_float boolean
---@field words integer[] ints, or the bits of floats

---@class lg.FormatPrograms
---@field books lg.BookWords[]
---@field lane lg.Program from a lane's index to its share of a block's values; each further row has further lanes
---@field rotate? lg.Program from those to the weights
---@field encode? lg.Program from weights to bytes

---@param books lg.BookWords[]|table<lightuserdata, integer> gets the new ones, and the place of each
---@param inputs lg.Value[]
---@param results lg.Value[]
---@param places? lg.Value[] without them, the results are in order
---@return lg.Program
local function flatten(books, inputs, results, places)
  local steps, step_of, input_of = {}, {}, {}
  for i, input in ipairs(inputs) do
    input_of[select(3, core.inspect(input))] = i - 1
  end

  local function visit(value)
    local op, args, id = core.inspect(value)
    if not step_of[id] then
      local a, b, book = core.details(value)
      if book and not books[book] then
        books[#books + 1] = core.book_words(book)
        books[book] = #books
      end
      local step = { op = op, type = core.type(value), args = {}, a = input_of[id] or a, b = b, book = books[book] }
      for i, arg in ipairs(args) do
        step.args[i] = visit(arg)
      end
      steps[#steps + 1] = step
      step_of[id] = #steps
    end
    return step_of[id]
  end

  local flat = { steps = steps, places = {}, results = {} }
  for i, result in ipairs(results) do
    flat.places[i], flat.results[i] = visit(places and places[i] or core.value(i - 1)), visit(result)
  end
  return flat
end

---@param format lg.Format
---@return lg.FormatPrograms
function program.of(format)
  local books, places, values = {}, {}, {}
  local lane = core.make("input", "int", 1, {}, 0, format.rows * format.lanes - 1)
  for _, group in ipairs(format:groups(lane % format.lanes, 0, lane // format.lanes)) do
    for j, code in ipairs(group.codes) do
      local scaled = group.scale * code:float()
      places[#places + 1], values[#values + 1] = group.at + (j - 1), group.bias and scaled + group.bias or scaled
    end
  end
  local programs = { lane = flatten(books, { lane }, values, places) }
  if format.rotation then
    programs.rotate = flatten(books, format.rotation.inputs, format.rotation.outputs)
  end
  if format.encode then
    local weights = list.map(format.block_weights, function()
      return core.make("input", "float", 1, {})
    end)
    programs.encode = flatten(books, weights, format:encoded(weights))
  end
  programs.books = table.move(books, 1, #books, 1, {})
  return programs
end

return program
