find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set_target_properties(Python::Module PROPERTIES IMPORTED_GLOBAL ON)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "from importlib.util import find_spec; print(*find_spec('jaxlib').submodule_search_locations)"
  OUTPUT_VARIABLE jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(EXISTS "${jaxlib}/include/xla/ffi/api/c_api.h")
  add_library(xla_headers INTERFACE)
  target_include_directories(xla_headers SYSTEM INTERFACE ${jaxlib}/include)
else()
  message(STATUS "Not building the JAX modules: they need jaxlib's headers")
endif()

# tofro_add_module(<name> <target> SOURCES <in native/>... LIBRARIES <library>...)
function(tofro_add_module name target)
  cmake_parse_arguments(PARSE_ARGV 2 module "" "" "SOURCES;LIBRARIES")
  list(TRANSFORM module_SOURCES PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/native/)
  add_library(${target} MODULE ${module_SOURCES})
  target_compile_definitions(${target} PRIVATE Py_LIMITED_API=0x030b0000)
  target_link_libraries(${target} PRIVATE ${module_LIBRARIES} tofro_internal tofro_static Python::Module)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SUFFIX .abi3.so)
  if(WIN32)
    set_target_properties(${target} PROPERTIES SUFFIX .pyd)
  endif()
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    target_link_options(${target} PRIVATE -Wl,--exclude-libs,ALL)
  endif()
  if(NOT name STREQUAL target) # a variant, for the tests
    return()
  elseif(SKBUILD)
    install(TARGETS ${target} DESTINATION tofro)
  else()
    # With a copy beside the sources, PYTHONPATH=python runs them as they are.
    add_custom_target(${target}_in_place ALL
      COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:${target}> ${CMAKE_CURRENT_SOURCE_DIR}/tofro)
  endif()
endfunction()

function(tofro_add_cuda_modules library variant)
  tofro_add_module(_cuda _cuda${variant} SOURCES cuda.c convert.c LIBRARIES ${library})
  if(TARGET xla_headers)
    tofro_add_module(_xla_cuda _xla_cuda${variant} SOURCES xla.c xla_cuda.c
                     LIBRARIES ${library} xla_headers)
  endif()
endfunction()

tofro_add_module(_native _native SOURCES module.c convert.c ctc.c text.c hmm_model.c hmm_calls.c)
if(TARGET xla_headers)
  tofro_add_module(_xla _xla SOURCES xla.c xla_cpu.c LIBRARIES xla_headers)
endif()
if(TOFRO_CUDA)
  tofro_add_cuda_modules(tofro_cuda_static "")
endif()
