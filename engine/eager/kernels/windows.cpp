// Ops that slide a window over images: convolution and pooling.
#include <algorithm>

#include "engine/eager/kernels/lanes.h"

namespace diverge::eager {
namespace {

// How a window moves along one dimension.
struct Axis {
  int64_t size = 1, kernel = 1, stride = 1, padding = 0, dilation = 1;

  int64_t span() const { return dilation * (kernel - 1) + 1; }
  // Where a tap of a window falls; outside [0, size) is padding.
  int64_t position(int64_t window, int64_t tap) const { return window * stride - padding + tap * dilation; }
  bool contains(int64_t at) const { return at >= 0 && at < size; }

  int64_t windows(bool ceil_mode) const {
    const int64_t room = size + 2 * padding - span();
    const int64_t count = floor_quotient(room + (ceil_mode ? stride - 1 : 0), stride) + 1;
    // Rounding up may not add a window that starts beyond the input.
    return ceil_mode && position(count - 1, 0) >= size ? count - 1 : count;
  }
};

// An argument with one entry for each of `count` dimensions, or one for all.
Sizes per_axis(const Call& call, int position, int count, int64_t least) {
  Sizes values = call[position].integers();
  if (values.size() == 1) values.resize(count, values.front());
  if (values.size() != count || *std::min_element(values.begin(), values.end()) < least) {
    call.reject(
        fmt::format("{} needs {} entries of at least {}", call.op().params[position].name, count, least));
  }
  count_elements(values);
  return values;
}

// A batch of one-channel images; a line is an image of one row.
struct Planes {
  std::vector<double> values;
  int64_t height, width;

  double at(int64_t plane, int64_t row, int64_t column) const {
    return values[(plane * height + row) * width + column];
  }
};

// Replaces the last two dimensions by `height` and `width`, and computes each element from its plane and
// place.
Tensor for_each_window(DType dtype, Sizes sizes, int64_t height, int64_t width,
                       const std::function<double(int64_t, int64_t, int64_t)>& element) {
  sizes.resize(sizes.size() - 2);
  sizes.insert(sizes.end(), {height, width});
  std::vector<double> values(count_elements(sizes));
  for (int64_t i = 0; i < values.size(); ++i)
    values[i] = element(i / width / height, i / width % height, i % width);
  return make_tensor(dtype, sizes, values);
}

void check_convolution(const Call& call, int spatial) {
  const Tensor& input = call.tensor(0);
  const Tensor& weight = call.tensor(1);
  const int64_t groups = call[6].integer();
  call.require(input.rank() == spatial + 1 || input.rank() == spatial + 2, "the input has the wrong rank");
  call.require(weight.rank() == spatial + 2, "the weight has the wrong rank");
  call.require(groups > 0 && weight.sizes[0] >= groups && weight.sizes[0] % groups == 0,
               "the groups must divide the filters");
  call.require(input.sizes[input.rank() - spatial - 1] == weight.sizes[1] * groups,
               "the weight does not match the input's channels");
  call.require(!call.has(2) || call.tensor(2).sizes == Sizes{weight.sizes[0]},
               "the bias must have one entry for each filter");
  call.require(input.numel() > 0 || product(input.sizes, 0, input.rank() - spatial) == 0,
               "only the batch or the channels may be empty");
}

std::array<Axis, 2> convolution_axes(const Call& call, int spatial) {
  const Sizes strides = per_axis(call, 3, spatial, 1);
  const Sizes paddings = per_axis(call, 4, spatial, 0);
  const Sizes dilations = per_axis(call, 5, spatial, 1);
  std::array<Axis, 2> axes;
  for (int i = 0; i < spatial; ++i) {
    const Axis axis{call.tensor(0).sizes.end()[i - spatial], call.tensor(1).sizes[2 + i], strides[i],
                    paddings[i], dilations[i]};
    call.require(axis.kernel > 0 && axis.windows(false) > 0, "the kernel must fit the padded input");
    axes[2 - spatial + i] = axis;
  }
  return axes;
}

template <int kSpatial>
Tensor convolution(const Call& call) {
  check_convolution(call, kSpatial);
  const std::array<Axis, 2> axes = convolution_axes(call, kSpatial);
  const Axis& rows = axes[0];
  const Axis& columns = axes[1];
  const Tensor& input = call.tensor(0);
  const int64_t filters = call.tensor(1).sizes[0];
  const int64_t depth = call.tensor(1).sizes[1];
  const int64_t groups = call[6].integer();
  const Planes images{load<double>(input), rows.size, columns.size};
  const Planes kernels{load<double>(call.tensor(1)), rows.kernel, columns.kernel};
  const std::vector<double> bias = call.has(2) ? load<double>(call.tensor(2)) : std::vector<double>(filters);

  const auto element = [&](int64_t plane, int64_t row, int64_t column) {
    const int64_t filter = plane % filters;
    const int64_t first_image = plane / (filters / groups) * depth;
    double total = bias[filter];
    for (int64_t channel = 0; channel < depth; ++channel) {
      for (int64_t i = 0; i < rows.kernel; ++i) {
        for (int64_t j = 0; j < columns.kernel; ++j) {
          const int64_t y = rows.position(row, i);
          const int64_t x = columns.position(column, j);
          const double pixel =
              rows.contains(y) && columns.contains(x) ? images.at(first_image + channel, y, x) : 0;
          total += pixel * kernels.at(filter * depth + channel, i, j);
        }
      }
    }
    return total;
  };
  Sizes sizes(input.sizes.begin(), input.sizes.end() - kSpatial - 1);
  // Without input channels PyTorch gives no output channels either.
  sizes.insert(sizes.end(), {depth == 0 ? 0 : filters, rows.size, columns.size});
  const Tensor result =
      for_each_window(input.dtype, sizes, rows.windows(false), columns.windows(false), element);
  return kSpatial == 1 ? select(result, -2, 0) : result;
}

Planes pooled_planes(const Call& call) {
  const Tensor& input = call.tensor(0);
  call.require(input.rank() == 3 || input.rank() == 4, "the input needs 3 or 4 dimensions");
  return {load<double>(input), input.sizes.end()[-2], input.sizes.back()};
}

// For the ops that take (input, kernel_size, stride, padding).
std::array<Axis, 2> pooling_axes(const Call& call, const Sizes& dilations, bool ceil_mode) {
  const Tensor& input = call.tensor(0);
  call.require(product(input.sizes, input.rank() - 3, input.rank()) > 0, "only the batch may be empty");
  const Sizes kernels = per_axis(call, 1, 2, 1);
  const Sizes strides = call.has(2) && !call[2].integers().empty() ? per_axis(call, 2, 2, 1) : kernels;
  const Sizes paddings = per_axis(call, 3, 2, 0);
  std::array<Axis, 2> axes;
  for (int i = 0; i < 2; ++i) {
    axes[i] = {input.sizes.end()[i - 2], kernels[i], strides[i], paddings[i], dilations[i]};
    call.require(paddings[i] <= kernels[i] / 2, "the padding may be half the kernel at most");
    call.require(axes[i].windows(ceil_mode) > 0, "the kernel must fit the padded input");
  }
  return axes;
}

Tensor max_pool2d(const Call& call) {
  const Planes images = pooled_planes(call);
  const bool ceil_mode = call[5].boolean();
  const std::array<Axis, 2> axes = pooling_axes(call, per_axis(call, 4, 2, 1), ceil_mode);
  const auto element = [&](int64_t plane, int64_t row, int64_t column) {
    double top = -HUGE_VAL;
    for (int64_t i = 0; i < axes[0].kernel; ++i) {
      for (int64_t j = 0; j < axes[1].kernel; ++j) {
        const int64_t y = axes[0].position(row, i);
        const int64_t x = axes[1].position(column, j);
        if (axes[0].contains(y) && axes[1].contains(x)) top = larger(top, images.at(plane, y, x));
      }
    }
    return top;
  };
  return for_each_window(call.result_type(), call.tensor(0).sizes, axes[0].windows(ceil_mode),
                         axes[1].windows(ceil_mode), element);
}

struct Interval {
  int64_t begin, end;

  int64_t length() const { return end - begin; }
  Interval within(int64_t low, int64_t high) const { return {std::max(begin, low), std::min(end, high)}; }
};

double sum_over(const Planes& images, int64_t plane, Interval rows, Interval columns) {
  double total = 0;
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t x = columns.begin; x < columns.end; ++x) total += images.at(plane, y, x);
  }
  return total;
}

Tensor avg_pool2d(const Call& call) {
  const Planes images = pooled_planes(call);
  const bool ceil_mode = call[4].boolean();
  const bool counts_padding = call[5].boolean();
  const std::array<Axis, 2> axes = pooling_axes(call, {1, 1}, ceil_mode);
  const auto covered = [](const Axis& axis, int64_t window, bool with_padding) {
    const int64_t margin = with_padding ? axis.padding : 0;
    return Interval{axis.position(window, 0), axis.position(window, axis.kernel)}.within(-margin,
                                                                                         axis.size + margin);
  };
  const auto element = [&](int64_t plane, int64_t row, int64_t column) {
    const int64_t count =
        covered(axes[0], row, counts_padding).length() * covered(axes[1], column, counts_padding).length();
    return sum_over(images, plane, covered(axes[0], row, false), covered(axes[1], column, false)) /
           static_cast<double>(count);
  };
  return for_each_window(call.result_type(), call.tensor(0).sizes, axes[0].windows(ceil_mode),
                         axes[1].windows(ceil_mode), element);
}

Tensor adaptive_avg_pool2d(const Call& call) {
  const Planes images = pooled_planes(call);
  const Sizes counts = per_axis(call, 1, 2, 0);
  // For a single window PyTorch takes a plain mean, which accepts an empty image.
  call.require(images.height * images.width > 0 || counts == Sizes{1, 1}, "the image is empty");
  const auto share = [](int64_t index, int64_t count, int64_t size) {
    return Interval{index * size / count, ((index + 1) * size + count - 1) / count};
  };
  const auto element = [&](int64_t plane, int64_t row, int64_t column) {
    const Interval rows = share(row, counts[0], images.height);
    const Interval columns = share(column, counts[1], images.width);
    return sum_over(images, plane, rows, columns) / static_cast<double>(rows.length() * columns.length());
  };
  return for_each_window(call.result_type(), call.tensor(0).sizes, counts[0], counts[1], element);
}

}  // namespace

void add_window_kernels(KernelTable& table) {
  table.add("conv1d", convolution<1>);
  table.add("conv2d", convolution<2>);
  table.add("max_pool2d", max_pool2d);
  table.add("avg_pool2d", avg_pool2d);
  table.add("adaptive_avg_pool2d", adaptive_avg_pool2d);
}

}  // namespace diverge::eager
