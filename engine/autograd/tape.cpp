#include "engine/autograd/tape.h"

#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

// Undoes the broadcasting and the promotion that `tensor` went through as an operand.
Term fit(const Term& gradient, const Term& tensor) {
  const Term summed = sum_to(gradient, tensor.sizes());
  const bool drops_imaginary = is_complex(summed.dtype()) && !is_complex(tensor.dtype());
  return (drops_imaginary ? summed.op("real") : summed).to(tensor.dtype());
}

}  // namespace

Variable Tape::add_variable(Ref tensor) {
  if (!is_inexact(machine_.type(tensor).dtype)) return kConstant;
  tensors_.push_back(tensor);
  return static_cast<Variable>(tensors_.size()) - 1;
}

void Tape::add_node(std::vector<Variable> inputs, std::vector<Variable> outputs, Pullback pullback) {
  nodes_.push_back({std::move(inputs), std::move(outputs), std::move(pullback)});
}

std::vector<bool> Tape::reachable_from(const std::vector<Variable>& sources) const {
  std::vector<bool> reached(tensors_.size());
  const auto reach = [&](const std::vector<Variable>& variables) {
    for (Variable variable : variables) {
      if (variable != kConstant) reached[variable] = true;
    }
  };
  reach(sources);
  for (const Node& node : nodes_) {
    for (Variable input : node.inputs) {
      if (input != kConstant && reached[input]) reach(node.outputs);
    }
  }
  return reached;
}

Args Tape::backward(const std::vector<Variable>& outputs, const Args& cotangents,
                    const std::vector<Variable>& sources) const {
  const std::vector<bool> wanted = reachable_from(sources);
  Args totals(tensors_.size());
  const auto is_wanted = [&](Variable variable) { return variable != kConstant && wanted[variable]; };
  const auto accumulate = [&](const std::vector<Variable>& variables, const Args& gradients) {
    for (size_t i = 0; i < variables.size(); ++i) {
      if (!is_wanted(variables[i]) || gradients.at(i).is_none()) continue;
      const Term gradient = fit({machine_, gradients[i]}, {machine_, tensors_[variables[i]]});
      Arg& total = totals[variables[i]];
      total = total.is_none() ? gradient : gradient + total;
    }
  };
  const auto totals_of = [&](const std::vector<Variable>& variables) {
    Args gradients;
    for (Variable variable : variables) gradients.push_back(variable == kConstant ? Arg() : totals[variable]);
    return gradients;
  };

  accumulate(outputs, cotangents);
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    bool has_gradient = false;
    bool leads_to_source = false;
    for (Variable output : node->outputs) has_gradient |= output != kConstant && !totals[output].is_none();
    for (Variable input : node->inputs) leads_to_source |= is_wanted(input);
    if (has_gradient && leads_to_source) accumulate(node->inputs, node->pullback(totals_of(node->outputs)));
  }
  return totals_of(sources);
}

}  // namespace diverge::autograd
