-- luacheck: globals love
function love.conf(settings)
  for name in pairs(settings.modules) do
    settings.modules[name] = name == "data" or name == "image" or name == "thread"
  end
end

-- The default handler would wait at a window.
function love.errorhandler(message)
  print(message)
end
