# Shared by the targets for working on luatensor. These set the machine up first, and then call make
# again so that it finds what they installed.
SUBMAKE := $(MAKE) --no-print-directory -s -j$(shell nproc)
TOOLS ?= $(HOME)/.cache/luatensor

BUILD_PACKAGES := gcc libc6-dev pkg-config libdlpack-dev
LUAJIT_PACKAGES := luajit libluajit-5.1-dev
LUA_PACKAGES := $(LUAJIT_PACKAGES) lua5.1 liblua5.1-0-dev lua5.2 liblua5.2-dev lua5.3 liblua5.3-dev \
  lua5.4 liblua5.4-dev

# A Lua module or a plain library that is not part of the product.
COMPILE_SUPPORT = mkdir -p $(@D) && $(CC) -std=c11 -D_GNU_SOURCE -fPIC -shared -pthread $(WARNINGS) \
  $(CFLAGS) -Icsrc/include $(LUA_CFLAGS) $(CUDA_CFLAGS) $(DLPACK_CFLAGS) -o $@ $(filter %.c,$^)
