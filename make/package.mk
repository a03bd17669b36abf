# The annotations for editors, and the rock.
.PHONY: types install-types install-rock rock rockspec

ELEMENTWISE_TYPES := $(BUILD)/types/elementwise.lua

types: $(ELEMENTWISE_TYPES)

$(ELEMENTWISE_TYPES): types/elementwise.awk csrc/core/ops.def
	@mkdir -p $(@D)
	@awk -f $^ >$@.part && mv $@.part $@

install-module: install-types

install-types: types
	install -d "$(DESTDIR)$(INST_LUADIR)/luatensor/types"
	install -m 644 types/*.lua $(ELEMENTWISE_TYPES) "$(DESTDIR)$(INST_LUADIR)/luatensor/types"

install-rock: install-module install-headers

RELEASE := luatensor-$(VERSION)
ROCKSPEC := rockspec/$(RELEASE)-1.rockspec
ROCK_CONTENTS := Makefile make csrc lua types rockspec docs examples README.md CHANGELOG.md LICENSE

# A source rock is a zip of the rockspec and the archive that it names. This packs the last commit.
rock:
	@mkdir -p $(BUILD) && rm -f $(BUILD)/$(RELEASE)-1.src.rock
	git archive --prefix=$(RELEASE)/ -o $(BUILD)/$(RELEASE).tar.gz HEAD $(ROCK_CONTENTS)
	zip -qj $(BUILD)/$(RELEASE)-1.src.rock $(ROCKSPEC) $(BUILD)/$(RELEASE).tar.gz

# The rockspec for a repository that holds the tag v$(VERSION), by default this one.
rockspec: export SOURCE_URL := $(or $(value GIT_URL),git+file://$(CURDIR))
rockspec:
	@mkdir -p $(BUILD)
	@url=$$(printf %s "$$SOURCE_URL" | sed 's/["\\]/\\&/g') awk \
	  '/^-- / { next } /^source = / { $$0 = "source = { url = \"" ENVIRON["url"] "\", tag = \"v$(VERSION)\" }" } 1' \
	  $(ROCKSPEC) >$(BUILD)/$(notdir $(ROCKSPEC))
	@echo "Wrote $(BUILD)/$(notdir $(ROCKSPEC))"
