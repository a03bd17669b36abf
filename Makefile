# make            builds the module for one Lua into build/$(LUA)/
# make install    copies it, the headers and the static libraries under PREFIX
# The targets for working on luatensor itself are in make/.

LUA_NAMES := luajit lua5.4 lua5.3 lua5.2 lua5.1
LUA ?= $(firstword $(foreach name,$(LUA_NAMES),$(if $(shell pkg-config --exists $(name) 2>/dev/null && echo y),$(name))) luajit)
LUA := $(LUA)
LUA_CFLAGS := $(if $(LUA_INCDIR),-I$(LUA_INCDIR),$(shell pkg-config --cflags $(LUA) 2>/dev/null))

TARGET := $(shell $(CC) -dumpmachine 2>/dev/null)
IS_WINDOWS := $(findstring mingw,$(TARGET))
SO := $(if $(IS_WINDOWS),dll,so)

CUDA_HOME ?= /usr/local/cuda
HAS_TOOLKIT = $(and $(wildcard $1/cudaTypedefs.h),$(wildcard $1/nvrtc.h),$(wildcard $1/cublas_api.h),$1)
CUDA_INCDIR := $(or $(call HAS_TOOLKIT,$(CUDA_HOME)/include),$(call HAS_TOOLKIT,/usr/include))
CUDA ?= $(if $(CUDA_INCDIR),1,0)
CUDA_CFLAGS := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCDIR)))

DLPACK_CFLAGS := $(addprefix -isystem ,$(filter-out /usr/include,$(DLPACK_INCDIR)))

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wno-missing-field-initializers
LANGUAGE := -std=c11 -D_GNU_SOURCE -Icsrc -Icsrc/include
# Tensors lay any dtype over any bytes. Nothing reads errno or floating-point flags, and neither
# option changes a value.
POSIX_CODE := -fPIC -fvisibility=hidden -pthread -fno-plt
# On Windows GCC does not align the stack for AVX, yet spills vectors to it with aligned moves.
WINDOWS_CODE := -Wa,-muse-unaligned-vector-move
CODE := $(if $(IS_WINDOWS),$(WINDOWS_CODE),$(POSIX_CODE)) -fno-strict-aliasing -fno-math-errno \
  -fno-trapping-math -ffp-contract=off
IS_CLANG := $(findstring clang,$(shell $(CC) --version 2>/dev/null))
IS_X86 := $(filter x86_64-%,$(TARGET))
# GCC clears small structs with `rep stos`, which takes longer to start than a small tensor to make.
CODE += $(if $(IS_CLANG),,$(if $(IS_X86),-mstringop-strategy=libcall))
COMPILE = $(CC) $(LANGUAGE) $(CODE) $(WARNINGS) $(CFLAGS) -MMD -MP

SIMD_LEVELS := baseline $(if $(IS_X86),avx2 avx512)
SIMD_avx2 := -mavx2 -mfma -mf16c -mbmi2
SIMD_avx512 := $(SIMD_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl
LOOP_CFLAGS ?= -O3 -g1

# glibc's vector maths. Before 2.35 it has too few functions to be worth a second path.
MVEC := $(shell echo 'int _ZGVbN4v_erff(void); int main(void) { return _ZGVbN4v_erff(); }' | $(CC) -x c - -lmvec -lm -o /dev/null 2>/dev/null && echo -lmvec)
# Integers wrap in the loops, as they do in Lua. Both compilers would spend much of their time and
# of the module's size on unrolling. If clang interleaved vectors, it would leave a scalar tail that
# rounds differently, and a value's bits would depend on its place.
CLANG_LOOPS := -Wno-pass-failed $(if $(and $(MVEC),$(IS_X86)),-fveclib=libmvec) \
  -mllvm -force-vector-interleave=1 -mllvm -unroll-runtime=false -mllvm -unroll-allow-partial=false
LOOP_CODE := -fwrapv -fopenmp-simd $(if $(MVEC),-DLT_HAS_MVEC) \
  $(if $(IS_CLANG),$(CLANG_LOOPS),--param max-completely-peel-times=4)

CUDA_SOURCES := $(wildcard $(if $(filter 1,$(CUDA)),csrc/cuda/*.c,csrc/cuda/absent/*.c))
OTHER_SYSTEM := $(if $(IS_WINDOWS),%_posix.c,%_windows.c)
HOST_SOURCES := $(filter-out $(OTHER_SYSTEM),$(wildcard csrc/api/*.c csrc/core/*.c csrc/cpu/*.c))
CORE_SOURCES := $(HOST_SOURCES) $(CUDA_SOURCES)
LOOP_SOURCES := $(wildcard csrc/cpu/loops/*.c)
CORE_OBJECTS := $(CORE_SOURCES:csrc/%.c=$(BUILD)/objects/%.o) \
  $(if $(filter 1,$(CUDA)),$(BUILD)/objects/built_in.o) \
  $(foreach level,$(SIMD_LEVELS),$(LOOP_SOURCES:csrc/cpu/loops/%.c=$(BUILD)/objects/$(level)/%.o))
BIND_OBJECTS := $(patsubst csrc/bind/%.c,$(BUILD)/$(LUA)/objects/%.o,$(wildcard csrc/bind/*.c)) \
  $(BUILD)/objects/lua_files.o
MODULE := $(BUILD)/$(LUA)/luatensor/core.$(SO)

.PHONY: all install install-module clean FORCE
all: $(MODULE)

ifdef IS_WINDOWS
# A DLL names the library that its Lua functions come from.
LUA_LIBS ?= $(shell pkg-config --libs $(LUA))
EXPORTS := $(BUILD)/exports.def
LINK_MODULE = $(CC) -shared -static-libgcc $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(EXPORTS) \
  $(filter %.a,$^) $(LUA_LIBS) $(SYSTEM_LIBRARIES)
SYSTEM_LIBRARIES := -lbcrypt

# MinGW's own maths is inexact: its fma rounds twice, and its sine fails on large angles. Windows'
# C runtime takes its place, whichever one the compiler links.
# Not for log2, which Wine gets wrong at -0.
MATHS := acos asin atan atan2 cos erf exp expm1 fma fmod log log1p pow sin tan tanh
$(MODULE): $(BUILD)/libmaths.a
$(BUILD)/libmaths.a: Makefile
	@mkdir -p $(@D) && printf '%s\n' 'LIBRARY ucrtbase.dll' EXPORTS $(MATHS) $(MATHS:%=%f) >$(@:.a=.def)
	$(shell $(CC) -print-prog-name=dlltool) -d $(@:.a=.def) -l $@ -t $(@:.a=)
else
EXPORTS := $(BUILD)/exports.map
# Without nodelete, lua_close would unmap the code under our threads and under older finalizers.
LINK_MODULE = $(CC) -shared -pthread $(CFLAGS) $(LDFLAGS) -Wl,-z,nodelete,-Bsymbolic \
  -Wl,--version-script=$(EXPORTS) -o $@ $(filter %.o,$^) $(SYSTEM_LIBRARIES)
SYSTEM_LIBRARIES := -ldl $(MVEC) -lm
endif

$(MODULE): $(BUILD)/dlpack.settings $(BIND_OBJECTS) $(CORE_OBJECTS) $(EXPORTS)
	@mkdir -p $(@D)
	$(LINK_MODULE)

$(BUILD)/$(LUA)/objects/%.o: csrc/bind/%.c $(BUILD)/$(LUA)/settings
	@mkdir -p $(@D)
	$(COMPILE) $(LUA_CFLAGS) -c $< -o $@

$(BUILD)/objects/%.o: csrc/%.c $(BUILD)/settings
	@mkdir -p $(@D)
	$(COMPILE) $(CUDA_CFLAGS) -c $< -o $@

$(BUILD)/objects/api/dlpack_%.o: csrc/api/dlpack_%.c $(BUILD)/dlpack.settings
	@mkdir -p $(@D)
	$(COMPILE) $(DLPACK_CFLAGS) -c $< -o $@

# The headers that kernels include at run time, as csrc/cuda/built_in.h declares them.
LIBC_HEADERS := $(sort $(wildcard csrc/cuda/kernels/libc/*.h))
KERNEL_HEADERS := $(LIBC_HEADERS) csrc/include/luatensor_types.h $(sort $(wildcard csrc/cuda/kernels/*.* \
  $(addprefix csrc/core/,ops.def op_functions.h convert.h dtype.h common.h philox.h element_rules.h)))
KERNEL_HEADER_NAMES := $(patsubst csrc/%,%,$(patsubst csrc/include/%,%,$(KERNEL_HEADERS:csrc/cuda/kernels/libc/%=%)))

# Writes its input as C string literals.
AS_C_STRING := od -An -v -to1 | sed 's/ *\([0-7]\{3\}\) */\\\1/g; s/.*/"&"/'

$(BUILD)/built_in.c: $(KERNEL_HEADERS) $(BUILD)/built_in.settings
	@{ echo '#include "cuda/built_in.h"'; \
	  echo 'const char lt_toolkit_home[] = "$(abspath $(CUDA_HOME))", lt_toolkit_includes[] = "$(abspath $(CUDA_INCDIR))";'; \
	  echo 'const int lt_header_count = $(words $(KERNEL_HEADERS)), lt_libc_header_count = $(words $(LIBC_HEADERS));'; \
	  echo 'const char *const lt_header_names[] = {$(KERNEL_HEADER_NAMES:%="%",)};'; \
	  echo 'const char *const lt_header_texts[] = {'; \
	  for file in $(KERNEL_HEADERS); do \
	    <$$file $(AS_C_STRING); echo '"",'; \
	  done; \
	  echo '};'; } >$@.part && mv $@.part $@

$(BUILD)/built_in.settings: FORCE
	@$(call REMEMBER,$(CUDA_HOME) $(CUDA_INCDIR) $(KERNEL_HEADERS))

$(BUILD)/objects/built_in.o $(BUILD)/objects/lua_files.o: $(BUILD)/objects/%.o: $(BUILD)/%.c $(BUILD)/settings
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

define LOOP_RULE
$(BUILD)/objects/$1/%.o: csrc/cpu/loops/%.c $(BUILD)/settings
	@mkdir -p $$(@D)
	$$(COMPILE) $$(LOOP_CODE) $$(LOOP_CFLAGS) $$(SIMD_$1) -DLT_SIMD=$1 -c $$< -o $$@
endef
$(foreach level,$(SIMD_LEVELS),$(eval $(call LOOP_RULE,$(level))))

# A settings file changes only when its text does, so other options rebuild what they touch.
REMEMBER = mkdir -p $(@D) && echo '$1' | cmp -s - $@ || echo '$1' >$@
# From Lua 5.5 on, the macro is a sum.
LUA_VERSION_NUMBER = $(shell echo $$(($$(echo LUA_VERSION_NUM | $(CC) $(LUA_CFLAGS) -include lua.h -E -P - 2>/dev/null | tail -n 1) + 0)))

$(BUILD)/settings: FORCE
	@command -v $(firstword $(CC)) >/dev/null || { echo "luatensor needs a C compiler: '$(CC)' was not found (Debian: apt install gcc)" >&2; exit 1; }
	@[ "$(CUDA)" != 1 ] || [ -n "$(CUDA_INCDIR)" ] || { echo "CUDA=1 needs the CUDA Toolkit's headers: set CUDA_HOME" >&2; exit 1; }
	@$(call REMEMBER,$(COMPILE) $(LOOP_CODE) $(LOOP_CFLAGS) $(CUDA) $(CUDA_CFLAGS) $(LDFLAGS))

$(BUILD)/dlpack.settings: $(BUILD)/settings FORCE
	@$(CC) $(CFLAGS) $(DLPACK_CFLAGS) -include dlpack/dlpack.h -E - </dev/null >/dev/null 2>&1 || { echo "luatensor needs DLPack's header, 0.6 or later: dlpack/dlpack.h was not found. Install it (Debian: apt install libdlpack-dev), or set DLPACK_INCDIR" >&2; exit 1; }
	@$(call REMEMBER,$(COMPILE) $(DLPACK_CFLAGS))

$(BUILD)/$(LUA)/settings: $(BUILD)/settings FORCE
	@case "$(LUA_VERSION_NUMBER)" in 50[1-5]) ;; *) echo "luatensor needs the headers of $(LUA): lua.h was not found. Install them and pkg-config (Debian: apt install pkg-config libluajit-5.1-dev, or liblua5.4-dev), or set LUA_INCDIR" >&2; exit 1;; esac
	@$(call REMEMBER,$(COMPILE) $(CUDA) $(LUA_CFLAGS))

PREFIX ?= /usr/local
LUA_ABI = $(subst 50,5.,$(LUA_VERSION_NUMBER))
INST_LIBDIR ?= $(PREFIX)/lib/lua/$(LUA_ABI)
INST_LUADIR ?= $(PREFIX)/share/lua/$(LUA_ABI)

install: install-module install-headers install-libraries

install-module: $(MODULE)
	install -d "$(DESTDIR)$(INST_LIBDIR)/luatensor" "$(DESTDIR)$(INST_LUADIR)/luatensor"
	install -m 755 $(MODULE) "$(DESTDIR)$(INST_LIBDIR)/luatensor"
	install -m 644 lua/luatensor/*.lua "$(DESTDIR)$(INST_LUADIR)/luatensor"

clean:
	rm -rf $(BUILD)

-include $(CORE_OBJECTS:.o=.d) $(BIND_OBJECTS:.o=.d)
include make/library.mk
-include $(filter-out make/library.mk,$(sort $(wildcard make/*.mk)))
