.PHONY: test cuda-double spec-modules mutant differential-cases

TEST_PACKAGES := $(BUILD_PACKAGES) $(LUA_PACKAGES) lua-busted luarocks zlib1g-dev libopenblas0-pthread love
SANITIZE := BUILD=$(BUILD)/asan LOOP_CFLAGS= \
  CFLAGS="-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"

# `spec/run` lists the passes, and takes their names to run only those.
test:
	@scripts/install-packages $(TEST_PACKAGES)
	@BUILD=$(BUILD) CUDA=$(CUDA) PEERS=$(PEERS) spec/run $(PASSES)

cuda-double: $(BUILD)/cuda-double/libcuda.so.1

$(BUILD)/cuda-double/libcuda.so.1: $(wildcard $(addprefix spec/cuda-double/*.,c h def))
	@[ -n "$(CUDA_INCDIR)" ] || { echo "The stand-in needs the CUDA Toolkit's headers: set CUDA_HOME" >&2; exit 1; }
	$(COMPILE_SUPPORT) -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic

# The module, and the C modules that specs use beside it.
SPEC_MODULES := $(patsubst spec/support/%.c,$(BUILD)/$(LUA)/%.so,$(filter-out $(if $(filter 1,$(CUDA)),,%_cuda.c),$(wildcard spec/support/*.c)))
spec-modules: $(MODULE) $(SPEC_MODULES)

$(BUILD)/$(LUA)/%.so: spec/support/%.c $(BUILD)/$(LUA)/settings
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
	sed '/^ *LT_TRY(lt_fence_wait(ctx, fence));$$/d' $< >$@
	@! cmp -s $< $@ || { rm $@; echo "The wait that the mutant removes has moved" >&2; exit 1; }

$(BUILD)/mutant/storage.o: $(BUILD)/mutant/storage.c $(BUILD)/objects/core/storage.o
	$(COMPILE) -Wno-unused-parameter -c $< -o $@

$(BUILD)/mutant/luatensor/core.so: $(BUILD)/mutant/storage.o $(BIND_OBJECTS) $(filter-out %/core/storage.o,$(CORE_OBJECTS))
	@mkdir -p $(@D)
	$(LINK_MODULE)
