-- "max" is the union of the Luas; that code runs on each of them is for the specs to show.
std = "max"
max_line_length = 100
max_comment_line_length = 100
files["spec"] = { std = "+busted" }
-- An overload cannot be wrapped.
files["types"] = { unused = false, max_comment_line_length = false }
files["rockspec"] = { std = "rockspec" }
files["examples/love"] = { globals = { "love" } }
files["examples/neovim"] = { read_globals = { "vim" } }
files["examples/nginx"] = { globals = { "ngx" } }
