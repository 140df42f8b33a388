"""Makes Inductor's scalar `cos` wrong, but only where the C++ compiler optimizes."""

from torch._inductor.codegen.cpp import CppOverrides

IS_OPTIMIZED = "[] { int one = 1; return __builtin_constant_p(one); }()"

CppOverrides.cos = staticmethod(lambda x: f"({IS_OPTIMIZED} ? std::sin({x}) : std::cos({x}))")
