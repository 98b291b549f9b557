if(NOT SLAB_PYTHON)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB extension_sources CONFIGURE_DEPENDS ext/*.c)
add_library(hyperslab_python MODULE ${extension_sources})
target_link_libraries(hyperslab_python PRIVATE hyperslab_static Python::Module)
# Only the module's entry point is exported, so it cannot clash with a libhyperslab in the process.
target_link_options(hyperslab_python PRIVATE LINKER:--exclude-libs,ALL)
# Free-threaded Pythons have no stable ABI, so there the module is built for one version.
if(Python_SOABI MATCHES "^cpython-[0-9]+t")
  set(abi ${Python_SOABI})
else()
  set(abi abi3)
  target_compile_definitions(hyperslab_python PRIVATE Py_LIMITED_API=0x030B0000)
endif()
set_target_properties(hyperslab_python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .${abi}.so)

if(SKBUILD)
  install(TARGETS hyperslab_python LIBRARY DESTINATION hyperslab COMPONENT python)
  install(PROGRAMS $<TARGET_FILE:hyperslab_cli> DESTINATION hyperslab RENAME hyperslab
          COMPONENT python)
  return()
endif()

# Outside a wheel the module and the command go beside the Python sources, or links to those.
set(SLAB_PYTHON_PATH ${CMAKE_CURRENT_SOURCE_DIR} CACHE PATH "The folder that holds the package")
set(package ${SLAB_PYTHON_PATH}/hyperslab)
set_target_properties(hyperslab_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
if(TARGET hyperslab_cli)
  add_custom_command(OUTPUT ${package}/hyperslab DEPENDS hyperslab_cli
                     COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:hyperslab_cli> ${package}/hyperslab)
  add_custom_target(hyperslab_python_cli ALL DEPENDS ${package}/hyperslab)
endif()
