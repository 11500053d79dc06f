-- A workgroup's place in the op. The rows of a KV head are the pairs of a token and a query head that read it, token by
-- token. A workgroup takes some of those rows, of one sequence, and one split of the keys.
local cache = require "kernels.attention.cache"
local k = require "lanegen.kernel"
local weights = require "kernels.common.weights"

---What a kernel is compiled for. It also takes smaller heads, which it pads, and any number of rows and keys.
---@class lg.AttentionShape
---@field name string
---@field key_size integer
---@field value_size integer
---@field value_kind lg.HalfKind
---@field threads integer
---@field fetchers? integer further threads, which only fetch. They count from 0 again
---@field rows integer in a workgroup
---@field keys integer in a tile
---@field resident integer workgroups on a compute unit, which the splits are to reach

---@class lg.AttentionGroup
---@field target lg.Target
---@field shape lg.AttentionShape
---@field a table<string, lg.Value>
---@field memory table<string, lg.Value>
---@field thread lg.Value
---@field lane lg.Value
---@field wave lg.Value
---@field sequence lg.Value
---@field kv_head lg.Value
---@field row_group lg.Value
---@field split lg.Value
---@field rows lg.Value that exist
local Group = {}
Group.__index = Group

---@param plan lg.Plan
---@return lg.Expression rows of one KV head
function Group.all_rows(plan)
  local q = plan.operands.q
  return q.ne1 * (q.ne2 // plan.operands.keys.ne2)
end

---@param plan lg.Plan
---@param rows integer in a workgroup
---@return lg.Expression count of workgroups for each split
function Group.count(plan, rows)
  return Group.all_rows(plan):ceildiv(rows) * plan.operands.keys.ne2 * plan.operands.q.ne3
end

---A dispatch with the arguments by which a group finds its rows and their mask.
---@param plan lg.Plan
---@param shape lg.AttentionShape
---@return table spec
function Group.arguments(plan, shape)
  local q, keys, mask = plan.operands.q, plan.operands.keys, plan.operands.mask
  return {
    buffers = { mask = mask },
    ints = {
      tokens = q.ne1, ratio = q.ne2 // keys.ne2, kv_heads = keys.ne2, length = keys.ne1,
      row_groups = Group.all_rows(plan):ceildiv(shape.rows), mask_heads = mask.ne2, mask_sequences = mask.ne3,
    },
    longs = { mask_step1 = mask.nb1, mask_step2 = mask.nb2, mask_step3 = mask.nb3 },
  }
end

---Completes the dispatch of a kernel that attends.
---@param plan lg.Plan
---@param shape lg.AttentionShape
---@param sources { q: lg.PlanOperand, keys: lg.PlanOperand, values: lg.PlanOperand }
---@param splits lg.Expression
---@param layout lg.MemoryLayout
---@param body fun(group: lg.AttentionGroup)
---@return lg.Dispatch
function Group.attending(plan, shape, sources, splits, layout, body)
  local spec, target = Group.arguments(plan, shape), plan.target
  local q, keys, values = sources.q, sources.keys, sources.values
  spec.object, spec.threads, spec.shared = shape.name, shape.threads + (shape.fetchers or 0), layout.bytes
  spec.grid = { spec.ints.row_groups * spec.ints.kv_heads, splits, plan.dst.ne3 }
  spec.buffers.q, spec.buffers.k, spec.buffers.v = q, keys, values
  spec.ints.key_size, spec.ints.k_step1, spec.ints.v_step1 = q.ne0, keys.nb1, values.nb1
  for name, operand in pairs { q = q, k = keys, v = values } do
    spec.longs[name .. "_step2"], spec.longs[name .. "_step3"] = operand.nb2, operand.nb3
  end
  spec.ints.mask_in_words = weights.aligned(plan.operands.mask, 4)
  spec.longs.q_step1 = q.nb1
  spec.floats = { scale = plan.scale, max_bias = plan.max_bias, softcap = plan.softcap }
  function spec.body(a)
    local kv_head = target.uniform(target.workgroup(1) // a.row_groups:max(1))
    body(Group.new {
      target = target, shape = shape, a = a, memory = layout:at(a.shared),
      -- Under a causal mask later rows have more to do, so they start first.
      kv_head = kv_head, row_group = (kv_head + 1) * a.row_groups - 1 - target.workgroup(1),
      split = target.workgroup(2), sequence = target.workgroup(3),
    })
  end
  return spec
end

---@param group table all but what follows from the thread and the row group
---@return lg.AttentionGroup
function Group.new(group)
  local target, shape, a = group.target, group.shape, group.a
  group.thread = target.thread() % shape.threads
  group.lane, group.wave = group.thread % target.wave, target.uniform(group.thread // target.wave)
  group.rows = (a.tokens * a.ratio - group.row_group * shape.rows):min(shape.rows)
  return setmetatable(group, Group)
end

---@param row lg.Operand among the workgroup's; those past the last repeat it
---@return lg.Value token
---@return lg.Value head
function Group:locate(row)
  local index = self.row_group * self.shape.rows + (self.rows - 1):min(row)
  local token = index // self.a.ratio:max(1)
  return token, (self.kv_head - token) * self.a.ratio + index
end

---@return lg.Value condition
function Group:has_mask()
  return self.a.mask_heads:gt(0)
end

---@param token lg.Value
---@param head lg.Value
---@return lg.Value offset a long, from the mask's start to their row
function Group:mask_offset(token, head)
  local a = self.a
  return token * a.mask_step1 + head % a.mask_heads:max(1) * a.mask_step2
    + self.sequence % a.mask_sequences:max(1) * a.mask_step3
end

---The same group, for code in a loop. What it derives from the thread's index is computed there, and not kept in
---registers throughout.
---@return lg.AttentionGroup
function Group:afresh()
  local thread = self.target.afresh(self.thread) % self.shape.threads
  return setmetatable({ thread = thread, lane = thread % self.target.wave }, { __index = self })
end

---Addresses in a tile of K or V. Keys past the last repeat it.
---@param name "k"|"v"
---@param first lg.Value the tile's first key, the same in every lane
---@return lg.Value start of its first row
---@return fun(key: lg.Value, further: lg.Operand, byte: lg.Value): lg.Value offset of a byte of key `key + further`.
---Calls that differ only in `further` share most of their arithmetic
function Group:tile(name, first)
  local a, stride = self.a, self.a[name .. "_step1"]
  local rows = a[name] + (self.kv_head * a[name .. "_step2"] + self.sequence * a[name .. "_step3"])
  local last_row = (a.length - 1 - first):min(self.shape.keys - 1) * stride
  return self.target.pin_uniform(rows + k.long(first) * stride), function(key, further, byte)
    return (self.target.pin(key * stride + byte) + further * stride):min(self.target.pin(last_row + byte))
  end
end

---Starts copies from a tile of K or V to workgroup memory. Keys past the last, and chunks past the head's end, become
---zeros.
---@param name "k"|"v"
---@param first lg.Value the tile's first key, the same in every lane
---@param key lg.Value this thread's first
---@param chunk lg.Value the same
---@return fun(to: lg.Value, further_keys: lg.Operand, further_chunks: lg.Operand) copy
function Group:copier(name, first, key, chunk)
  local a, stride = self.a, self.a[name .. "_step1"]
  local start, size = self:tile(name, first) + (key * stride + chunk * 16), name == "k" and a.key_size or a.value_size
  return function(to, further_keys, further_chunks)
    self.target.copies.start_if(to, start + further_keys * stride + further_chunks * 16,
      (a.length - first - key):gt(further_keys) & ((chunk + further_chunks) * cache.CHUNK):lt(size))
  end
end

return Group
