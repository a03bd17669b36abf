# Writes the annotations of the elementwise operations, from the rows of csrc/core/ops.def.
BEGIN {
  FS = "[(,] *"
  print "---@meta _\n-- Made from the op table.\n\n---@class luatensor.Functions\nlocal Tensor = {}"
  operands["add_scaled"] = "t other alpha"
  operands["clamp"] = "t min? max?"
  operands["lerp"] = "t other weight"
  operands["where"] = "mask if_true if_false"
  gives["FLOAT"] = " Integers become float32."
  gives["COMPARE"] = gives["LOGIC"] = " The result is bool."
}

function annotate(name, summary, is_in_place,    count, names, i, list) {
  count = split($2 in operands ? operands[$2] : $3 == 1 ? "t" : "t other", names, " ")
  if (count != $3) {
    print "types/elementwise.awk must name the operands of " $2 >"/dev/stderr"
    exit 1
  }
  print "\n---" summary
  for (i = 1; i <= count; i++) {
    print "---@param " names[i] " luatensor." (i == 1 && (is_in_place || count == 1) ? "Tensor" : "Operand")
    list = list (i > 1 ? ", " : "") names[i]
  }
  gsub(/\?/, "", list)
  if (!is_in_place) print "---@param options? luatensor.OutOptions"
  print "---@return luatensor.Tensor"
  if (name == "clamp") print "---@overload fun(t: luatensor.Tensor, min: luatensor.Operand, options: luatensor.OutOptions): luatensor.Tensor"
  print "function Tensor." name "(" list (is_in_place ? "" : ", options") ") end"
}

/^LT_OP\(/ {
  annotate($2, "`" $2 "` of each element." ($3 > 1 ? " The operands broadcast." : "") gives[$4], 0)
  if ($4 != "SELECT") annotate($2 "_", "`" $2 "` in place. Gives `t`.", 1)
}
