cmake_minimum_required(VERSION 3.22)

file(STRINGS include/hyperslab.h version_line REGEX "define SLAB_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(hyperslab VERSION ${version} LANGUAGES C)

option(SLAB_TESTS "Build the C tests" OFF)
option(SLAB_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)
option(SLAB_PYTHON "Build the Python extension" OFF)
option(SLAB_WERROR "Treat warnings as errors" OFF)
set(SLAB_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction into fused multiply-adds would make unpacked values differ from NumPy's.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat=2 -Wno-format-nonliteral -ffp-contract=off)
# These two are guesses that vary with the optimiser. Messages are cut short on purpose, and
# clang-tidy looks for uninitialised values.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-format-truncation -Wno-maybe-uninitialized)
endif()
add_compile_definitions(_GNU_SOURCE)
if(SLAB_WERROR)
  add_compile_options(-Werror)
endif()
if(SLAB_SANITIZE)
  add_compile_options(-fsanitize=${SLAB_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SLAB_SANITIZE})
endif()
if(SLAB_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  # Lets wrong checksums through, so that the fuzzers reach the code behind them.
  add_compile_definitions(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.c)
add_library(hyperslab_objects OBJECT ${engine_sources})
target_include_directories(hyperslab_objects PRIVATE include src)
set_source_files_properties(src/format/grib/table.c PROPERTIES
                            OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/format/grib/table.tsv)
target_include_directories(hyperslab_objects SYSTEM PRIVATE ${slab_includes})

add_library(hyperslab_static STATIC $<TARGET_OBJECTS:hyperslab_objects>)
target_link_libraries(hyperslab_static PUBLIC ${slab_libraries})

add_library(hyperslab_shared SHARED $<TARGET_OBJECTS:hyperslab_objects>)
target_link_libraries(hyperslab_shared PRIVATE ${slab_libraries})
# The ABI only grows, so the soname does not follow the version. The library stays loaded once it
# is, because its threads and fork handlers may outlive a dlclose.
set_target_properties(hyperslab_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(hyperslab_shared PRIVATE LINKER:--as-needed LINKER:-z,nodelete)

foreach(library hyperslab_static hyperslab_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME hyperslab)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()

foreach(folder cli python)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
include(cmake/install.cmake)
if(SLAB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
