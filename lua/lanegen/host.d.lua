---@meta lanegen.host
-- What the sandbox offers in place of files, written in C (gen/script).
local host = {}

---Runs a template file with the given globals. Gives its result, its path as messages show it, and its second result.
---@type fun(path: string, env: table): any, string, any
host.run = nil
---@type fun(name: string): { name: string, width: integer, entries: integer, values: number[] }
host.codebook = nil
---@type fun(name: string): { element_bytes: integer, values: number[] }
host.header_table = nil
---Whether `require` would find this built-in module.
---@type fun(name: string): boolean
host.has_module = nil
---The file and line of the template code that is running.
---@type fun(): string
host.where = nil

return host
