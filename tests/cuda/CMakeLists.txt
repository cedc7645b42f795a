# The CUDA kernels as host code, on the emulator.
enable_language(CXX)
add_library(tofro_cuda_emulated STATIC emulator/emulator.cpp emulator/kernels.cpp
            ${PROJECT_SOURCE_DIR}/src/cuda/plan.c)
target_include_directories(tofro_cuda_emulated PRIVATE emulator)
target_compile_definitions(tofro_cuda_emulated INTERFACE TOFRO_EMULATED_GPU)
target_compile_features(tofro_cuda_emulated PRIVATE cxx_std_17)
target_compile_options(tofro_cuda_emulated PRIVATE -Wno-unknown-pragmas)
target_link_libraries(tofro_cuda_emulated PUBLIC tofro_internal tofro_static)

add_executable(test_ctc_proof_on_emulated_gpu ../c/test_ctc_proof.c emulated_compute.c)
target_compile_definitions(test_ctc_proof_on_emulated_gpu PRIVATE
                           tofro_ctc_compute=compute_on_emulator next_isa=only_once)
target_link_libraries(test_ctc_proof_on_emulated_gpu PRIVATE test_support tofro_cuda_emulated)
add_test(NAME test_ctc_proof_on_emulated_gpu COMMAND test_ctc_proof_on_emulated_gpu)
set_tests_properties(test_ctc_proof_on_emulated_gpu PROPERTIES ENVIRONMENT TOFRO_TEST_QUICK=1)

if(TOFRO_PYTHON)
  tofro_add_cuda_modules(tofro_cuda_emulated _emulated)
endif()
