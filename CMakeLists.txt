cmake_minimum_required(VERSION 3.22)
project(diverge VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Finds tensor programs that behave differently when run eagerly and when compiled")

option(DIVERGE_SANITIZE "Build with ASan and UBSan" OFF)
option(DIVERGE_CUDA "Build for GPUs too, if a CUDA toolkit is found" ON)
option(BUILD_TESTING "Build the tests" ON)

include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_path(UTFCPP_FOLDER utf8cpp/utf8.h REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)
if(DIVERGE_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()

# What runs for every program on the engine is hot. The rest waits for PyTorch, a disk or a person.
diverge_level(hot "")
diverge_level(cold -Og <filesystem> <nlohmann/json.hpp>)
target_link_libraries(diverge_level_cold PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(engine)
add_subdirectory(oracles)
add_subdirectory(corpus)
add_subdirectory(fuzz)
add_subdirectory(reports)
add_subdirectory(cmd)

if(SKBUILD)
  # A wheel has only the binary, inside the Python package.
  install(TARGETS diverge DESTINATION diverge/bin)
else()
  include(cmake/Install.cmake)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
