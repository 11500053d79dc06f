---@meta lanegen.core
-- The graph builder, written in C (gen/script/bind).
local core = {}

---@alias lg.Type "void"|"bool"|"int"|"long"|"float"|"global"|"shared"
---@alias lg.Operand lg.Value|number|boolean

---@type table
core.value_metatable = {}

---Checks the operands' types and makes an arithmetic node.
---@type fun(op: string, ...: lg.Operand): lg.Value
core.apply = nil
---Makes any node, unchecked; gen/compiler/graph/graph.h says what `a`, `b` and `data` mean.
---@type fun(op: string, type: lg.Type, width: integer, args: any[], a?: integer, b?: integer, data?: any): lg.Value
core.make = nil
---@type fun(value: lg.Operand, like?: lg.Type): lg.Value
core.value = nil
---The type, and the number of elements.
---@type fun(value: lg.Operand): lg.Type, integer
core.type = nil
---An int's least and greatest value, and the largest power of two that always divides it.
---@type fun(value: lg.Operand): integer, integer, integer
core.range = nil
---The operation, its arguments, and a number that only equal values share.
---@type fun(value: lg.Operand): string, lg.Value[], integer
core.inspect = nil
---Its `a` and `b`, and a lookup's book.
---@type fun(value: lg.Operand): integer, integer, lightuserdata?
core.details = nil
---@type fun(values: lg.Operand[], inputs: lg.Value[], replacements: lg.Operand[]): lg.Value[]
core.substitute = nil
---An int as a variable part and a constant.
---@type fun(value: lg.Operand): lg.Value, integer
core.split_constant = nil
---The low `bits` bits of each value, side by side in one word.
---@type fun(values: lg.Operand[], bits: integer): lg.Value
core.join = nil
---@type fun(bytes: string): lightuserdata
core.keep = nil
---@type fun(name: string, signature: string, constraints?: string): lightuserdata
core.callee = nil
---@type fun(values: number[], width: integer): lightuserdata, lg.Type
core.book = nil
---@type fun(book: lightuserdata): lg.BookWords
core.book_words = nil
---While on, a shift or a division that some operands leave undefined is an error.
---@type fun(on: boolean)
core.strict = nil
---@type fun(kernel: table, body: fun()): userdata
core.trace = nil
---Calls a function that makes pure values alone. They are emitted where they are first used, not where they are made.
---@type fun(make: function, ...: any): any
core.deferred = nil
---See gen/compiler/lower/lower.h.
---@type fun(request: table): table
core.lower = nil
---@type fun(request: table): lg.Path[]
core.paths = nil

return core
