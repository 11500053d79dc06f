-- Writes what a fused op stands for, as graphs of other ops. The runtime finds these in a program's graph, and also
-- undoes the op by them. docs/fusion.md describes `stands_for`.
local check = require "lanegen.check"
local expression = require "lanegen.plan.expression"
local variables = require "lanegen.plan.variables"

local pattern = {}

local MOST_NODES, MOST_VIEWS = 24, 24

---One use of another op. Its sources are operands of the fused op, nodes, and views.
---@class lg.PatternNode
---@field op string
---@field arguments table<integer|string, any>
---@field repeatable? boolean
local Node = {}

---A node's result, with other sizes. Steps and the start count elements.
---@class lg.PatternView
---@field node lg.PatternNode
---@field ne any[]
---@field steps any[]
---@field start any
local View = {}

---@param sizes any[]
---@return any[]
local function four(sizes)
  check.that(type(sizes) == "table" and sizes[1] and not sizes[5], "sizes are a list of one to four")
  return { sizes[1], sizes[2] or 1, sizes[3] or 1, sizes[4] or 1 }
end

---The `op` that `stands_for` is given. Any other key is an op's name, which the runtime looks up.
local builder = setmetatable({}, {
  __index = function(_, name)
    return function(arguments)
      check.that(type(arguments) == "table", "op.%s takes a table of sources and parameters", name)
      return setmetatable({ op = name, arguments = arguments }, Node)
    end
  end,
})

---@param node lg.PatternNode
---@param sizes any[]
---@param steps? any[] those left out follow on densely
---@param start? any
---@return lg.PatternView
function builder.view(node, sizes, steps, start)
  check.that(getmetatable(node) == Node, "only a node has views: an operand is taken as its reader has it")
  local view = { node = node, ne = four(sizes), steps = {}, start = start or 0 }
  for i = 1, 4 do
    view.steps[i] = steps and steps[i] or i == 1 and 1 or view.steps[i - 1] * view.ne[i - 1]
  end
  return setmetatable(view, View)
end
builder.reshape = builder.view

---@param node lg.PatternNode
---@return lg.PatternNode
function builder.repeatable(node)
  node.repeatable = true
  for _, source in pairs(node.arguments) do
    if getmetatable(source) == Node or getmetatable(source) == View then
      builder.repeatable(source.node or source)
    end
  end
  return node
end

---One pattern while it is being written.
---@class lg.PatternWriter
---@field script lg.Script
---@field names table<any, string> what the text calls each operand, and each node and view so far
---@field params table<lg.Expression, string> the fused op's
---@field results table<lg.PatternNode, string> the operand that each of these nodes writes
---@field nodes integer
---@field views integer

---@param value any
---@param name string
---@return integer[] as an integer and as a float's bits, since only the runtime knows which the parameter is
local function constant(value, name)
  check.that(math.type(value), "parameter '%s' must be a number", name)
  return { math.tointeger(value) or 0, (string.unpack("<i4", string.pack("<f", value))) }
end

local name_of

---@param writer lg.PatternWriter
---@param node lg.PatternNode
local function write_node(writer, node)
  local words, keys = { writer.results[node] or "-" }, {}
  for key in pairs(node.arguments) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  for _, key in ipairs(keys) do
    if (math.type(key) or key == "addend") and node.arguments[key] then
      words[#words + 1] = (key == "addend" and key or "src" .. key - 1) .. " " .. name_of(writer, node.arguments[key])
    end
  end
  writer.script:write("node " .. node.op, { node.repeatable and 1 or 0 }, table.concat(words, " "))
  for _, key in ipairs(keys) do
    local value = node.arguments[key]
    if key == "ne" then
      writer.script:write("sizes", four(value))
    elseif writer.params[value] then
      writer.script:write("pass " .. key, {}, writer.params[value])
    elseif type(key) == "string" and key ~= "addend" then
      writer.script:write("set " .. key, constant(value, key))
    end
  end
  writer.names[node], writer.nodes = "n" .. writer.nodes, writer.nodes + 1
end

---Writes a source that is not yet in the text, after those that it needs.
---@param writer lg.PatternWriter
---@param source any
---@return string
function name_of(writer, source)
  if not writer.names[source] and getmetatable(source) == View then
    local values = { table.unpack(source.ne) }
    table.move(source.steps, 1, 4, 5, values)[9] = source.start
    writer.script:write("view " .. name_of(writer, source.node), values)
    writer.names[source], writer.views = "v" .. writer.views, writer.views + 1
  elseif not writer.names[source] then
    check.that(getmetatable(source) == Node, "a node's source is one of this op's operands, a node, or a view")
    write_node(writer, source)
  end
  return writer.names[source]
end

---@param op lg.Op
---@param spec table
---@param t table<string, lg.PlanOperand>
---@param p table<string, lg.Expression>
---@return string
local function write_pattern(op, spec, t, p)
  local writer = { script = expression.script(), names = {}, params = {}, results = {}, nodes = 0, views = 0 }
  local known, results = { name = false, when = false }, {}
  for _, operand in ipairs(op.operands) do
    writer.names[t[operand.name]] = operand.buffer
    if operand.written or operand == op.result then
      known[operand.name] = not operand.optional
      results[#results + 1] = operand
    end
  end
  for _, param in ipairs(op.params) do
    writer.params[p[param.name]], known[param.name] = param.name, false
  end
  check.options(spec, "a pattern", known)
  local names = spec.name or op.name
  check.that(type(names) == "string" and names:match "^%l[%l%d_ ]*$", "a pattern's name is one or more plain words")
  writer.script:write("pattern", {}, names)
  for _, param in ipairs(op.params) do
    if spec[param.name] then
      writer.script:write("set " .. param.name, constant(spec[param.name], param.name))
    end
  end
  writer.script:write("when", { spec.when or 1 })
  for _, result in ipairs(results) do
    local node = spec[result.name]
    if node then
      check.that(getmetatable(node) == Node and not writer.results[node], "'%s' must be a node of its own", result.name)
      writer.results[node] = result.buffer
    end
  end
  for _, result in ipairs(results) do
    if spec[result.name] then
      name_of(writer, spec[result.name])
    end
  end
  check.that(writer.nodes > 1 and writer.nodes <= MOST_NODES and writer.views <= MOST_VIEWS,
    "a pattern has 2 to %d nodes, and up to %d views", MOST_NODES, MOST_VIEWS)
  writer.script:write("end", {})
  return writer.script:text()
end

---@param op lg.Op
---@return string text that follows the op's signature
function pattern.all_of(op)
  local texts, t, p = {}, variables.of(op)
  if op.stands_for then
    op.stands_for(function(spec)
      texts[#texts + 1] = write_pattern(op, spec, t, p)
    end, builder, t, p)
  end
  return table.concat(texts)
end

return pattern
