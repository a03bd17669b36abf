-- The real lua-language-server, on a user's project that has only an installed tree to go by.
local helpers = require "spec.support.helpers"
local json = require "dkjson"

local SERVER = os.getenv "LANGUAGE_SERVER"

local PRELUDE = 'local lt = require "luatensor"\n'

-- Each line, and what the server must say of it.
local MISUSES = {
  { "lt.zeroes(3)", "undefined-field" },
  { "lt.ones(3):narow(1, 1, 1)", "undefined-field" },
  { "lt.ones(3):narrow(1, 1)", "missing-parameter" },
  { 'lt.ones(3):narrow("rows", 1, 1)', "param-type-mismatch" },
  { "lt.ones(3):exp_(1)", "redundant-parameter" },
  { 'lt.full({ 3 }, 1, { dtype = "float" })', "assign-type-mismatch" },
  { "local _ = (lt.ones(3) * 2):storage():revok()", "undefined-field" },
  { "lt.cuda.stream():wait(3)", "param-type-mismatch" },
}

describe("lua-language-server", function()
  local root

  local function command(options)
    return ("%s --logpath=%s/log --metapath=%s/meta %s"):format(SERVER, root, root, options)
  end

  local function new_project(name)
    local project = root .. "/" .. name
    helpers.shell("mkdir " .. project)
    local settings = {
      ["runtime.version"] = "LuaJIT",
      ["workspace.library"] = { root .. "/share/lua/5.1" },
    }
    helpers.write_file(project .. "/.luarc.json", json.encode(settings))
    return project
  end

  setup(function()
    root = helpers.shell("mktemp -d"):match "%S+"
    local install = "MAKEFLAGS= make install-types LUA=luajit PREFIX=%s && cp -r lua/* %s"
    local output, status = helpers.shell(install:format(root, root .. "/share/lua/5.1"))
    assert.equal(0, status, output)
  end)

  teardown(function()
    helpers.shell("rm -rf " .. root)
  end)

  it("flags each misuse, and nothing in the manual's samples", function()
    local project, lines, expected = new_project "checked", {}, {}
    for i, misuse in ipairs(MISUSES) do
      lines[i], expected[i] = misuse[1], ("misuses.lua:%d %s"):format(i + 1, misuse[2])
    end
    helpers.write_file(project .. "/misuses.lua", PRELUDE .. table.concat(lines, ";\n"))
    for sample in require("spec.support.manual").samples "lua" do
      local name = ("%s/%s-%d.lua"):format(project, sample.page:match "([^/]*)%.md", sample.number)
      helpers.write_file(name, PRELUDE .. sample.code)
    end

    local report, found = root .. "/report.json", {}
    local output = helpers.shell(
      command(("--check=%s --check_format=json --check_out_path=%s"):format(project, report))
    )
    for uri, problems in pairs(assert(json.decode(helpers.read_file(report)), output)) do
      for _, problem in ipairs(problems) do
        local line = problem.range.start.line + 1
        found[#found + 1] = ("%s:%d %s"):format(uri:match "[^/]*$", line, problem.code)
      end
    end
    table.sort(found)
    table.sort(expected)
    assert.equal(table.concat(expected, "\n"), table.concat(found, "\n"))
  end)

  it("completes functions, methods, options and dtypes", function()
    local project, requests = new_project "edited", root .. "/requests"
    helpers.shell("mkfifo " .. requests)
    local from = assert(io.popen("timeout 120 " .. command("--stdio <" .. requests)))
    local to = assert(io.open(requests, "w"))
    finally(function()
      to:close()
      from:close()
    end)

    local function send(message)
      local text = json.encode(message)
      assert(to:write(("Content-Length: %d\r\n\r\n%s"):format(#text, text)))
      to:flush()
    end

    local function call(method, params)
      send { id = method, method = method, params = params }
      while true do
        local length = assert(from:read(), "the server has ended"):match "%d+"
        from:read()
        local reply = json.decode(from:read(tonumber(length)))
        if reply.id == method then
          return reply.result
        end
      end
    end

    local function offers(line, wanted)
      local document = { uri = ("file://%s/%d.lua"):format(project, #line), version = 1 }
      document.text = PRELUDE .. line
      send { method = "textDocument/didOpen", params = { textDocument = document } }
      local place = { textDocument = document, position = { line = 1, character = #line } }
      call("textDocument/documentSymbol", place) -- answered once the library has been read
      local result, labels = call("textDocument/completion", place), {}
      for _, item in ipairs(assert(result, line).items) do
        labels[item.label:match "[%w_]+" or ""] = true
      end
      for word in wanted:gmatch "%S+" do
        assert(labels[word], ("%s does not offer %s"):format(line, word))
      end
    end

    call("initialize", { rootUri = "file://" .. project, capabilities = { general = {} } })
    send { method = "initialized", params = {} }
    offers("lt.f", "full from_blob flatten floor")
    offers("lt.cuda.stream():", "synchronize wait")
    offers("local t = (lt.rand(3, 3) * 2):t():s", "sigmoid_ sum storage slice")
    offers("lt.full({ 3 }, 1, { d", "dtype device")
    offers("lt.full({ 3 }, 1, { dtype = ", "bfloat16 uint8")
    call "shutdown"
    send { method = "exit" }
  end)
end)
