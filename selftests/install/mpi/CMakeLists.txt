# SPDX-License-Identifier: GPL-2.0-only
cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(atomicq-mpi 1.1 REQUIRED)

add_executable(graph-cmake graph-mpi.c)
target_link_libraries(graph-cmake atomicq::mpi)
