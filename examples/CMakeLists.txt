# A project of its own, which uses an installed hyperslab.
cmake_minimum_required(VERSION 3.22)
project(hyperslab_example LANGUAGES C)

find_package(hyperslab 0.1 REQUIRED)

add_executable(read read.c)
target_link_libraries(read PRIVATE hyperslab::hyperslab)

add_executable(read_static read.c)
target_link_libraries(read_static PRIVATE hyperslab::hyperslab_static)
