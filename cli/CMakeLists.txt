file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(hyperslab_cli ${cli_sources})
set_target_properties(hyperslab_cli PROPERTIES OUTPUT_NAME hyperslab)
target_link_libraries(hyperslab_cli PRIVATE hyperslab_static)
