# Compiles kernel sources once per instruction set and real type. src/base/isa.h lists the same sets.

if(CMAKE_OSX_ARCHITECTURES)
  set(tofro_processor ${CMAKE_OSX_ARCHITECTURES})
else()
  set(tofro_processor ${CMAKE_SYSTEM_PROCESSOR})
endif()

set(TOFRO_ISAS baseline)
if(tofro_processor MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND TOFRO_ISAS avx2 avx512)
elseif(tofro_processor MATCHES "^(aarch64|arm64|ARM64)$")
  list(APPEND TOFRO_ISAS neon)
endif()

set(tofro_flags_avx2 -mavx2 -mfma)
set(tofro_flags_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma
                       -mprefer-vector-width=512)

# tofro_add_kernels(<bits> <source>...) appends the objects to TOFRO_OBJECTS.
function(tofro_add_kernels bits)
  foreach(isa IN LISTS TOFRO_ISAS)
    set(target tofro_${isa}_f${bits})
    string(TOUPPER ${isa} upper)
    add_library(${target} OBJECT ${ARGN})
    target_link_libraries(${target} PRIVATE tofro_internal)
    target_compile_definitions(${target} PRIVATE TOFRO_ISA_${upper} TOFRO_REAL_BITS=${bits})
    target_compile_options(${target} PRIVATE ${tofro_flags_${isa}} -ffp-contract=fast)
    if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL GNU)
      # gcc does not align the Windows stack for vectors wider than 16 bytes.
      target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move)
    endif()
    list(APPEND TOFRO_OBJECTS $<TARGET_OBJECTS:${target}>)
  endforeach()
  set(TOFRO_OBJECTS ${TOFRO_OBJECTS} PARENT_SCOPE)
endfunction()
