-- Runs a copy of examples/nginx on a free loopback port, from what `make nginx` unpacks.
local assert = require "luassert"
local ffi = require "ffi"
local helpers = require "spec.support.helpers"

ffi.cdef [[
  typedef struct { uint16_t family; uint8_t port[2], host[4], padding[8]; } inet_address;
  int socket(int domain, int type, int protocol);
  int bind(int socket, const inet_address *address, uint32_t size);
  int getsockname(int socket, inet_address *address, uint32_t *size);
  int close(int descriptor);
]]
local AF_INET, SOCK_STREAM = 2, 1

local nginx = {}
nginx.__index = nginx

nginx.root = helpers.shell('realpath -m "${BUILD:-build}/nginx"'):match "[^\n]+"

local function free_port()
  local address = ffi.new("inet_address", { family = AF_INET, host = { 127, 0, 0, 1 } })
  local socket, size = ffi.C.socket(AF_INET, SOCK_STREAM, 0), ffi.sizeof(address)
  assert.equal(0, ffi.C.bind(socket, address, size))
  assert.equal(0, ffi.C.getsockname(socket, address, ffi.new("uint32_t[1]", size)))
  ffi.C.close(socket)
  return address.port[0] * 256 + address.port[1]
end

-- `timeout` passes signals on, and ends the server even if the specs are killed.
local START = [[
echo $$
root='%s'
export LD_LIBRARY_PATH="$root/usr/lib/$(cc -print-multiarch)"
export LUA_PATH="$root/usr/share/lua/5.1/?.lua;$LUA_PATH"
exec timeout -k 5 120 "$root/usr/sbin/nginx" -p %s -c nginx.conf -e stderr 2>&1
]]

function nginx.start()
  local server = setmetatable({ port = free_port() }, nginx)
  server.prefix = helpers.shell("mktemp -d"):match "%S+"
  helpers.shell("cp examples/nginx/* " .. server.prefix)
  local configuration, listeners = helpers
    .read_file("examples/nginx/nginx.conf")
    :gsub("load_module ", "%0" .. nginx.root:gsub("%%", "%%%%"))
    :gsub("(listen 127%.0%.0%.1:)%d+", "%1" .. server.port)
  assert.equal(1, listeners)
  helpers.write_file(server.prefix .. "/nginx.conf", configuration)
  server.log = assert(io.popen(START:format(nginx.root, server.prefix)))
  server.supervisor = server.log:read "*l"
  return server
end

-- Calls `fn` until it gives a value, for up to 30 seconds.
function nginx.await(what, fn)
  local deadline = os.time() + 30
  repeat
    local result = fn()
    if result then
      return result
    end
    helpers.shell "sleep 0.01"
  until os.time() > deadline
  error("gave up waiting for " .. what, 2)
end

-- The process id, once the port is open.
function nginx:master()
  return nginx.await("nginx to start", function()
    return helpers.shell(("cat %s/nginx.pid"):format(self.prefix)):match "^(%d+)\n"
  end)
end

-- Gives the body and the status.
function nginx:get(target)
  local command = "curl -q -sS --noproxy '*' -m 20 -w '%%{http_code}' 'http://127.0.0.1:%d%s'"
  local output, failure = helpers.shell(command:format(self.port, target))
  assert.equal(0, failure, output)
  return output:sub(1, -4), tonumber(output:sub(-3))
end

-- Gives the error log, which ends only when the master and every worker have exited.
function nginx:stop()
  helpers.shell("kill " .. self.supervisor)
  local log = self.log:read "*a"
  self.log:close()
  helpers.shell("rm -rf " .. self.prefix)
  return log
end

return nginx
