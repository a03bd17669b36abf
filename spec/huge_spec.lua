local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

-- This is slow, so it runs in one pass. LuaJIT's has the FFI paths too.
if os.getenv "LT_LUA" ~= "luajit" or os.getenv "BUILT_FOR" or os.getenv "LT_SANITIZED" then
  return
end

local COLUMNS = 2 ^ 16
local ROWS = 2 ^ 15 + 1
local COUNT, FAR = ROWS * COLUMNS, 2 ^ 31 + 5
local NEEDED_KIB = 6 * 2 ^ 20

local function kib_from(command)
  return tonumber(helpers.shell(command):match "%d+") or math.huge
end

describe("a tensor past 2^31 elements", function()
  if os.getenv "LT_PLATFORM" then
    return pending "too slow under emulation"
  end
  local free = kib_from "grep MemAvailable /proc/meminfo"
  local allowed = kib_from "cat /sys/fs/cgroup/memory.max" / 1024
  if math.min(free, allowed) < NEEDED_KIB then
    return pending "needs 6 GB of free memory"
  end
  local path = files.scratch_folder()
  local t, other, matrix

  -- `t` is 1 everywhere, but for 9 at FAR and 0 at the end.
  setup(function()
    t, other = lt.empty(COUNT, { dtype = "uint8" }), lt.empty(COUNT, { dtype = "uint8" })
    t:fill_(1):set(FAR, 9)
    t[COUNT] = 0
    matrix = t:view(ROWS, COLUMNS)
  end)

  teardown(function()
    t:storage():revoke()
    other:storage():revoke()
  end)

  local function landmarks(u)
    return { u[1], u[5], u[FAR - 1], u[FAR], u[-1] }
  end

  it("is filled, read and viewed", function()
    assert.same({ COUNT, COUNT }, { #t, t:numel() })
    assert.same({ 1, 1, 1, 9, 0 }, landmarks(t))
    assert.same({ 9, 9 }, { matrix:get(ROWS, 5), matrix:t()[5][ROWS] })
    assert.same({ 1, 9, 1 }, t:narrow(1, FAR - 1, 3):totable())
    assert.same({ 1, 9 }, t:slice(1, 5, -1, 2 ^ 31):totable())
    assert.equal(9, t:flip(1)[COUNT - FAR + 1])
    assert.matches("1, 0", tostring(t), 1, true)
  end)

  it("is computed on, eagerly and fused", function()
    assert.same({ 3, 3, 3, 11, 2 }, landmarks(t:add(2, { out = other })))
    lt.fuse(function()
      other:copy_(t * 2 + t)
    end)()
    assert.same({ 3, 3, 3, 27, 0 }, landmarks(other))
  end)

  it("is reduced", function()
    assert.equal(COUNT + 7, t:sum())
    assert.equal(FAR, t:argmax())
    assert.same({ 1, 9 }, matrix:max(2):narrow(1, -2, 2):totable())
  end)

  it("is summed cumulatively", function()
    t:cumsum(1, { dtype = "uint8", out = other })
    assert.same({ 1, 5, 4, 13, 7 }, landmarks(other))
  end)

  it("is copied", function()
    assert.same({ 1, 1, 1, 9, 0 }, landmarks(other:copy_(t)))
    other:view(ROWS, COLUMNS):copy_(matrix:flip(1))
    assert.same({ 1, 9, 1, 1, 1 }, landmarks(other))
  end)

  it("is indexed", function()
    assert.same({ 9, 0 }, t:index_select(1, { FAR, -1 }):totable())
    assert.same({ 0, 9 }, t:gather(1, { COUNT, FAR }):totable())
    other:scatter_(1, { FAR }, 40):index_add_(1, { FAR }, lt.tensor({ 2 }, { dtype = "uint8" }))
    assert.equal(42, other[FAR])
  end)

  it("is saved and loaded", function()
    if kib_from("df --output=avail -k " .. path "") < NEEDED_KIB / 2 then
      return pending "needs 3 GB of free disk"
    end
    other:storage():revoke()
    lt.save(path "t.npy", t)
    other = lt.load(path "t.npy")
    assert.same({ 1, 1, 1, 9, 0 }, landmarks(other))
    local mapped = lt.load(path "t.npy", { mmap = true })
    assert.same({ 1, 1, 1, 9, 0 }, landmarks(mapped))
    mapped:free()
  end)
end)
