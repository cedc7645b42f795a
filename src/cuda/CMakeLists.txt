# The GPU library. The CUDA runtime is linked in statically, and loads the driver only when called.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # the last with PTX, for later cards
endif()
enable_language(CUDA)

add_library(tofro_cuda_objects OBJECT launch.cu plan.c)
target_link_libraries(tofro_cuda_objects PRIVATE tofro_internal)
set_target_properties(tofro_cuda_objects PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)

find_package(CUDAToolkit REQUIRED)
add_library(tofro_cuda SHARED $<TARGET_OBJECTS:tofro_cuda_objects>)
add_library(tofro_cuda_static STATIC $<TARGET_OBJECTS:tofro_cuda_objects>)
foreach(library tofro_cuda tofro_cuda_static)
  target_link_libraries(${library} PRIVATE tofro_static CUDA::cudart_static stdc++)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
endforeach()
target_include_directories(tofro_cuda INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(tofro_cuda PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(tofro_cuda PROPERTIES EXPORT_NAME cuda VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT SKBUILD)
  install(TARGETS tofro_cuda EXPORT tofro-targets)
endif()
