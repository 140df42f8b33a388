# Builds against an installed diverge:
#   cmake -S examples/custom_op -B build-example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-example
cmake_minimum_required(VERSION 3.22)
project(custom_op LANGUAGES CXX)

find_package(diverge REQUIRED)

add_executable(custom_op custom_op.cpp)
target_link_libraries(custom_op PRIVATE diverge::engine)
