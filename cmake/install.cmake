# Install rules for the C library: headers, a CMake package and a pkg-config file.
include(CMakePackageConfigHelpers)

install(TARGETS tofro tofro_static EXPORT tofro-targets)
install(DIRECTORY include/tofro TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tofro)
install(EXPORT tofro-targets NAMESPACE tofro:: DESTINATION ${package_dir})
configure_file(cmake/tofro-config.cmake.in tofro-config.cmake @ONLY)
write_basic_package_version_file(tofro-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tofro-config.cmake
              ${PROJECT_BINARY_DIR}/tofro-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH tofro_pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/tofro.pc.in tofro.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tofro.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
