-- The cache on disk, and finding NVRTC. Each run is a process of its own.
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"

-- check(n) runs a kernel that writes n, and report() tells whether the process needed NVRTC.
local PRELUDE = [=[
local CHECK = [[
  local value, device = ...
  local lt = require "luatensor"
  local source = ("__global__ void put(int *x) { *x = %d; }"):format(value)
  local t = lt.empty(1, { dtype = "int32", device = device or "cuda" })
  lt.cuda.kernel(source, "put", { device = device })({ grid = 1, block = 1 }, t)
  assert(t:item() == value)
]]
local check = (loadstring or load)(CHECK)
local function report()
  local maps = assert(io.open "/proc/self/maps")
  io.write(maps:read("*a"):find "libnvrtc" and "compiled" or "cached")
  maps:close()
end
]=]

local function shell(command, ...)
  -- The sanitizer would report the tools' own leaks.
  local output, status = helpers.shell("unset LD_PRELOAD; " .. command:format(...))
  assert.equal(0, status, output)
  return (output:gsub("\n$", ""))
end

local read, write = helpers.read_file, helpers.write_file

local function files_in(folder)
  local paths = {}
  for path in shell("find %s -type f | sort", folder):gmatch "[^\n]+" do
    paths[#paths + 1] = path
  end
  return paths
end

gpu.describe("the kernel cache", function()
  local root, cache, warm

  local function run(expected, script, variables)
    variables = variables or ""
    local prefix = variables:find "^env" and "" or "export LUATENSOR_CACHE_DIR=" .. cache .. "; "
    gpu.assert_prints(expected, PRELUDE .. (script or "check(1) report()"), prefix .. variables)
  end

  -- Puts the entry of check(1) into the cache, and gives its path.
  local function warm_up()
    if not warm then
      run "compiled"
      local path = files_in(cache)[1]
      warm = { name = path:match "[^/]+$", bytes = read(path) }
    end
    shell("mkdir -p %s", cache)
    write(cache .. "/" .. warm.name, warm.bytes)
    return cache .. "/" .. warm.name
  end

  before_each(function()
    root = shell "mktemp -d"
    cache = root .. "/a/cache"
  end)

  after_each(function()
    shell("chmod -R u+w %s && rm -r %s", root, root)
  end)

  it("is private, and spares the next process NVRTC, for generated kernels too", function()
    local script = [[
      check(1)
      assert((lt.tensor({ 1, 2 }):cuda() * 3):cpu()[2] == 6)
      report()
    ]]
    run("compiled", script, "umask 0;")
    assert.equal("d700\nf600", shell("find %s/a -printf '%%y%%m\\n' | sort -u", root))
    run("cached", script)
  end)

  it("can be shipped read-only, and is then left as it is", function()
    warm_up()
    local shipped = root .. "/shipped"
    shell("mv %s %s && chmod -R a=rX %s", cache, shipped, shipped)
    local listing = "find %s -printf '%%p %%T@ %%C@\\n'"
    local before = shell(listing, shipped)
    run("cached", nil, "LUATENSOR_CACHE_DIR=" .. shipped)
    assert.equal(before, shell(listing, shipped))
  end)

  it("lies under XDG_CACHE_HOME, or else under HOME", function()
    warm_up()
    shell("cd %s && mkdir -p xdg/luatensor home/.cache/luatensor", root)
    shell("cp -r %s %s/xdg/luatensor/kernels", cache, root)
    local env = "env LUATENSOR_CACHE_DIR= HOME=" .. root .. "/home XDG_CACHE_HOME="
    run("cached", nil, env .. root .. "/xdg")
    shell("cd %s && mv xdg/luatensor/kernels home/.cache/luatensor", root)
    run("cached", nil, env)
    run("cached", nil, env .. "relative")
  end)

  it("is done without when there is no home, no folder or no room #ulimit", function()
    run("compiled", nil, "env -u LUATENSOR_CACHE_DIR -u XDG_CACHE_HOME -u HOME")
    write(root .. "/a", "not a folder")
    run "compiled"
    os.remove(root .. "/a")
    run("compiled", nil, "ulimit -f 1;")
    assert.same({}, files_in(root))
  end)

  it("does not take one kernel's entry for another's, as colliding hashes would have it", function()
    run("compiled", "check(2) report()")
    local other = files_in(cache)[1]
    assert.not_equal(other, warm_up())
    write(other, warm.bytes)
    run("compiled", "check(2) report()")
  end)

  it("replaces an entry that is damaged, cut short or foreign", function()
    local path, good = warm_up(), warm.bytes
    local middle = math.floor(#good / 4)
    local flipped = string.char((good:byte(middle) + 1) % 256)
    for _, bad in ipairs {
      good:sub(1, middle - 1) .. flipped .. good:sub(middle + 1),
      good:sub(1, -2),
      good:sub(17),
      "",
    } do
      write(path, bad)
      run "compiled"
    end
    shell("rm %s && mkfifo %s", path, path)
    run "compiled"
    run "cached"
  end)

  gpu.it_on_double("compiles afresh when the driver refuses an entry", function()
    warm_up()
    local refusal = 'foreign.double.inject { name = "cuModuleLoadData", code = 200, times = 1 } '
    run("compiled", refusal .. "check(1) report()")
  end)

  gpu.it_on_double("has an entry for each architecture", function()
    warm_up()
    run("compiled", "check(1, 'cuda:1') report()")
    run("cached", "check(1, 'cuda:1') check(1) report()")
  end)

  it("takes threads and processes that write at once", function()
    local path = root .. "/threads.lua"
    write(path, PRELUDE .. [[
      local states = {}
      for i = 1, 3 do
        states[i] = require("native").state():start(CHECK, 1 + i % 2)
      end
      for _, state in ipairs(states) do
        state:join()
        state:close()
      end
    ]])
    local one = ("LUATENSOR_CACHE_DIR=%s timeout 60 $LT_LUA %s || echo failed"):format(cache, path)
    assert.equal("", (helpers.shell(("(%s) & (%s); wait"):format(one, one))))
    assert.equal(2, #files_in(cache))
    run("cached", "check(1) check(2) report()")
  end)

  it("drops its older entries past 256 MiB, and nobody else's files", function()
    shell("mkdir -p %s", cache)
    for name, day in pairs {
      ["0000000000000001.kernel"] = 1,
      ["0000000000000002.kernel.0123456789abcdef"] = 2,
      ["0000000000000003.kernel"] = 20,
      ["notes.kernel"] = 1,
    } do
      local path = cache .. "/" .. name
      shell("truncate -s 100M %s && touch -d 2020-01-%02d %s", path, day, path)
    end
    run "compiled"
    assert.equal("0000000000000003.kernel\nnotes.kernel", shell("cd %s && ls 00000000* n*", cache))
    assert.equal(3, #files_in(cache))
  end)

  describe("with another build or toolkit", function()
    local build = os.getenv "BUILD"

    local function toolkit_home()
      return read(build .. "/built_in.c"):match 'lt_toolkit_home%[%] = "(.-)"'
    end

    -- Gives the variable that loads a copy of the module in which a text is overwritten.
    local function module_without(text)
      local path = read("/proc/self/maps"):match "/%S*/luatensor/core%.so"
      local changed, count = read(path):gsub(text:gsub("%p", "%%%0"), ("_"):rep(#text))
      assert.is_true(count > 0)
      shell("mkdir -p %s/luatensor", root)
      write(root .. "/luatensor/core.so", changed)
      return ("LUA_CPATH='%s/?.so;%s' "):format(root, package.cpath)
    end

    -- Gives the variable that puts the file first on the loader's path, and the file's path.
    local function in_place_of(library)
      local name = shell("echo $LD_LIBRARY_PATH | (IFS=: read dir _; cd $dir; ls %s.so.*)", library)
      write(root .. "/" .. name, "not a library")
      return ("LD_LIBRARY_PATH=%s:$LD_LIBRARY_PATH "):format(root), root .. "/" .. name
    end

    -- An NVRTC that lists one architecture, and is otherwise the stand-in's.
    local function nvrtc_that_knows(architecture)
      local variable, path = in_place_of "libnvrtc"
      write(
        root .. "/list.c",
        ([[
        int nvrtcGetNumSupportedArchs(int *count) { return *count = 1, 0; }
        int nvrtcGetSupportedArchs(int *list) { return *list = %d, 0; }
      ]]):format(architecture)
      )
      local rest = root .. "/rest.so"
      shell("cc -shared -x c /dev/null -o %s", rest)
      shell("cc -shared -fPIC %s/list.c -Wl,--no-as-needed %s -o %s", root, rest, path)
      shell("ln -sf ${LD_LIBRARY_PATH%%%%:*}/%s %s", path:match "[^/]+$", rest)
      return variable
    end

    gpu.it_on_double("needs no toolkit while it is warm, and says what is missing", function()
      warm_up()
      in_place_of "libcublas"
      local script = [[
        check(1)
        raises("NVRTC, which compiles it, is not available: ", check, 2)
        local t = lt.ones(2, 2):cuda()
        raises("matmul: cuBLAS is not available: ", t.matmul, t, t)
        report()
      ]]
      run("cached", script, in_place_of "libnvrtc" .. module_without(toolkit_home()))
    end)

    gpu.it_on_double("misses when a built-in header differs", function()
      warm_up()
      run("compiled", nil, module_without "LT_LIBC_MATH_H")
    end)

    -- The stand-in runs no image of the real NVRTC's, so its refusal shows that there was one.
    gpu.it_on_double("finds NVRTC in the toolkit's folder, and keeps it off the driver", function()
      if helpers.shell("ls " .. toolkit_home() .. "/lib*/libnvrtc.so.* 2>&-") == "" then
        return pending "needs NVRTC in the toolkit's own folder"
      end
      local script = [[
        raises("cuModuleLoadData failed", check, 1)
        assert(foreign.double.calls "cuInit" == 1)
        report()
      ]]
      run("compiled", script, in_place_of "libnvrtc" .. "ASAN_OPTIONS=detect_leaks=0")
    end)

    gpu.it_on_double("keeps PTX for a device newer than NVRTC, and refuses an older one", function()
      local script = [[
        check(1)
        raises("cannot compile for this device, which is sm_75", check, 1, "cuda:1")
        report()
      ]]
      run("compiled", script, nvrtc_that_knows(80))
      local entry = read(files_in(cache)[1])
      assert.matches(".target sm_80", entry, 1, true)
      assert.is_nil(entry:find("\127ELF", 1, true))
    end)
  end)
end)
