.PHONY: lint format lint-tools lua-tools lint-checks lint-format lint-lua lint-types

LINT_TOOLS := $(TOOLS)/lint
C_FILES = $(shell find csrc spec bench examples -name '*.[ch]' -o -name '*.cuh')
LUA_FOLDERS := lua types spec bench examples

lint-tools: lua-tools
	@scripts/install-packages $(BUILD_PACKAGES) $(LUA_PACKAGES) clang-format clang-tidy lua-check zlib1g-dev

lua-tools:
	@scripts/install-conda $(LINT_TOOLS) stylua=2.4.0 lua-language-server=3.17.1

lint: lint-tools
	@$(SUBMAKE) -k LUA=lua5.4 lint-checks
	@echo "lint: clean"

format: lint-tools
	clang-format -i $(C_FILES)
	$(LINT_TOOLS)/bin/stylua $(LUA_FOLDERS)

NEEDS_TOOLKIT = $(wildcard csrc/cuda/*.c spec/cuda-double/*.c spec/cuda-double/*/*.c spec/support/foreign_cuda/*.c)
TIDY_FILES = $(filter-out $(OTHER_SYSTEM) $(if $(CUDA_INCDIR)$(CI),,$(NEEDS_TOOLKIT)),$(filter %.c,$(C_FILES)))

lint-checks: lint-format lint-lua lint-types $(addprefix tidy/,$(if $(filter lint-checks,$(MAKECMDGOALS)),$(TIDY_FILES)))

lint-format:
	clang-format --dry-run --Werror $(C_FILES)
	$(LINT_TOOLS)/bin/stylua --check $(LUA_FOLDERS)

lint-lua:
	luacheck --quiet $(LUA_FOLDERS) rockspec/*.rockspec

lint-types: lint-types/lua lint-types/types

lint-types/%:
	@mkdir -p $(BUILD)
	$(LINT_TOOLS)/bin/lua-language-server --check=$* --checklevel=Information --configpath=$(CURDIR)/.luarc.json \
	  --logpath=$(BUILD)/luals-$* --metapath=$(BUILD)/luals-$*/meta >$(BUILD)/luals-$*.log || { cat $(BUILD)/luals-$*.log; exit 1; }

# One file at a time: clang-tidy 14 carries analyser state over from one to the next.
tidy/%:
	@report=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(WARNINGS) $(LUA_CFLAGS) $(CUDA_CFLAGS) $(DLPACK_CFLAGS) -fopenmp-simd -DLT_SIMD=baseline 2>&1) || { echo "$$report"; exit 1; }
