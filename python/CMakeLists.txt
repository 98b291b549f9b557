if(NOT SLAB_PYTHON)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB extension_sources CONFIGURE_DEPENDS ext/*.c)
add_library(hyperslab_python MODULE ${extension_sources})
target_compile_definitions(hyperslab_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(hyperslab_python PRIVATE hyperslab_static Python::Module)
# Only the module's entry point is exported, so it cannot clash with a libhyperslab in the process.
target_link_options(hyperslab_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(hyperslab_python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so)

if(SKBUILD)
  install(TARGETS hyperslab_python LIBRARY DESTINATION hyperslab COMPONENT python)
  install(PROGRAMS $<TARGET_FILE:hyperslab_cli> DESTINATION hyperslab RENAME hyperslab
          COMPONENT python)
  return()
endif()

# Outside a wheel, the package works from the source tree with PYTHONPATH=python.
set(package ${CMAKE_CURRENT_SOURCE_DIR}/hyperslab)
set_target_properties(hyperslab_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
if(TARGET hyperslab_cli)
  add_custom_command(OUTPUT ${package}/hyperslab DEPENDS hyperslab_cli
                     COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:hyperslab_cli> ${package}/hyperslab)
  add_custom_target(hyperslab_python_cli ALL DEPENDS ${package}/hyperslab)
endif()
