-- Headless Neovim, with a home of its own and no way to luatensor but a LuaRocks tree.
local assert = require "luassert"
local helpers = require "spec.support.helpers"

local neovim = {}

local SCRIPT = [[
set -e
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
mkdir -p "$home/.config/nvim/plugin"
cp %s "$home/.config/nvim/plugin"
cd "$home"
unset LUA_PATH LUA_CPATH
eval "$(luarocks --lua-version 5.1 --tree %s path)"
timeout 60 env -i HOME="$home" LUA_PATH="$LUA_PATH" LUA_CPATH="$LUA_CPATH" \
  "$(command -v nvim)" --headless %s -c '%s' -c 'silent write' -c quit </dev/null
]]

-- Runs an Ex command on `text`. Gives the text as it was saved, and Neovim's messages.
function neovim.edit(tree, plugin, text, command)
  local path = os.tmpname()
  helpers.write_file(path, text)
  local messages, status = helpers.shell(SCRIPT:format(plugin, tree, path, command))
  local edited = helpers.read_file(path)
  os.remove(path)
  assert.equal(0, status, messages)
  return edited, messages
end

return neovim
