# find_package(diverge) gives the target diverge::engine.

include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(PkgConfig)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

include("${CMAKE_CURRENT_LIST_DIR}/diverge-targets.cmake")
