local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local raises = helpers.raises

local function validity(handles)
  local valid = {}
  for name, handle in pairs(handles) do
    valid[name] = handle:is_valid()
  end
  return valid
end

local function with_deleter(deleter)
  return lt.from_blob("abcd", { 4 }, { dtype = "uint8", deleter = deleter })
end

describe("scope", function()
  it("passes arguments and results, with their nils", function()
    local function count(...)
      return select("#", ...), ...
    end
    assert.same({ 4, 3, nil, 2 }, { count(lt.scope(count, nil, 2, nil)) })
    assert.equal(0, count(lt.scope(function() end)))
  end)

  it("frees every kind of handle that it made, and no other", function()
    local outer, made = lt.ones(2, 2), nil
    lt.scope(function(argument)
      outer:resize_(10, 10)
      made = { lt.zeros(2), argument[1], outer:clone(), outer:cpu(), outer:storage() }
      made[6], made[7] = with_deleter(), lt.from_shared(outer:share())
      made[8] = outer:unbind()[2]
    end, outer)
    assert.same({ false, false, false, false, false, false, false, false }, validity(made))
    assert.equal(400, outer:storage():nbytes())
  end)

  it("releases the memory before it returns", function()
    local before = helpers.usage()
    lt.scope(function()
      for _ = 1, 100 do
        lt.zeros(1000):t():storage()
      end
    end)
    assert.equal(before.allocated, lt.memory_stats().allocated)
  end)

  it("leaves alone a storage object that was made outside", function()
    local t = lt.zeros(2)
    local storage = t:storage()
    lt.scope(function()
      t:view(2):storage()
    end)
    assert.is_true(storage:is_valid())
  end)

  it("spares what is returned, also in nested, cyclic and keyed tables", function()
    local base
    local view, result = lt.scope(function()
      base = lt.range(1, 4)
      local cyclic = { { deep = { lt.ones(1) } }, [lt.ones(1)] = "key", storage = base:storage() }
      cyclic.self = cyclic
      return base:narrow(1, 3, 2), cyclic
    end)
    assert.is_false(base:is_valid())
    assert.same({ 3, 4 }, view:totable())
    assert.is_true(result[1].deep[1]:is_valid() and result.storage:is_valid())
    for key, value in pairs(result) do
      assert.is_true(value ~= "key" or key:is_valid())
    end
  end)

  it("searches a very deep result, and runs none of its metamethods", function()
    local t
    lt.scope(function()
      t = lt.ones(1)
      local list = { t }
      for _ = 1, 20000 do
        list = { list }
      end
      return setmetatable(list, { __index = error, __pairs = error, __len = error })
    end)
    assert.is_true(t:is_valid())
  end)

  it("passes what is returned to the enclosing scope, and what is kept to nobody", function()
    local made = {}
    lt.scope(function()
      made.returned, made.kept = lt.scope(function()
        made.storage = lt.ones(1):storage():keep()
        return lt.ones(1), lt.ones(1):keep()
      end)
      made.view_of_kept = made.kept:view(1)
      assert.is_true(made.returned:is_valid())
    end)
    local expected = { returned = false, kept = true, storage = true, view_of_kept = false }
    assert.same(expected, validity(made))
  end)

  it("does not adopt an older tensor that an inner scope returns", function()
    local older = lt.ones(1)
    lt.scope(function()
      lt.scope(lt.fill_, older, 2)
    end)
    assert.equal(2, older:item())
  end)

  it("frees on an error, passes it on unchanged, and is over", function()
    for _, failure in ipairs { "text", {}, false } do
      local made
      local succeeded, raised = pcall(lt.scope, function()
        made = { lt.ones(1), lt.ones(1):keep() }
        error(failure, 0)
      end)
      assert.is_false(succeeded)
      assert.equal(failure, raised)
      assert.same({ false, true }, validity(made))
    end
  end)

  it("survives a stack overflow of scopes", function()
    local first
    local function recurse()
      local t = lt.ones(1)
      first = first or t
      lt.scope(recurse)
    end
    raises(function()
      lt.scope(recurse)
    end, "overflow")
    assert.is_false(first:is_valid())
  end)

  it("refuses what cannot be called, at the caller's line", function()
    raises(function()
      lt.scope(lt.ones(1))
    end, "scope_spec.lua:", "scope", "function")
  end)

  it("runs each deleter once, also for what was freed by hand", function()
    local deleted = 0
    local function count()
      deleted = deleted + 1
    end
    lt.scope(function()
      with_deleter(count):free()
      local other = with_deleter(count)
      with_deleter(function()
        other:free()
      end)
    end)
    assert.equal(2, deleted)
  end)

  it("does not own what deleters and allocate make", function()
    local made = {}
    local allocator = lt.allocator {
      allocate = function(nbytes)
        made.arena = lt.zeros(nbytes)
        return made.arena:data_ptr()
      end,
      deallocate = function()
        made.by_deallocate = lt.ones(1)
      end,
    }
    lt.scope(function()
      lt.scope(function()
        with_deleter(function()
          made.by_deleter = lt.scope(lt.ones, 1)
        end):free()
        made.own = lt.zeros({ 1 }, { allocator = allocator })
      end)
    end)
    local expected = { arena = true, by_deallocate = true, by_deleter = true, own = false }
    assert.same(expected, validity(made))
  end)

  it("does not own what another coroutine makes", function()
    local made = {}
    lt.scope(function()
      made.theirs = coroutine.wrap(lt.scope)(lt.ones, 1)
      made.ours = lt.ones(1)
    end)
    assert.same({ theirs = true, ours = false }, validity(made))
  end)

  if _VERSION == "Lua 5.1" and not helpers.ffi then
    it("frees when a yield is refused", function()
      local t
      raises(
        coroutine.wrap(function()
          lt.scope(function()
            t = lt.ones(1)
            coroutine.yield()
          end)
        end),
        "yield"
      )
      assert.is_false(t:is_valid())
    end)
    return
  end

  it("belongs to its coroutine across yields", function()
    local made = {}
    local function start(name)
      local resume = coroutine.wrap(lt.scope)
      resume(function()
        made[name .. 1] = lt.ones(1)
        coroutine.yield()
        made[name .. 2] = lt.ones(1)
      end)
      return resume
    end
    local finish_a, finish_b = start "a", start "b"
    made.main = lt.ones(1)
    finish_a()
    assert.same({ a1 = false, a2 = false, b1 = true, main = true }, validity(made))
    finish_b()
    assert.same({ a1 = false, a2 = false, b1 = false, b2 = false, main = true }, validity(made))
  end)

  it("does not free a storage object that another coroutine has taken too", function()
    local t, resume = lt.ones(1), coroutine.wrap(lt.scope)
    resume(function()
      coroutine.yield(t:storage())
    end)
    local storage = t:storage()
    resume()
    assert.is_true(storage:is_valid())
  end)

  it("leaves its tensors to the collector when its coroutine is abandoned", function()
    local deleted = native.run [[
      coroutine.wrap(lt.scope)(function()
        local t = lt.from_blob("a", {}, { dtype = "uint8", deleter = function() gone = true end })
        coroutine.yield(t)
      end)
      for _ = 1, 3 do collectgarbage() end
      return gone
    ]]
    assert.is_true(deleted)
  end)

  it("frees its own storage objects while another coroutine waits in a scope", function()
    local resume, deleted = coroutine.wrap(lt.scope), false
    resume(coroutine.yield)
    lt.scope(function()
      local t = with_deleter(function()
        deleted = true
      end)
      assert.equal(t:storage(), t:storage())
    end)
    resume()
    assert.is_true(deleted)
  end)
end)
