.PHONY: test spec-modules sanitized-spec-modules mutant crowded differential-cases

TEST_PACKAGES := $(BUILD_PACKAGES) $(LUA_PACKAGES) lua-busted lua-dkjson locales g++ binutils
TEST_PACKAGES += luarocks git zip zlib1g-dev libopenblas0-pthread love neovim curl
TEST_PACKAGES += xvfb xauth libgl1 libgl1-mesa-dri libegl1 libegl-mesa0
SANITIZE := BUILD=$(BUILD)/asan LOOP_CFLAGS="-Og -g1" \
  CFLAGS="-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"

# `spec/run` lists the passes, and takes their names to run only those.
test:
	@scripts/install-packages $(TEST_PACKAGES)
	@BUILD=$(BUILD) CUDA=$(CUDA) PEERS=$(PEERS) TOOLS=$(TOOLS) spec/run $(PASSES)

# The module, and the C modules that specs use beside it.
SPEC_MODULES := $(patsubst spec/support/%.c,$(BUILD)/$(LUA)/%.$(SO), \
  $(filter-out $(OTHER_SYSTEM) $(if $(IS_WINDOWS),%/foreign_gl.c %/faults.c),$(wildcard spec/support/*.c))) \
  $(if $(filter 1,$(CUDA)$(IS_WINDOWS)),$(BUILD)/$(LUA)/foreign_cuda.so)
spec-modules: $(MODULE) $(SPEC_MODULES)

$(BUILD)/$(LUA)/%.so: spec/support/%.c spec/support/functions.h $(PUBLIC_HEADERS) $(BUILD)/$(LUA)/settings
	$(COMPILE_SUPPORT) -ldl

$(BUILD)/$(LUA)/%.dll: spec/support/%.c spec/support/functions.h $(PUBLIC_HEADERS) $(BUILD)/$(LUA)/settings
	$(COMPILE_SUPPORT) -Icsrc -static $(LUA_LIBS) -lpsapi $(SYSTEM_LIBRARIES)

$(BUILD)/$(LUA)/cache_windows.dll: $(filter csrc/core/os%,$(HOST_SOURCES))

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

# The module with room for few kernels, since filling the real table takes minutes.
crowded: $(BUILD)/crowded/luatensor/core.so

$(BUILD)/crowded/kernel.o: csrc/cuda/kernel.c $(BUILD)/objects/cuda/kernel.o
	@mkdir -p $(@D)
	$(COMPILE) $(CUDA_CFLAGS) -DMOST_KERNELS=8 -c $< -o $@

$(BUILD)/crowded/luatensor/core.so: $(BUILD)/crowded/kernel.o $(BIND_OBJECTS) $(filter-out %/cuda/kernel.o,$(CORE_OBJECTS)) \
  $(BUILD)/exports.map
	@mkdir -p $(@D)
	$(LINK_MODULE)
