# What `cmake --install` installs. A wheel takes only the component in python/CMakeLists.txt.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hyperslab)

set_target_properties(hyperslab_shared PROPERTIES EXPORT_NAME hyperslab)
install(TARGETS hyperslab_shared hyperslab_static EXPORT hyperslab
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
if(TARGET hyperslab_cli)
  install(TARGETS hyperslab_cli)
endif()

install(EXPORT hyperslab NAMESPACE hyperslab:: FILE hyperslabConfig.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(hyperslabConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hyperslabConfigVersion.cmake DESTINATION ${package_dir})

# Paths are relative to the pkg-config file, so that `cmake --install --prefix` works.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/hyperslab.pc.in hyperslab.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hyperslab.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
