file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(hyperslab_cli ${cli_sources})
set_target_properties(hyperslab_cli PROPERTIES OUTPUT_NAME hyperslab)
target_link_libraries(hyperslab_cli PRIVATE hyperslab_static)

# These follow from the tables of options.
if(NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING AND NOT SLAB_SANITIZE)
  add_custom_command(OUTPUT hyperslab.1 hyperslab.bash _hyperslab DEPENDS hyperslab_cli
                     COMMAND hyperslab_cli man > hyperslab.1
                     COMMAND hyperslab_cli completion bash > hyperslab.bash
                     COMMAND hyperslab_cli completion zsh > _hyperslab)
  add_custom_target(hyperslab_help ALL DEPENDS hyperslab.1)
  set(made ${CMAKE_CURRENT_BINARY_DIR})
  install(FILES ${made}/hyperslab.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${made}/hyperslab.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
          RENAME hyperslab)
  install(FILES ${made}/_hyperslab DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()
