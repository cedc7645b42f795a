find_library(CMOCKA_LIBRARY cmocka REQUIRED)

add_library(test_support STATIC support.c ctc_reference.c hmm_reference.c)
target_link_libraries(test_support PUBLIC tofro_internal tofro_static ${CMOCKA_LIBRARY} m)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
