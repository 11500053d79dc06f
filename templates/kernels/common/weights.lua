-- What every kernel assumes of a tensor in a format.
local weights = {}

---@param operand lg.PlanOperand
---@param bytes integer a power of two
---@param rows? integer that share their blocks
---@return lg.Expression condition every row, or group of them, starts at a multiple of those bytes
function weights.aligned(operand, bytes, rows)
  local step = rows and rows > 1 and operand.nb1 * rows or operand.nb1
  return ((operand.align | step | operand.nb2 | operand.nb3) % bytes):eq(0)
end

---@param plan lg.Plan
---@param operand lg.PlanOperand
---@param format lg.Format
function weights.require_layout(plan, operand, format)
  plan:require(operand.absent | operand.nb0:eq(format.block_bytes),
    ("the blocks of a row of %s are not contiguous"):format(operand.buffer))
  if format.rows > 1 then
    local row_bytes = operand.ne0 // format.block_weights * format.block_bytes + format.header_bytes
    plan:require(operand.absent | operand.nb1:eq(row_bytes) & (operand.ne1 % format.rows):eq(0),
      ("the rows of %s are not whole groups of %d, with no gaps"):format(operand.buffer, format.rows))
  end
  plan:require(weights.aligned(operand, format.alignment, format.rows),
    ("the rows of %s are not aligned to %d bytes"):format(operand.buffer, format.alignment))
  plan:require(operand.ne0:le(1 << 24), ("the rows of %s are longer than 2^24"):format(operand.buffer))
end

return weights
