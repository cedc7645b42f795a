cmake_minimum_required(VERSION 3.22)

file(STRINGS include/tofro/base.h version_line REGEX "define TOFRO_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(tofro VERSION ${version} LANGUAGES C
        DESCRIPTION "The forward-backward algorithm for hidden Markov models and CTC")

option(TOFRO_OPENMP "Use threads, if the compiler has OpenMP" ON)
option(TOFRO_CUDA "Build the GPU library, which needs nvcc" OFF)
option(TOFRO_PROGRAM "Build the tofro program, if its libraries are found" ON)
option(TOFRO_PYTHON "Build the Python modules into the build folder" OFF)
option(TOFRO_TESTS "Build the C tests, which need cmocka" OFF)
option(TOFRO_FUZZERS "Build the fuzzer of the readers, which needs clang" OFF)
option(TOFRO_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

# What all of the project's own code is compiled with.
add_library(tofro_internal INTERFACE)
target_include_directories(tofro_internal INTERFACE include src ${PROJECT_BINARY_DIR}/generated)
set(warnings -Wall -Wextra -Wshadow -Wvla -Wno-missing-field-initializers
    $<$<BOOL:${TOFRO_WERROR}>:-Werror>)
target_compile_options(tofro_internal INTERFACE
                       "$<$<COMPILE_LANGUAGE:C,CXX>:${warnings};-fno-math-errno>"
                       "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")

set(tofro_system_libraries m)
if(TOFRO_OPENMP)
  find_package(OpenMP COMPONENTS C)
  if(OpenMP_C_FOUND)
    set(tofro_uses_openmp ON)
    list(APPEND tofro_system_libraries OpenMP::OpenMP_C)
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c src/*/*/*.c)
set(kernel_sources ${sources})
list(FILTER sources EXCLUDE REGEX "_kernel\\.c$|/src/hmm/families/|/src/cuda/")
list(FILTER kernel_sources INCLUDE REGEX "_kernel\\.c$|/src/hmm/families/")

file(GLOB families CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/hmm/families
     src/hmm/families/*.c)
list(TRANSFORM families REPLACE "(.+)\\.c" "FAMILY(\\1)\n")
string(JOIN "" families ${families})
file(CONFIGURE OUTPUT generated/family_list.inc CONTENT "${families}")

include(cmake/kernels.cmake)
tofro_add_kernels(64 ${kernel_sources})
tofro_add_kernels(32 src/ctc/loss_kernel.c src/ctc/frames_kernel.c)

add_library(tofro_common OBJECT ${sources})
target_link_libraries(tofro_common PRIVATE tofro_internal ${tofro_system_libraries})
list(APPEND TOFRO_OBJECTS $<TARGET_OBJECTS:tofro_common>)

add_library(tofro SHARED ${TOFRO_OBJECTS})
add_library(tofro_static STATIC ${TOFRO_OBJECTS})
set_target_properties(tofro PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(tofro_static PROPERTIES OUTPUT_NAME tofro EXPORT_NAME static)
target_compile_definitions(tofro_static INTERFACE TOFRO_STATIC)
foreach(library tofro tofro_static)
  target_link_libraries(${library} PRIVATE ${tofro_system_libraries})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

if(TOFRO_PROGRAM AND UNIX)
  add_subdirectory(cli)
endif()

if(TOFRO_CUDA)
  add_subdirectory(src/cuda)
endif()

if(SKBUILD OR TOFRO_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(TOFRO_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  # The emulator switches stacks, which sanitizers cannot follow.
  if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_C_FLAGS MATCHES sanitize)
    add_subdirectory(tests/cuda)
  endif()
endif()

if(EXISTS ${PROJECT_SOURCE_DIR}/bench)
  add_library(bench_timer MODULE EXCLUDE_FROM_ALL bench/timer.c)
  target_link_libraries(bench_timer PRIVATE tofro_internal tofro_static)
endif()

if(TOFRO_FUZZERS)
  add_executable(fuzz_readers tests/fuzz/fuzz_readers.c)
  target_link_libraries(fuzz_readers PRIVATE tofro_commands)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  foreach(target tofro_commands tofro_common)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
