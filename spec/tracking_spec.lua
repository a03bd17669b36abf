local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

local FILE = debug.getinfo(1, "S").source:sub(2)

local function here()
  return debug.getinfo(2, "l").currentline
end

local function entry(nbytes, line)
  return { nbytes = nbytes, device = "cpu", file = FILE, line = line }
end

describe("the leak report", function()
  before_each(function()
    lt.track_allocations(true)
  end)

  after_each(function()
    lt.track_allocations(false)
    helpers.collect()
    assert.same({}, lt.live_storages())
  end)

  it("gives each live storage once, oldest first, with its size and line", function()
    local a, first = lt.zeros(10), here()
    local view = a:narrow(1, 2, 3)
    local b, second = view + 1, here()
    local c, third = lt.from_blob("abcd", { 4 }, { dtype = "uint8" }), here()
    assert.same({ entry(40, first), entry(12, second), entry(4, third) }, lt.live_storages())
    a:free()
    b:resize_(100)
    c:storage():revoke()
    assert.same({ entry(40, first), entry(400, second) }, lt.live_storages())
    view:free()
    b:free()
    assert.same({}, lt.live_storages())
  end)

  it("lists only what was made while it was on", function()
    local a, line = lt.zeros(1), here()
    lt.track_allocations(false)
    local b = lt.zeros(2)
    assert.same({ entry(4, line) }, lt.live_storages())
    assert.equal(3, #a + #b)
  end)

  it("names the script's line through wrappers, scopes, pcall and compiled loops", function()
    local a, kept, lines = lt.ones(2), {}, {}
    for i = 1, 900, 3 do
      kept[i], lines[i] = a:add(a), here()
      kept[i + 1], lines[i + 1] = lt.scope(lt.neg, a), here()
      kept[i + 2], lines[i + 2] = select(2, pcall(lt.mul, a, 2)), here()
    end
    local report = lt.live_storages()
    assert.equal(#kept + 1, #report)
    for i, line in ipairs(lines) do
      assert.same(entry(8, line), report[i + 1])
    end
  end)

  it("lists the results of a fused function, and not its temporaries", function()
    local a, escaped = lt.ones(2), {}
    local line = here() + 3
    local result = lt.fuse(function(x)
      escaped[1] = x + 1
      local product = escaped[1] * 2
      return product
    end)(a)
    assert.same({ entry(8, line - 4), entry(8, line) }, lt.live_storages())
    assert.equal(4, result[1])
  end)

  it("keeps a storage that only a token or another thread holds", function()
    local t, line = lt.zeros(3), here()
    local token, other = t:share(), native.state()
    t:free()
    assert.same({ entry(12, line) }, lt.live_storages())
    assert.equal(0, other:run("t = lt.from_shared(...); return #lt.live_storages()", token))
    assert.same({ entry(12, line) }, lt.live_storages())
    other:start("t:free()"):join()
    assert.same({}, lt.live_storages())
    other:close()
  end)

  it("lets tracked memory outlive its state", function()
    local t = lt.from_shared(native.run "lt.track_allocations(true); return lt.ones(3):share()")
    assert.equal(6, t:resize_(9):sum() * 2)
  end)

  it("gives a long path whole, and a question mark where there is no Lua", function()
    local path = ("folder/"):rep(30) .. "script.lua"
    local source = "\nlocal t = (...).ones(1); return t"
    local t = (rawget(_G, "loadstring") or load)(source, "@" .. path)(lt)
    local u = coroutine.wrap(lt.scope)(lt.ones, 2)
    assert.same({
      { nbytes = 4, device = "cpu", file = path, line = 2 },
      { nbytes = 8, device = "cpu", file = "?", line = 0 },
    }, lt.live_storages())
    assert.equal(3, #t + #u)
  end)

  it("takes only a boolean", function()
    helpers.raises(lt.track_allocations, "track_allocations: expected true or false, got nil")
  end)
end)
