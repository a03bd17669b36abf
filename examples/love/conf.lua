function love.conf(settings)
  settings.window.title = "luatensor"
  settings.window.width, settings.window.height = 960, 540
  settings.modules.audio = false
end
