find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

function(tofro_add_module name)
  add_library(${name} MODULE ${ARGN})
  target_compile_definitions(${name} PRIVATE Py_LIMITED_API=0x030b0000)
  target_link_libraries(${name} PRIVATE tofro_internal tofro_static Python::Module)
  set_target_properties(${name} PROPERTIES PREFIX "")
  if(WIN32)
    set_target_properties(${name} PROPERTIES SUFFIX .pyd)
  else()
    set_target_properties(${name} PROPERTIES SUFFIX .abi3.so)
  endif()
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    target_link_options(${name} PRIVATE -Wl,--exclude-libs,ALL)
  endif()
  if(SKBUILD)
    install(TARGETS ${name} DESTINATION tofro)
  else()
    # With a copy beside the sources, PYTHONPATH=python runs them as they are.
    add_custom_target(${name}_in_place ALL
      COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:${name}> ${CMAKE_CURRENT_SOURCE_DIR}/tofro)
  endif()
endfunction()

tofro_add_module(_native native/module.c native/ctc.c native/text.c native/hmm_model.c
                 native/hmm_calls.c)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "from importlib.util import find_spec; print(*find_spec('jaxlib').submodule_search_locations)"
  OUTPUT_VARIABLE jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(EXISTS "${jaxlib}/include/xla/ffi/api/c_api.h")
  tofro_add_module(_xla native/xla.c)
  target_include_directories(_xla SYSTEM PRIVATE ${jaxlib}/include)
else()
  message(STATUS "Not building the JAX module: it needs jaxlib's headers")
endif()
