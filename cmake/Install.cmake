# What `cmake --install` and CPack put down: the binary, its completion, the nightly scripts, the manual, and
# the engine as the CMake package `diverge`.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS diverge)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(data "${CMAKE_INSTALL_DATADIR}/diverge")
install(DIRECTORY corpus/ DESTINATION "${data}/corpus" FILES_MATCHING PATTERN "*.dvg")
install(PROGRAMS scripts/get-torch scripts/nightly DESTINATION "${data}/scripts")
install(FILES scripts/common.sh DESTINATION "${data}/scripts")
install(PROGRAMS scripts/slurm/submit scripts/slurm/job.sbatch DESTINATION "${data}/scripts/slurm")

# The binary writes its own completion, so that the two cannot disagree.
set(completion "${PROJECT_BINARY_DIR}/completion.bash")
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:diverge>\" completion bash
                              OUTPUT_FILE \"${completion}\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES "${completion}" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" RENAME diverge)

# The installed interface: programs and their text, the native target, the generator and the minimizer.
# The compiler's own headers stay private, so that they are free to change.
set(public_headers
    engine/core/dtype.h engine/core/error.h engine/core/rng.h engine/core/tensor.h
    engine/ir/arg.h engine/ir/construct.h engine/ir/op.h engine/ir/program.h engine/ir/schema.h
    engine/ir/text_format.h
    oracles/change.h oracles/target.h oracles/trace.h oracles/verdict.h
    oracles/minimize/minimize.h oracles/native/native_target.h
    fuzz/grammar/generator.h)
foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES "${header}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/diverge/${folder}")
endforeach()

add_library(engine INTERFACE)
target_link_libraries(engine INTERFACE diverge_grammar diverge_minimize diverge_native)
target_compile_features(engine INTERFACE cxx_std_20)
target_include_directories(engine INTERFACE "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/diverge>")

set(parts core ir eager autograd symbolic compile backends oracles judge native minimize grammar)
list(TRANSFORM parts PREPEND diverge_)
set(package "${CMAKE_INSTALL_LIBDIR}/cmake/diverge")
install(TARGETS engine ${parts} EXPORT diverge-targets ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}/diverge")
install(EXPORT diverge-targets NAMESPACE diverge:: DESTINATION "${package}")
write_basic_package_version_file(diverge-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/diverge-config.cmake "${PROJECT_BINARY_DIR}/diverge-config-version.cmake"
        DESTINATION "${package}")

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The diverge authors")
set(CPACK_PACKAGE_VENDOR diverge)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Both Inductor and the cpp backend run a C++ compiler. The libraries are for the CMake package.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libopenblas-dev, pkg-config")
include(CPack)
