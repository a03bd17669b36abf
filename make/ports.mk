# Other compilers and platforms. Each runs ordinary passes of spec/run in a build folder of its own,
# where a warning is an error. PASSES picks others.
.PHONY: test-ports test-clang test-arm64 test-windows

test-ports: test-clang test-arm64 test-windows

# The port's name, its compiler, and its passes. The differential cases are those of `make test`.
define RUN_PORT
@mkdir -p $(BUILD)/$1 $(BUILD)/differential && ln -sfn ../differential $(BUILD)/$1/differential
@unset MAKEFLAGS; CC=$2 CFLAGS="$(CFLAGS) -Werror" BUILD=$(BUILD)/$1 PEERS=$(PEERS) TOOLS=$(TOOLS) \
  $4 spec/run $(or $(PASSES),$3)
endef

# Cross-built Luas take the place of the system's. A cross-compiler must see no other system header.
define RUN_EMULATED
@for lua in luajit lua5.4; do scripts/install-lua $(TOOLS) $1 $$lua || exit; done
@mkdir -p $(TOOLS)/$1/include && ln -sfn /usr/include/dlpack $(TOOLS)/$1/include/dlpack
$(call RUN_PORT,$1,$2,differential luajit lua5.4,CUDA=$(CUDA) LT_PLATFORM=$1 PATIENCE=3600 \
  PATH="$(TOOLS)/$1/bin:$$PATH" PKG_CONFIG_PATH=$(TOOLS)/$1/pkgconfig DLPACK_INCDIR=$(TOOLS)/$1/include)
endef

test-clang:
	@scripts/install-packages $(TEST_PACKAGES) clang
	$(call RUN_PORT,clang,clang,differential luajit lua5.4 cuda-luajit,CUDA=$(CUDA))

test-arm64:
	@scripts/install-packages $(TEST_PACKAGES) gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	$(call RUN_EMULATED,arm64,aarch64-linux-gnu-gcc)

test-windows:
	@scripts/install-packages $(TEST_PACKAGES) gcc-mingw-w64-x86-64-win32 wine64
	$(call RUN_EMULATED,windows,x86_64-w64-mingw32-gcc)
