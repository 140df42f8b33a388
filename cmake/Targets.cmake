# Each folder is one target, made of every source file in it.

# diverge_library(NAME FOLDER [RECURSE] [USES public dependencies] [PRIVATE private dependencies])
function(diverge_library name folder)
  cmake_parse_arguments(ARG "RECURSE" "" "USES;PRIVATE" ${ARGN})
  if(ARG_RECURSE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  else()
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  endif()
  add_library(diverge_${name} STATIC ${sources})
  target_include_directories(diverge_${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  target_link_libraries(diverge_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})
endfunction()

# diverge_test(FOLDER dependencies...) builds tests/FOLDER as the program FOLDER_test.
function(diverge_test folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_executable(${folder}_test ${sources})
  # Tests take far longer to optimize than to run.
  target_compile_options(${folder}_test PRIVATE -O0)
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${folder}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" DISCOVERY_MODE PRE_TEST
                       DISCOVERY_TIMEOUT 60)
endfunction()
