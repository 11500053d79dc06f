-- Hopper's warpgroup products, and the two kinds of copy that keep them fed.
local k = require "lanegen.kernel"
local mbarrier = require "targets.common.mbarrier"

local assembly = mbarrier.assembly
local WAVE, BAND, SLAB, DEPTH = 32, 8, 64, 16 -- the 128-byte swizzle repeats every 8 tokens by 64 values
local ATOM_BYTES = BAND * SLAB * 2
local FEED_BYTES, LEAVERS_AT = 96, 64

local fill = assembly("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$3], $2; "
  .. "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1], $2, [$3];",
  "void(i32,i64,i32,i32)", "r,l,r,r")
local count_around = assembly("atom.relaxed.cta.shared.inc.u32 $0, [$1], $2;", "i32(i32,i32)", "=r,r,r")
local copy_here = k.effect("mov.b32 $0, $1;", "i32(i32)", "=r,r")
-- With a policy, ptxas 13.0 makes an illegal instruction of an address that it can split into a uniform register and
-- the rest. It cannot see through an xor with %tid.y, which is zero since workgroups have one dimension.
local copy_with_policy = assembly("{ .reg .pred skips; .reg .u32 to; not.pred skips, $2; mov.u32 to, %tid.y; "
  .. "xor.b32 to, to, $0; cp.async.cg.shared.global.L2::cache_hint [to], [$1], 16, skips, $3; }",
  "void(i32,i64,i1,i64)", "r,l,b,l")
local await_fill = mbarrier.waiter "try_wait"

---@param first integer
---@param count integer
---@param prefix string
---@return string
local function numbered(first, count, prefix)
  return table.concat(k.map(count, function(i)
    return prefix .. first + i
  end), ",")
end

---Assembly that changes the sums in place. They are its first operands, and `inputs` follow from twice their count on.
---@param text string
---@param sums lg.List
---@param inputs lg.List ints and longs
---@return lg.List sums
local function on_sums(text, sums, inputs)
  local types, constraints = ("f32"):rep(#sums, ","), ("=f,"):rep(#sums) .. numbered(0, #sums, "")
  for _, input in ipairs(inputs) do
    local is_long = k.type(input) == "long"
    types, constraints = types .. (is_long and ",i64" or ",i32"), constraints .. (is_long and ",l" or ",r")
  end
  return k.elements(assembly(text, ("s%df32(%s)"):format(#sums, types), constraints)(table.unpack(sums .. inputs)))
end

---@type lg.WideMatrix
local wide_matrix = {
  waves = 4,
  band = BAND,
  alignment = ATOM_BYTES,
  chunk_offset = function(token, chunk, depth)
    local atom = token // BAND * (depth // SLAB) + chunk // 8
    return atom * ATOM_BYTES + token % BAND * (2 * SLAB) + (chunk ~ token) % 8 * 16
  end,
  -- PTX forbids writing a running product's registers. A pair may have been loaded long before its product, so it is
  -- copied here, after the wait that retired the last product to use the copy.
  operand = copy_here,
  multiply = function(product, stage, sums)
    local swizzle, band_bytes = 1 << 62, BAND * product.depth * 2
    local text, inputs = { "wgmma.fence.sync.aligned;" }, k.list {}
    local top, bottom = product.lines[1], product.lines[2]
    for pair = 1, #top, 2 do
      local depth = product.first + pair // 2 * DEPTH
      local address = (k.int(stage) >> 4) + (depth // SLAB * ATOM_BYTES + depth % SLAB * 2 >> 4)
      local first = 2 * #sums + #inputs
      text[#text + 1] = ("wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s {%s}, {%s}, $%d, 1, 1, 1, 0;")
        :format(2 * #sums, product.kind, product.kind, numbered(0, #sums, "$"), numbered(first, 4, "$"), first + 4)
      local descriptor = k.long(address + (1 << 16)) | k.value(swizzle | band_bytes >> 4 << 32, "long")
      inputs = inputs .. k.list { top[pair], bottom[pair], top[pair + 1], bottom[pair + 1], descriptor }
    end
    text[#text + 1] = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;"
    return on_sums(table.concat(text, "\n\t"), sums, inputs)
  end,
  -- By PTX's rules a product may run across a loop's end, but ptxas 13.0 then gives its registers to other values.
  finish = function(sums)
    return on_sums("wgmma.wait_group.sync.aligned 0;", sums, k.list {})
  end,
}

---@type lg.Copies
local copies = {
  start = assembly("cp.async.cg.shared.global.L2::256B [$0], [$1], 16;", "void(i32,i64)", "r,l"),
  start_when = assembly("@$0 cp.async.cg.shared.global.L2::256B [$1], [$2], 16;", "void(i1,i32,i64)", "b,r,l"),
  start_part = assembly("cp.async.cg.shared.global [$0], [$1], 16, $2;", "void(i32,i64,i32)", "r,l,r"),
  start_if = assembly("{ .reg .pred skips; not.pred skips, $2; cp.async.cg.shared.global [$0], [$1], 16, skips; }",
    "void(i32,i64,i1)", "r,l,b"),
  start_once_if = function(to, from, condition)
    copy_with_policy(to, from, condition, mbarrier.evict_first())
  end,
  commit = assembly("cp.async.commit_group;", "void()", ""),
  wait = assembly("cp.async.wait_group $0;", "void(i32)", "n"),
}

---The last wave to leave a stage refills it. So no wave is spent on copying, and none ever waits for a stage to empty.
---@param target lg.Target
---@param spec lg.FeedSpec
---@return lg.Feed
local function feed(target, spec)
  local thread = target.thread()
  local function load(index)
    local slot, from = index % spec.depth, k.long(spec.source) + k.long(index) * spec.bytes
    fill(spec.memory + slot * spec.stage_bytes, from, spec.bytes, spec.control + slot * 8)
  end
  k.when(thread:lt(spec.depth), function()
    mbarrier.init(spec.control + thread * 8, 1)
    k.store(spec.control + thread * 4 + LEAVERS_AT, 0)
    mbarrier.order_before_copies()
  end)
  return {
    start = function()
      k.when(thread:lt(spec.count:min(spec.depth)), function()
        load(thread)
      end)
      mbarrier.converge(-1)
    end,
    acquire = function(index)
      await_fill(spec.control + index % spec.depth * 8, index // spec.depth % 2)
      return spec.memory + index % spec.depth * spec.stage_bytes
    end,
    release = function(index)
      k.when((thread % WAVE):eq(0) & k.below(index, (spec.count - spec.depth):max(0)), function()
        local before = count_around(spec.control + index % spec.depth * 4 + LEAVERS_AT, spec.waves - 1)
        k.when(before:eq(spec.waves - 1), function()
          load(index + spec.depth)
        end)
      end)
      mbarrier.converge(-1)
    end,
  }
end

---@param target table completed with what `direct` kernels need
return function(target)
  target.wide_matrix, target.copies, target.feed_bytes = wide_matrix, copies, FEED_BYTES
  function target.feed(spec)
    return feed(target, spec)
  end
  function target.release_memory()
    mbarrier.order_before_copies()
    target.barrier()
  end
end
