# SPDX-License-Identifier: GPL-2.0-only
cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(atomicq 1.0 REQUIRED)

foreach(library atomicq static)
  add_executable(first-${library} first.c)
  target_link_libraries(first-${library} atomicq::${library})
endforeach()
