// Gradients of convolution and pooling, which slide a window over the last dimensions.
#include <limits>

#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

// One entry for each spatial dimension, or one for all.
struct Sliding {
  Arg kernel;
  Arg stride;
  Arg padding;
  Arg dilation = 1;
};

Arg along(const Arg& values, int axis) {
  if (!values.is<Args>()) return values;
  return values.list().at(values.list().size() == 1 ? 0 : axis);
}

// Which element of the input each tap of each window reads. Tables are [taps, windows], both flattened.
class Windows {
 public:
  Windows(const Term& input, const Term& output, int spatial, const Sliding& sliding)
      : input_(input),
        leading_(input.sizes()),
        area_(input.with(1)),
        places_(input.op("new_zeros", {Args{1, 1}, DType::Int64})),
        inside_(eq(places_, 0)),
        padded_(inside_) {
    leading_.resize(leading_.size() - spatial);
    for (int axis = 0; axis < spatial; ++axis) {
      const Term size = input.size(axis - spatial);
      const Arg padding = along(sliding.padding, axis);
      const Term taps = count_up(input.with(along(sliding.kernel, axis))) * along(sliding.dilation, axis);
      const Term starts = count_up(output.size(axis - spatial)) * along(sliding.stride, axis) - padding;
      const Term coordinates = taps.op("unsqueeze", {1}) + starts;
      places_ = cross(places_ * size, "add", coordinates);
      inside_ = cross(inside_, "logical_and", (coordinates >= 0) & (coordinates < size));
      padded_ = cross(padded_, "logical_and", coordinates < size + padding);
      area_ = area_ * size;
    }
    // Taps that fall outside go to a spare slot after the last element.
    places_ = where(inside_, places_, area_);
  }

  Term taps() const { return places_.size(0); }
  Term count() const { return places_.size(1); }
  // Whether a tap falls in the input; and whether it falls in the input or its padding.
  const Term& inside() const { return inside_; }
  const Term& padded() const { return padded_; }

  // The input as [..., taps, windows], with `outside` for the taps that miss it.
  Term read(double outside) const {
    const Term slots = input_.op("reshape", {shape({area_})}).op("pad", {Args{0, 1}, "constant", outside});
    return slots.op("index_select", {-1, flat(places_)}).op("reshape", {shape(places_.sizes())});
  }

  // The gradient of the input, given that of what `read` returns.
  Term fold(const Term& of_taps) const {
    const Term places = flat(places_);
    const Term sums = zeros(of_taps, shape({area_ + 1}))
                          .op("index_add", {-1, places, of_taps.op("reshape", {shape({places.size(0)})})});
    return sums.op("narrow", {-1, 0, area_}).op("reshape", {input_.sizes()});
  }

  // The input's leading sizes, and then `last`.
  Args shape(const Args& last) const {
    Args sizes = leading_;
    sizes.insert(sizes.end(), last.begin(), last.end());
    return sizes;
  }

 private:
  // Combines every entry of one table with every entry of the next axis's.
  static Term cross(const Term& outer, std::string_view op, const Term& inner) {
    const Term pairs = outer.op("unsqueeze", {1}).op("unsqueeze", {3}).op(op, {inner.op("unsqueeze", {1})});
    return pairs.op("reshape", {Args{outer.size(0) * inner.size(0), outer.size(1) * inner.size(1)}});
  }

  Term input_;
  Args leading_;
  Term area_;
  Term places_;
  Term inside_;
  Term padded_;
};

Term convolution(B b) {
  const Term x = widen(b.saved(0));
  const Term weight = widen(b.saved(1));
  const Term gradient = widen(b.grad());
  const int spatial = weight.rank() - 2;
  if (b.wrt() == 2) {
    Dims dims = reduced_dims(None{}, gradient.rank());
    dims.erase(dims.end() - spatial - 1);
    return gradient.op("sum", {dims});
  }
  Args kernel = weight.sizes();
  kernel.erase(kernel.begin(), kernel.begin() + 2);
  const Windows windows(x, gradient, spatial, {kernel, b.attribute(3), b.attribute(4), b.attribute(5)});
  const Term batch = x.rank() == weight.rank() ? x.size(0) : x.with(1);
  const Arg& groups = b.attribute(6);
  const Term outputs = floordiv(weight.size(0), groups);
  const Term inputs = weight.size(1) * windows.taps();
  const Term of_windows = gradient.op("reshape", {Args{batch, groups, outputs, windows.count()}});
  if (b.wrt() == 0) {
    const Term filters = weight.op("reshape", {Args{groups, outputs, inputs}});
    return windows.fold(filters.op("transpose", {-1, -2}).op("matmul", {of_windows}));
  }
  const Term columns = windows.read(0.0).op("reshape", {Args{batch, groups, inputs, windows.count()}});
  return of_windows.op("matmul", {columns.op("transpose", {-1, -2})})
      .op("sum", {0})
      .op("reshape", {weight.sizes()});
}

Windows pooling_windows(B b, const Arg& dilation) {
  const Arg& stride = b.attribute(2);
  const bool defaulted = stride.is_none() || stride == Arg(Args{});
  return {b.saved(0),
          b.grad(),
          2,
          {b.attribute(1), defaulted ? b.attribute(1) : stride, b.attribute(3), dilation}};
}

// The first of the largest elements wins, but the last NaN.
Term max_pool(B b) {
  const Windows windows = pooling_windows(b, b.attribute(4));
  const Term values = windows.read(-std::numeric_limits<double>::infinity());
  const Term tap = count_up(windows.taps()).op("unsqueeze", {1});
  const Term is_largest = eq(values, values.op("amax", {-2, true})) & windows.inside();
  const Term first_largest = where(is_largest, tap, windows.taps()).op("amin", {-2, true});
  const Term last_nan = where(values.op("isnan"), tap, -1).op("amax", {-2, true});
  const Term winner = where(last_nan >= 0, last_nan, first_largest);
  return windows.fold(keep(eq(tap, winner), b.grad().op("reshape", {windows.shape({1, windows.count()})})));
}

Term average_pool(B b) {
  const Windows windows = pooling_windows(b, 1);
  const Term divisor = (b.attribute(5).boolean() ? windows.padded() : windows.inside()).op("sum", {0});
  const Term shares = widen(b.grad()).op("reshape", {windows.shape({1, windows.count()})}) / divisor;
  return windows.fold(shares.op("expand", {windows.shape({windows.taps(), windows.count()})}));
}

Term adaptive_average_pool(B b) {
  Term gradient = widen(b.grad());
  for (int dim : {-1, -2}) {
    const Term size = b.saved(0).size(dim);
    const Term count = b.grad().size(dim);
    const Term window = count_up(count).op("unsqueeze", {1});
    const Term start = floordiv(window * size, count.op("sym_max", {1}));
    const Term end = floordiv((window + 1) * size + count - 1, count.op("sym_max", {1}));
    const Term covers = (count_up(size) >= start) & (count_up(size) < end);
    // Each round handles the last dimension, and swaps it with the other.
    gradient = keep(covers, gradient.op("unsqueeze", {-1}) / (end - start))
                   .op("sum", {-2})
                   .op("transpose", {-1, -2});
  }
  return gradient;
}

}  // namespace

void add_windows(Derivatives& t) {
  t.add({"conv1d", "conv2d"}, convolution);
  t.add("max_pool2d", max_pool);
  t.add("avg_pool2d", average_pool);
  t.add("adaptive_avg_pool2d", adaptive_average_pool);
}

}  // namespace diverge::autograd
