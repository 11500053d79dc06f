-- Inside a kernel: which matrix and which columns a workgroup has, and where its results go.
local grouping = require "kernels.matmul.grouping"
local k = require "lanegen.kernel"
local list = require "lanegen.format.list"

---@class lg.Site
---@field target lg.Target
---@field a table<string, lg.Value>
---@field tokens lg.Value how many it has; 0 for a group's spare workgroup, which must do nothing
---@field start lg.Value its first token among the problem's `padded_columns`
---@field matrix lg.Value[] its index along axes 2 and 3 of the weights
---@field exists lg.Value false for an id out of range, whose products are zero
---@field place fun(token: lg.Operand): lg.Value[] a token's index along axes 1 to 3 of dst
---@field source fun(token: lg.Operand): lg.Value[] the same for the activations
local Site = {}
Site.__index = Site

---@param a table<string, lg.Value>
---@param name string
---@param index lg.Value[]
---@return lg.Value
local function address(a, name, index)
  return a[name] + (index[1] * a[name .. "_step1"] + index[2] * a[name .. "_step2"] + index[3] * a[name .. "_step3"])
end

---A token's column among all the prepared activations.
---@param token lg.Operand below `tokens`
---@return lg.Value
function Site:column(token)
  local index = self.source(token)
  return index[1] + self.a.columns1 * (index[2] + self.a.columns2 * index[3])
end

---@param format integer
---@param is_gate lg.Value
---@return lg.Pass
function Site:pass(format, is_gate)
  local a, target = self.a, self.target
  local function matrix(i)
    local name = "weights" .. i
    return a[name] + (self.matrix[1] * a[name .. "_step2"] + self.matrix[2] * a[name .. "_step3"])
  end

  ---@param cells { row: lg.Operand, index: lg.Value[], product: lg.Value, wanted: lg.Operand }[]
  local function store(cells)
    local function each(make)
      return k.map(#cells, function(i)
        return make(cells[i + 1])
      end)
    end
    local function out(cell)
      return address(a, "dst", cell.index) + cell.row * 4
    end
    local gated = a.epilogue and a.epilogue:eq(2) or is_gate
    local products = each(function(cell)
      return k.select(self.exists, cell.product, 0)
    end)
    local results = k.either(a.epilogue and a.epilogue:ne(0) or is_gate, function()
      local others = each(function(cell)
        return k.load(a.addend and address(a, "addend", cell.index) + cell.row * a.addend_step0 or out(cell), "float")
      end)
      return k.map(#cells, function(i)
        local product, other = products[i + 1], others[i + 1]
        local silu = product * target.reciprocal(1 + target.exp2(product * -k.LOG2_E))
        return k.select(gated, silu * other, product + other)
      end)
    end, products)
    for i, cell in ipairs(cells) do
      k.when(cell.wanted, function()
        k.store(out(cell), results[i])
      end)
    end
  end

  return {
    format = format,
    weights = a.weights2 and k.select(is_gate, matrix(2), matrix(1)) or matrix(1),
    stride = a.weights2 and k.select(is_gate, a.stride2, a.stride1) or a.stride1,
    index = k.int(is_gate),
    store = function(row, token, product)
      store { { row = row, index = self.place(token), product = product, wanted = k.value(true) } }
    end,
    store_block = function(rows, row_limit, tokens, products)
      local cells = {}
      for t, token in ipairs(tokens) do
        local index = self.place(token:min(self.tokens - 1))
        for r, row in ipairs(rows) do
          local wanted = token:lt(self.tokens) & row:lt(row_limit)
          cells[#cells + 1] = { row = row:min(row_limit - 1), index = index, product = products[t][r], wanted = wanted }
        end
      end
      store(cells)
    end,
  }
end

---@param site lg.Site
---@param tile integer
---@param index lg.Value
local function locate_batch(site, tile, index)
  local a, zero = site.a, k.value(0)
  local first, batch = index * tile, site.target.workgroup(3)
  -- Most products have one batch, and need not wait for three divisions.
  local found = k.either(batch:ne(0), function()
    local outer = batch // a.columns2
    local inner = batch - outer * a.columns2
    return list.each(site.target.uniform, k.list { inner, outer, inner // a.repeats2, outer // a.repeats3 })
  end, { zero, zero, zero, zero })
  site.tokens, site.exists = tile == 1 and k.value(1) or (a.tokens - first):min(tile), k.value(true)
  site.matrix, site.start = { found[3], found[4] }, batch * k.round_up(a.tokens, grouping.band) + first
  function site.place(token)
    return { first + token, found[1], found[2] }
  end
  site.source = site.place
end

---@param site lg.Site
---@param expert lg.Value
---@param pair fun(token: lg.Operand): lg.Value, lg.Value which of a token's experts, and which token
local function locate_expert(site, expert, pair)
  local zero = k.value(0)
  site.exists = k.below(expert, site.a.experts)
  site.matrix = { k.select(site.exists, expert, 0), zero }
  function site.place(token)
    local choice, owner = pair(token)
    return { choice, owner, zero }
  end
  function site.source(token)
    local choice, owner = pair(token)
    return { choice % site.a.columns1, owner, zero }
  end
end

---For experts this reads the ids, and so awaits the inputs.
---@param problem lg.Problem
---@param a table<string, lg.Value>
---@param token_tile? lg.Value of a plain product, if it is not the workgroup's place on axis 2
---@return lg.Site
return function(problem, a, token_tile)
  local target = problem.target
  local site = setmetatable({ target = target, a = a }, Site)
  if not problem.ids then
    locate_batch(site, problem.strategy.tokens, token_tile or target.workgroup(2))
    return site
  end
  target.await_inputs()
  if problem.groups then
    local expert, tokens, pair, start = grouping.tile(target, a, target.workgroup(2))
    site.tokens, site.start = tokens, start
    locate_expert(site, expert, pair)
  else
    local choice, owner = target.workgroup(2), target.workgroup(3)
    site.tokens = k.value(1)
    locate_expert(site, target.uniform(k.load(a.ids + (choice * a.id_step0 + owner * a.id_step1), "int")), function()
      return choice, owner
    end)
  end
  return site
end
