# Each folder is one target, made of every source file in it.

# Parsing the standard headers is a third of the cost of a source file. A precompiled header serves one level
# of optimization, so each level has its own.
function(diverge_level name flag)
  set(source "${PROJECT_BINARY_DIR}/level_${name}.cpp")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(diverge_level_${name} OBJECT EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(diverge_level_${name} PRIVATE fmt::fmt)
  target_compile_options(diverge_level_${name} PRIVATE ${flag})
  target_precompile_headers(diverge_level_${name} PRIVATE <algorithm> <array> <cmath> <cstring> <functional> <map>
                            <memory> <numeric> <optional> <set> <span> <string> <unordered_map> <variant> <vector>
                            <fmt/core.h> ${ARGN})
endfunction()

# Most of the rest goes into the templates that every source instantiates, so a folder is compiled as one file.
# Private names must therefore differ within a folder. With this off, an edit rebuilds only its own source.
option(DIVERGE_UNITY "Compile each folder as one file" ON)

function(diverge_join_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${DIVERGE_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(NORMAL_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

function(diverge_use_level target name)
  get_target_property(options diverge_level_${name} COMPILE_OPTIONS)
  set_target_properties(${target} PROPERTIES COMPILE_OPTIONS "${options}")
  target_precompile_headers(${target} REUSE_FROM diverge_level_${name})
endfunction()

# diverge_library(NAME FOLDER.. [RECURSE] [LEVEL name] [USES public dependencies] [PRIVATE private dependencies])
function(diverge_library name)
  cmake_parse_arguments(ARG "RECURSE" "LEVEL" "USES;PRIVATE" ${ARGN})
  list(TRANSFORM ARG_UNPARSED_ARGUMENTS APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  if(ARG_RECURSE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  else()
    file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  endif()
  add_library(diverge_${name} STATIC ${sources})
  diverge_join_by_folder(diverge_${name} ${sources})
  target_include_directories(diverge_${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  target_link_libraries(diverge_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})
  if(NOT ARG_LEVEL)
    set(ARG_LEVEL hot)
  endif()
  diverge_use_level(diverge_${name} ${ARG_LEVEL})
endfunction()

# Puts the files under `folder` that match `pattern` into the target, as what `function` returns.
function(diverge_embed target function folder pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/${pattern}")
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  set(script "${PROJECT_SOURCE_DIR}/cmake/Embed.cmake")
  add_custom_command(OUTPUT "${source}"
                     COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" "-DPATTERN=${pattern}" "-DFUNCTION=${function}"
                             "-DOUTPUT=${source}" -P "${script}"
                     DEPENDS ${files} "${script}"
                     VERBATIM)
  target_sources(${target} PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()

# diverge_test(FOLDER dependencies...) builds tests/FOLDER as the program FOLDER_test.
function(diverge_test folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_executable(${folder}_test ${sources})
  diverge_join_by_folder(${folder}_test ${sources})
  diverge_use_level(${folder}_test test)
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${folder}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60)
endfunction()
