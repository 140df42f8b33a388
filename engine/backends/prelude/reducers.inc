// A reducer lifts values into states, and merges states. Merging is associative and commutative, so that
// vector lanes and threads can each take a part.

template <class T> FUNCTION T highest() {
  if constexpr (is_float<T>) return T(bit_cast<f32>(0x7f800000u));
  else if constexpr (is_same<T, bool> || is_same<T, u8>) return T(255);
  else return T(~0ull >> (65 - 8 * sizeof(T)));
}
template <class T> FUNCTION T lowest() {
  if constexpr (is_float<T>) return -highest<T>();
  else if constexpr (is_same<T, bool> || is_same<T, u8>) return T(0);
  else return T(-highest<T>() - 1);
}

template <class T> struct Wide { using Type = T; };
template <> struct Wide<f32> { using Type = f64; };

template <class T, class S> struct Plain {
  using State = S;
  static FUNCTION S lift(T value, i64) { return value; }
  static FUNCTION T result(S state) { return T(state); }
};

template <class T, class S = typename Wide<T>::Type> struct Sum : Plain<T, S> {
  static FUNCTION S identity() { return 0; }
  static FUNCTION S merge(S a, S b) { return op_add(a, b); }
};

template <class T, class S = typename Wide<T>::Type> struct Prod : Plain<T, S> {
  static FUNCTION S identity() { return 1; }
  static FUNCTION S merge(S a, S b) { return op_mul(a, b); }
};

template <class T> struct Min : Plain<T, T> {
  static FUNCTION T identity() { return highest<T>(); }
  static FUNCTION T merge(T a, T b) { return op_min(a, b); }
};

template <class T> struct Max : Plain<T, T> {
  static FUNCTION T identity() { return lowest<T>(); }
  static FUNCTION T merge(T a, T b) { return op_max(a, b); }
};

template <class T> struct LogAddExp : Plain<T, f64> {
  static FUNCTION f64 identity() { return lowest<f64>(); }
  static FUNCTION f64 merge(f64 a, f64 b) {
    const f64 gap = a == b ? 0 : op_abs(a - b);  // equal infinities have no difference
    return op_max(a, b) + op_log1p(op_exp(-gap));
  }
};

// NaN beats any number, and among equals the first wins.
template <class T, bool is_minimum> struct Extreme {
  struct State { T value; i64 position; };
  static FUNCTION State identity() { return {is_minimum ? highest<T>() : lowest<T>(), highest<i64>()}; }
  static FUNCTION State lift(T value, i64 position) { return {value, position}; }
  static FUNCTION bool beats(T a, T b) { return b == b && (a != a || (is_minimum ? a < b : a > b)); }
  static FUNCTION State merge(State a, State b) {
    return beats(b.value, a.value) || (!beats(a.value, b.value) && b.position < a.position) ? b : a;
  }
  static FUNCTION i64 result(State state) { return state.position == highest<i64>() ? 0 : state.position; }
};
template <class T> using ArgMin = Extreme<T, true>;
template <class T> using ArgMax = Extreme<T, false>;

