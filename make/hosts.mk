.PHONY: nginx

# Debian's Lua module for nginx needs OpenResty's LuaJIT. Installing that would remove the LuaJIT
# that the other passes use, and installing nginx would start it.
nginx:
	@scripts/unpack-packages $(TOOLS)/nginx nginx libnginx-mod-http-lua libnginx-mod-http-ndk \
	  lua-resty-core lua-resty-lrucache
	@mkdir -p $(BUILD) && ln -sfn $(abspath $(TOOLS))/nginx $(BUILD)/nginx
