-- Files and the system: permissions, links, full disks, locales, bare hosts and large sizes.
local files = require "spec.support.files"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local raises = helpers.raises

describe("files", function()
  local at = files.scratch_folder()

  local function shell(command)
    local output, status = helpers.shell(("cd %s && %s"):format(at "", command))
    assert.equal(0, status, output)
    return output
  end

  local function runs(script, prefix, lua)
    local source = ("local lt, folder = require 'luatensor', %q %s"):format(at "", script)
    local output, status = helpers.run_script(source, (prefix or "") .. " scripts/run-lua", lua)
    assert.equal(0, status, output)
    return output
  end

  before_each(function()
    shell "find . -mindepth 1 -delete"
  end)

  it("keep their permissions and owner, and new ones follow the umask", function()
    runs("lt.save(folder .. 'a.npy', lt.ones(1))", "umask 027;")
    assert.equal("640\n", shell "stat -c %a a.npy")
    for _, mode in ipairs { "600", "666", "754" } do
      local before =
        shell("chown 12:34 a.npy 2>/dev/null; chmod " .. mode .. " a.npy; stat -c %a:%u:%g a.npy")
      lt.save(at "a.npy", lt.ones(2))
      assert.equal(before, shell "stat -c %a:%u:%g a.npy")
    end
    assert.equal("a.npy\n", shell "ls -A")
  end)

  it("are not replaced when read-only, but can be mapped and changed in memory", function()
    lt.save(at "a.npy", lt.ones(1))
    shell "chmod 444 a.npy"
    local as_user = shell "id -u" == "0\n" and "setpriv --bounding-set=-dac_override" or ""
    local output = runs(
      [[print(pcall(lt.save, folder .. "a.npy", lt.zeros(1)))
        print(pcall(lt.from_file, folder .. "a.npy", { 1 }, { shared = true }))
        lt.from_file(folder .. "a.npy", { 1 }, { shared = true, readonly = true })
        print(lt.load(folder .. "a.npy", { mmap = true }):add_(1):item())]],
      as_user
    )
    assert.matches("cannot write: Permission denied.*cannot open: Permission denied\n2\n", output)
  end)

  it("are saved through links, even to a file that is yet to be made", function()
    shell "mkdir sub && ln -s sub/b a.npy && ln -s ../c sub/b && ln -s $PWD/sub/real c"
    for value = 1, 2 do
      lt.save(at "a.npy", lt.full({}, value))
      assert.equal(value, lt.load(at "sub/real", { format = "npy" }):item())
    end
    assert.equal("./sub/real\n", shell "find . -type f")
    shell "ln -s loop.npy loop.npy"
    raises(function()
      lt.save(at "loop.npy", lt.ones(1))
    end, "Too many levels of symbolic links")
  end)

  it("may have any name that the system allows", function()
    for _, name in ipairs { ("n"):rep(251), 'größe 100%s "$(x)"\n\255' } do
      lt.save(at(name .. ".npy"), lt.ones(1))
      assert.equal(1, lt.load(at(name .. ".npy")):item())
    end
  end)

  it("are not folders or pipes, and none of those is replaced or waited for", function()
    shell "mkdir folder.npy && mkfifo pipe.npy"
    local causes = { ["folder.npy"] = "Is a directory", ["pipe.npy"] = "not a regular file" }
    for name, cause in pairs(causes) do
      for _, call in ipairs {
        { lt.save, lt.ones(1) },
        { lt.load },
        { lt.from_file, { 1 } },
        { lt.from_file, { 1 }, { shared = true } },
      } do
        raises(function()
          call[1](at(name), call[2], call[3])
        end, name, cause)
      end
    end
    assert.equal("folder.npy/\npipe.npy|\n", shell "ls -AF")
  end)

  it("leave no descriptor open", function()
    local function descriptors()
      return helpers.shell(("ls /proc/%d/fd"):format(files.read("/proc/self/stat"):match "%d+"))
    end
    local before = select(2, descriptors():gsub("\n", ""))
    files.write(at "bad.npy", "no")
    for _ = 1, 20 do
      lt.save(at "a.npy", lt.ones(1))
      lt.load(at "a.npy", { mmap = true })
      assert.is_false(pcall(lt.load, at "bad.npy") or pcall(lt.from_file, at "bad.npy", { 9 }))
    end
    assert.is_true(select(2, descriptors():gsub("\n", "")) <= before + 1) -- the shell's own pipe
  end)

  local TOO_LARGE = [[
    lt.save(folder .. "a.npy", lt.ones(3))
    for _, t in ipairs { lt.ones(2 ^ 18), lt.ones(1):expand(2 ^ 18), lt.ones(1):expand(2 ^ 24) } do
      print(select(2, pcall(lt.save, folder .. "a.npy", t)))
      print(select(2, pcall(lt.save, folder .. "new.safetensors", { t = t })))
    end
    print(select(2, pcall(lt.from_file, folder .. "shared", { 2 ^ 18 }, { shared = true })))
    print(lt.load(folder .. "a.npy"):sum(), io.popen("ls -A " .. folder):read "*a")]]

  local function assert_nothing_lost(output, cause)
    assert.equal(7, select(2, output:gsub(cause, "")), output)
    assert.matches("\n3\ta.npy\n\n$", output)
  end

  it("lose nothing past the limit on a file's size, and raise no signal #ulimit", function()
    assert_nothing_lost(runs(TOO_LARGE, "ulimit -f 100;"), "File too large")
  end)

  it("lose nothing on a full disk, where a shared mapping does not fault", function()
    local mount = "mount -t tmpfs -o size=128k none " .. at ""
    local on_small_disk = ([[unshare -rm sh -c '%s && "$@"' -]]):format(mount)
    if select(2, helpers.shell(on_small_disk .. " true")) ~= 0 then
      return pending "needs a mount namespace"
    end
    assert_nothing_lost(runs(TOO_LARGE, on_small_disk), "No space left on device")
    local output = runs(
      [[os.execute("truncate -s 1M " .. folder .. "holes")
        print(pcall(lt.from_file, folder .. "holes", { 2 ^ 18 }, { shared = true }))]],
      on_small_disk
    )
    assert.matches("cannot map: No space left on device", output)
  end)

  for _, lua in ipairs { "luajit", "lua5.4" } do
    it("are mapped without being read, at 1 TB, on " .. lua, function()
      local text = '{"a":{"dtype":"U8","shape":[%.0f],"data_offsets":[0,%.0f]},'
        .. '"b":{"dtype":"U8","shape":[2],"data_offsets":[%.0f,%.0f]}}'
      local size = 2 ^ 40
      files.write(at "a.safetensors", files.safetensors(text:format(size, size, size, size + 2)))
      local dict = "{'descr':'|u1','fortran_order':False,'shape':(1048576,1048576)}"
      files.write(at "a.npy", files.npy(dict))
      shell "truncate -s +1T a.npy a.safetensors && printf 'hi' >>a.safetensors"
      runs(
        [[local function resident()
            return tonumber(io.open("/proc/self/status"):read("*a"):match "VmRSS:%s*(%d+)")
          end
          local before = resident()
          local named = lt.load(folder .. "a.safetensors", { mmap = true })
          local t = lt.load(folder .. "a.npy", { mmap = true })
          assert(resident() - before < 2048 and lt.memory_stats().allocated == 0)
          assert(named.b:tobytes() == "hi" and named.a:numel() == 2 ^ 40)
          assert(t:set(-1, -1, 5):get(-1, -1) == 5)]],
        "",
        lua
      )
    end)

    it("need neither io, os nor debug, and no format is loaded until used, on " .. lua, function()
      local output, status = helpers.run_script(
        ([[for _, name in ipairs { "io", "os", "debug" } do _G[name], package.loaded[name] = nil end
          local lt, path = require "luatensor", %q
          assert(not package.loaded["luatensor.header"])
          lt.save(path .. ".npy", lt.ones(2))
          assert(not package.loaded.dkjson)
          lt.save(path .. ".safetensors", { t = lt.load(path .. ".npy") })
          assert(lt.load(path .. ".safetensors").t:sum() == 2)]]):format(at "a"),
        "scripts/run-lua",
        lua
      )
      assert.equal(0, status, output)
    end)
  end

  it("name dkjson, each time, when it is missing", function()
    local output = runs [[
      package.path = package.path:match "^[^;]*"
      for _ = 1, 2 do print(pcall(lt.save, folder .. "a.safetensors", { t = lt.ones(1) })) end]]
    assert.equal(2, select(2, output:gsub("luarocks install dkjson", "")), output)
  end)

  it("are the same in a locale with a decimal comma and its own alphabet", function()
    shell "localedef -i de_DE -f ISO-8859-1 ./de_DE"
    for _, lua in ipairs { "luajit", "lua5.4" } do
      runs(
        [[local t = lt.ones(1200, 2)
          local function bytes_in(locale)
            assert(os.setlocale(locale))
            local npy, named, odd = folder .. "a.npy", folder .. "a.safetensors", "ä\194\133"
            lt.save(npy, t)
            lt.save(named, { a = t, B = t, [odd] = t }, { metadata = { x = "0.5" } })
            local loaded, metadata = lt.load(named)
            assert(loaded[odd]:equal(lt.load(npy)) and metadata.x == "0.5")
            return io.open(npy):read "*a" .. io.open(named):read "*a"
          end
          assert(bytes_in "de_DE" == bytes_in "C")]],
        "LOCPATH=" .. at "",
        lua
      )
    end
  end)

  it("are refused past the limits on a header, when read and when written", function()
    local path = at "a.safetensors"
    raises(function()
      lt.save(path, {}, { metadata = { a = ("x"):rep(2 ^ 24) } })
    end, "but the limit is 16777216")
    files.write(path, files.safetensors('{"a":[' .. ("0,"):rep(2000000) .. "0]}"))
    raises(function()
      lt.load(path)
    end, "more JSON values than the limit of 2000000")
  end)
end)
