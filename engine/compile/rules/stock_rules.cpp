#include "engine/compile/rules/families.h"

namespace diverge::compile {

RuleTable stock_rules() {
  RuleTable table;
  for (auto add_family :
       {add_unary_rules, add_binary_rules, add_ternary_rules, add_activation_rules, add_copy_rules,
        add_creation_rules, add_view_rules, add_movement_rules, add_reduction_rules, add_ordering_rules,
        add_gather_rules, add_scatter_rules, add_subscript_rules, add_product_rules, add_norm_rules,
        add_loss_rules, add_window_rules, add_language_rules}) {
    add_family(table);
  }
  return table;
}

}  // namespace diverge::compile
