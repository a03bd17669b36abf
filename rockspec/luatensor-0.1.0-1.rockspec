rockspec_format = "3.0"
package = "luatensor"
version = "0.1.0-1"

-- The archive that `make rock` packs beside this file. `make rockspec` names a git URL instead.
source = { url = "file://luatensor-0.1.0.tar.gz" }

description = {
  summary = "Tensors for Lua that share memory safely with hosts, C libraries and GPUs",
  license = "MIT",
}

supported_platforms = { "linux" }
dependencies = { "lua >= 5.1, < 5.6" }
external_dependencies = { DLPACK = { header = "dlpack/dlpack.h" } }

build = {
  type = "make",
  install_target = "install-rock",
  copy_directories = { "docs", "examples" },
  variables = {
    PREFIX = "$(PREFIX)",
    BUILD = "build/rock",
    LUA = "lua",
    CFLAGS = "$(CFLAGS)",
    LUA_INCDIR = "$(LUA_INCDIR)",
    DLPACK_INCDIR = "$(DLPACK_INCDIR)",
    INST_LIBDIR = "$(LIBDIR)",
    INST_LUADIR = "$(LUADIR)",
  },
}
