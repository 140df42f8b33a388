// The rules come in a file for each family of ops. stock_rules() puts them together.
#pragma once

#include "engine/compile/rules/rule.h"

namespace diverge::compile {

void add_unary_rules(RuleTable& table);
void add_binary_rules(RuleTable& table);
void add_ternary_rules(RuleTable& table);
void add_activation_rules(RuleTable& table);
void add_copy_rules(RuleTable& table);
void add_creation_rules(RuleTable& table);
void add_view_rules(RuleTable& table);
void add_movement_rules(RuleTable& table);
void add_reduction_rules(RuleTable& table);
void add_ordering_rules(RuleTable& table);
void add_gather_rules(RuleTable& table);
void add_scatter_rules(RuleTable& table);
void add_subscript_rules(RuleTable& table);
void add_product_rules(RuleTable& table);
void add_norm_rules(RuleTable& table);
void add_loss_rules(RuleTable& table);
void add_window_rules(RuleTable& table);
void add_language_rules(RuleTable& table);

}  // namespace diverge::compile
