.PHONY: test cuda-double spec-modules sanitized-spec-modules mutant differential-cases

TEST_PACKAGES := $(BUILD_PACKAGES) $(LUA_PACKAGES) lua-busted lua-dkjson locales g++ binutils
TEST_PACKAGES += luarocks git zip zlib1g-dev libopenblas0-pthread love neovim curl
TEST_PACKAGES += xvfb xauth libgl1 libgl1-mesa-dri libegl1 libegl-mesa0
SANITIZE := BUILD=$(BUILD)/asan LOOP_CFLAGS= \
  CFLAGS="-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"

# `spec/run` lists the passes, and takes their names to run only those.
test:
	@scripts/install-packages $(TEST_PACKAGES)
	@BUILD=$(BUILD) CUDA=$(CUDA) PEERS=$(PEERS) TOOLS=$(TOOLS) spec/run $(PASSES)

# The stand-ins for NVIDIA's libraries, under the sonames that go with the toolkit's headers.
DOUBLE := $(BUILD)/cuda-double
TOOLKIT_MAJOR := $(if $(CUDA_INCDIR),$(shell awk '$$2 == "CUDA_VERSION" { print int($$3 / 1000); exit }' $(CUDA_INCDIR)/cuda.h))
TOOLKIT_LIBRARIES = $(abspath $(dir $(firstword $(wildcard \
  $(addsuffix /libnvrtc.so.$(TOOLKIT_MAJOR),$(CUDA_HOME)/lib64 $(CUDA_HOME)/lib /usr/lib/*-linux-gnu)))))
DOUBLE_OBJECTS := $(patsubst spec/cuda-double/%.c,$(DOUBLE)/objects/%.o, \
  $(wildcard $(addprefix spec/cuda-double/,*.c cublas/*.c ptx/*.c)))

cuda-double: $(addprefix $(DOUBLE)/,libcuda.so.1 libnvrtc.so.$(TOOLKIT_MAJOR) libcublas.so.$(TOOLKIT_MAJOR))

# Kernels and products must round exactly as they are written.
$(DOUBLE)/objects/%.o: spec/cuda-double/%.c
	@[ -n "$(CUDA_INCDIR)" ] || { echo "The stand-in needs the CUDA Toolkit's headers: set CUDA_HOME" >&2; exit 1; }
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE -fPIC -pthread -ffp-contract=off -frounding-math -fno-strict-aliasing \
	  $(WARNINGS) $(CFLAGS) $(CUDA_CFLAGS) -MMD -MP -c $< -o $@

-include $(DOUBLE_OBJECTS:.o=.d)

$(DOUBLE)/libcuda.so.1: $(DOUBLE_OBJECTS)
	$(CC) -shared -pthread $(CFLAGS) -o $@ $^ -Wl,-soname,$(@F),-Bsymbolic -lm

# Its code shares the driver's queue and lives in that library, where dlsym finds it through this one.
$(DOUBLE)/libcublas.so.$(TOOLKIT_MAJOR): $(DOUBLE)/libcuda.so.1
	$(CC) -shared -o $@ -Wl,-soname,$(@F),-rpath,'$$ORIGIN',--no-as-needed $<

$(DOUBLE)/libnvrtc.so.$(TOOLKIT_MAJOR): $(wildcard $(addprefix spec/cuda-double/,nvrtc/* control.h image.h))
	@[ -n "$(TOOLKIT_LIBRARIES)" ] || { echo "The stand-in needs the CUDA Toolkit's NVRTC: set CUDA_HOME" >&2; exit 1; }
	$(COMPILE_SUPPORT) -DTOOLKIT_LIBRARIES='"$(TOOLKIT_LIBRARIES)"' -Wl,-soname,$(@F),-Bsymbolic,-z,nodelete -ldl

# The module, and the C modules that specs use beside it.
SPEC_MODULES := $(patsubst spec/support/%.c,$(BUILD)/$(LUA)/%.so,$(wildcard spec/support/*.c)) \
  $(if $(filter 1,$(CUDA)),$(BUILD)/$(LUA)/foreign_cuda.so)
spec-modules: $(MODULE) $(SPEC_MODULES)

$(BUILD)/$(LUA)/%.so: spec/support/%.c $(PUBLIC_HEADERS) $(BUILD)/$(LUA)/settings
	$(COMPILE_SUPPORT) -ldl

$(BUILD)/$(LUA)/foreign_gl.so: spec/cuda-double/opengl.h

$(BUILD)/$(LUA)/foreign_cuda.so: $(wildcard spec/support/foreign_cuda/*) spec/cuda-double/control.h $(BUILD)/$(LUA)/settings
	$(COMPILE_SUPPORT) -ldl

sanitized-spec-modules:
	@$(MAKE) --no-print-directory $(SANITIZE) spec-modules

# What NumPy and PyTorch give, for spec/differential/replay.lua. SEED draws other cases.
SEED ?= 1
differential-cases: $(BUILD)/differential/index

$(BUILD)/differential/seed: FORCE
	@$(call REMEMBER,$(SEED))

$(BUILD)/differential/index: $(wildcard spec/differential/*.py) $(BUILD)/differential/seed | peers
	@rm -f $@
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(PEERS)/bin/python -B spec/differential/generate.py $(@D) $(SEED)

# The module without the wait before a host read. The specs must catch it.
mutant: $(BUILD)/mutant/luatensor/core.so

$(BUILD)/mutant/storage.c: csrc/core/storage.c
	@mkdir -p $(@D)
	sed '/^ *if (uses->latest) LT_TRY(lt_uses_wait(ctx, uses));$$/d' $< >$@
	@! cmp -s $< $@ || { rm $@; echo "The wait that the mutant removes has moved" >&2; exit 1; }

$(BUILD)/mutant/storage.o: $(BUILD)/mutant/storage.c $(BUILD)/objects/core/storage.o
	$(COMPILE) -Wno-unused-parameter -c $< -o $@

$(BUILD)/mutant/luatensor/core.so: $(BUILD)/mutant/storage.o $(BIND_OBJECTS) $(filter-out %/core/storage.o,$(CORE_OBJECTS)) \
  $(BUILD)/exports.map
	@mkdir -p $(@D)
	$(LINK_MODULE)
