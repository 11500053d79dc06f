-- ggml's three copies are one op: the elements of x, in order, into a result of any shape and type.
local copy = {}

copy.types = "f32 f16 bf16 i32"
local F32, F16, I32, BF16 = lg.type_id "f32", lg.type_id "f16", lg.type_id "i32", lg.type_id "bf16"

---@param condition lg.Expression
---@param first any[]
---@param second any[]
---@return any[]
local function choose_all(condition, first, second)
  local chosen = {}
  for i = 1, 4 do
    chosen[i] = lg.choose(condition, first[i], second[i])
  end
  return chosen
end

---@param ne any[]
---@return lg.Expression
local function count(ne)
  return ne[1] * ne[2] * ne[3] * ne[4]
end

---@param operand lg.PlanOperand
---@param ne any[]
---@return any[] strides that it would have in that shape, with no gaps
local function dense_strides(operand, ne)
  local row = ne[1] // operand.block_weights * operand.block_bytes
  return { operand.block_bytes, row, row * ne[2], row * ne[2] * ne[3] }
end

---@param operand lg.PlanOperand
---@return lg.Expression
local function is_dense(operand)
  local dense = 1 ---@type any
  for i, stride in ipairs(dense_strides(operand, operand.ne)) do
    dense = dense & (operand.nb[i]:eq(stride) | operand.ne[i]:eq(1))
  end
  return dense
end

---Both in one shape, which is a single row where neither has gaps.
---@param x lg.PlanOperand
---@param dst lg.PlanOperand
---@return lg.Expression possible
---@return table<string, lg.PlanOperand>
local function in_one_shape(x, dst)
  local total, x_is_dense, dst_is_dense = count(x.ne), is_dense(x), is_dense(dst)
  local ne = choose_all(x_is_dense & dst_is_dense & total:lt(1 << 31), { total, 1, 1, 1 },
    choose_all(x_is_dense, dst.ne, x.ne))
  local same = x.ne0:eq(dst.ne0) & x.ne1:eq(dst.ne1) & x.ne2:eq(dst.ne2)
  return (same | x_is_dense | dst_is_dense) & (ne[1] % (x.block_weights * dst.block_weights)):eq(0), {
    x = lg.view(x, { ne = ne, nb = choose_all(x_is_dense, dense_strides(x, ne), x.nb) }),
    dst = lg.view(dst, { ne = ne, nb = choose_all(dst_is_dense, dense_strides(dst, ne), dst.nb) }),
  }
end

---The order of the dimensions means nothing to a copy, so the one along which `leader` has no gaps is moved to `place`.
---@param t table<string, lg.PlanOperand>
---@param leader lg.PlanOperand
---@param place integer
---@return table<string, lg.PlanOperand>
local function reordered(t, leader, place)
  local ordered = { x = t.x, dst = t.dst }
  for other = place + 1, 4 do
    local swap = leader.nb[other]:eq(leader.block_bytes) & leader.ne[other]:gt(1)
    for name, operand in pairs(ordered) do
      local changes = {}
      for _, fact in ipairs { "ne", "nb" } do
        changes[fact .. place - 1] = lg.choose(swap, operand[fact][other], operand[fact][place])
        changes[fact .. other - 1] = lg.choose(swap, operand[fact][place], operand[fact][other])
      end
      ordered[name] = lg.view(operand, changes)
    end
  end
  return ordered
end

---Halves that keep their type are moved in pairs, so that a thread still has sixteen bytes.
---@param t table<string, lg.PlanOperand>
---@return table<string, lg.PlanOperand>
local function in_pairs(t)
  local paired, words = t.x.type:eq(t.dst.type) & (t.x.ne0 % 2):eq(0), {}
  for _, name in ipairs { "x", "dst" } do
    paired = paired & t[name].nb0:eq(2) & ((t[name].align | t[name].nb1 | t[name].nb2 | t[name].nb3) % 4):eq(0)
  end
  for name, operand in pairs(t) do
    words[name] = lg.view(operand, { type = lg.choose(paired, F32, operand.type),
      ne0 = operand.ne0 >> paired, nb0 = operand.nb0 << paired })
  end
  return words
end

---A thread turns a square of four by four, which it reads and writes in runs. Here x is seen as it lies in memory.
---@param at any[]
---@param t table<string, lg.Tensor>
local function by_squares(_, at, t)
  local rows, lines = lg.map(4, function(i)
    return 4 * at[2] + i
  end), {}
  for i, column in ipairs(at[1]) do
    lines[i] = t.x:get { rows, column, at[3], at[4] }
  end
  for i, row in ipairs(rows) do
    t.dst:put({ at[1], row, at[3], at[4] }, lg.map(#lines, function(j)
      return lines[j + 1][i]
    end))
  end
end

---The same for halves, eight by eight. Both sides are seen as words, so each word written takes half of two.
---@param at any[]
---@param t table<string, lg.Tensor>
local function by_squares_of_halves(_, at, t)
  local words, lines = lg.map(4, function(i)
    return 4 * at[2] + i
  end), {}
  for i = 0, 2 * #at[1] - 1 do
    lines[i] = t.x:get { words, 2 * at[1][i // 2 + 1] + i % 2, at[3], at[4] }:as_int()
  end
  for row = 0, 7 do
    t.dst:put({ at[1], 8 * at[2] + row, at[3], at[4] }, lg.map(#at[1], function(j)
      local halves = (lines[2 * j][row // 2 + 1] .. lines[2 * j + 1][row // 2 + 1]):bits(row % 2 * 16, 16)
      return (halves[1] | halves[2] << 16):as_f32()
    end))
  end
end

---@param t table<string, lg.PlanOperand>
---@param when lg.Expression
---@return table halves
---@return table others
local function transposing(t, when)
  local x, dst = lg.view(t.x, { ne0 = t.x.ne1, ne1 = t.x.ne0, nb0 = t.x.nb1, nb1 = t.x.nb0 }), t.dst
  local words = in_pairs { x = x, dst = dst }
  return {
    name = "transposing_halves", when = when & words.x.type:ne(x.type) & (dst.ne0 % 2):eq(0), across = when,
    only_wide = true, formula = by_squares_of_halves, operands = words,
    over = { dst.ne0 // 2, dst.ne1 // 8, dst.ne2, dst.ne3 },
  }, {
    name = "transposing", when = when, across = when, only_wide = true, formula = by_squares,
    operands = { x = x, dst = dst }, over = { dst.ne0, dst.ne1 // 4, dst.ne2, dst.ne3 },
  }
end

---Where both have gaps and their shapes differ, each element is found by its number.
---@param at any[]
---@param t table<string, lg.Tensor>
---@return lg.List
local function by_number(_, at, t)
  local number, index = at[1] + t.dst.ne[1] * (at[2] + t.dst.ne[2] * (at[3] + t.dst.ne[3] * at[4])), {}
  for i = 1, 3 do
    index[i], number = number % t.x.ne[i], number // t.x.ne[i]
  end
  index[4] = number
  return t.x:get(index)
end

---@param t table<string, lg.PlanOperand>
---@return table[]
local function cases(t)
  local possible, operands = in_one_shape(t.x, t.dst)
  local alike = { name = "alike", when = possible, operands = operands }
  if t.x.format or t.dst.format then
    return { alike }
  end
  local reshaped = { name = "reshaped", when = count(t.x.ne):lt(1 << 31), formula = by_number }
  operands = reordered(operands, operands.dst, 1)
  operands = reordered(operands, operands.x, 2)
  alike.operands, alike.across = in_pairs(operands), operands.x.nb1:eq(t.x.block_bytes)
  local halves, others = transposing(operands, possible & alike.across)
  return { halves, others, alike, reshaped }
end

---@param spec table
---@return lg.Op
function copy.op(spec)
  spec.inputs = spec.inputs or { { "x", copy.types, indexed = true } }
  spec.result = spec.result or { types = copy.types, may_be = "x" }
  spec.max_nmse, spec.moves, spec.cases = 0, true, cases
  function spec.rules(rule, t)
    rule.expect(count(t.x.ne):eq(count(t.dst.ne)), "src0 has # elements, and dst has #", count(t.x.ne), count(t.dst.ne))
    -- Values of few bits often fall halfway between two codes, where ggml's quantizers disagree with each other.
    local to = t.dst.type
    rule.require(t.x.type:eq(F32) | to:eq(F32) | to:eq(F16) | to:eq(BF16) | to:eq(I32), "only f32 is quantized")
  end
  function spec.element(_, at, t)
    return t.x:get(at)
  end
  return lg.op(spec)
end

return copy
